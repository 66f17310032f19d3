import { expect, test } from 'vitest';
import { jsonLines } from '../testing/generate';
import { runCli, tempFolder } from '../testing/processes';

const [HELLO, WORLD] = [9707, 1879];
const rollout = (id, step, style, ids) => ({
  id,
  step,
  task: 'greet',
  model: 'Qwen/Qwen3-8B',
  reward: style,
  metrics: { style },
  token_ids: [HELLO, ...ids],
  mask: [0, ...ids.map(() => 1)],
  logprobs: ids.map(() => -0.5),
});
const file = jsonLines([rollout('a', 1, 0, [HELLO]), rollout('b', 1, 1, [HELLO, WORLD]), rollout('c', 2, 1, [WORLD])]);
const run = `${tempFolder({ 'rollouts.jsonl': file })}/rollouts.jsonl`;

test('search names the token of each match that passes the filter', () => {
  expect(runCli(['search', run, 'WORLD', '--filter', 'step:1', '--json']).json()).toMatchObject([
    { trace: 'b', node: 1, offset: 1, text: 'world' },
  ]);
});

test('stats gives a line for each value, with metrics and shares', () => {
  expect(runCli(['stats', run, '--by', 'step', '--share', 'text:world', '--json']).json()).toMatchObject([
    { step: 1, rollouts: 2, reward: 0.5, sampled: 1.5, metrics: { style: 0.5 }, shares: { 'text:world': 0.5 } },
    { step: 2, rollouts: 1, reward: 1, sampled: 1, metrics: { style: 1 }, shares: { 'text:world': 1 } },
  ]);
});

test('export says when it joins several runs, and says once that their ids cannot be decoded', () => {
  const ids = '{"token_ids": [1, 2], "mask": [0, 1]}\n'.repeat(2);
  const { stderr } = runCli([
    'export',
    tempFolder({ 'a/rollouts.jsonl': ids, 'b/rollouts.jsonl': ids }),
    '--format',
    'html',
  ]);
  expect(stderr).toContain('2 runs are exported together: a, b.');
  expect(stderr.match(/shown as ids.*/g)).toEqual([
    'shown as ids, as are those of 3 other traces. Name one with --tokenizer.',
  ]);
});

test('stats says when it counts several runs together', () => {
  const { stdout, stderr } = runCli([
    'stats',
    tempFolder({ 'a/rollouts.jsonl': file, 'b/rollouts.jsonl': file }),
    '--by',
    'reward',
  ]);
  expect(stderr).toContain('2 runs are counted together');
  expect(stdout).toMatch(/^reward +rollouts +sampled/);
});

test('show gives the place in the run, the messages and the tokens of what --trace and --filter both pick', () => {
  const picks = ['--trace', 'a', '--trace', 'b', '--filter', 'text:world'];
  expect(runCli(['show', run, ...picks, '--messages', '--tokens', '--json']).json()).toMatchObject([
    {
      id: 'b',
      step: 1,
      task: 'greet',
      metrics: { style: 1 },
      messages: [{ text: 'Hello' }, { sampled: true, text: 'Hello world' }],
      tokens: [
        { id: HELLO, sampled: false, logprob: null },
        { node: 1, offset: 0, text: 'Hello' },
        { node: 1, offset: 1, id: WORLD, text: ' world', sampled: true, logprob: -0.5 },
      ],
    },
  ]);
});
