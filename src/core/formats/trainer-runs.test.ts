import { cpSync, rmSync, writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { findingsIn } from '../../testing/checks';
import { projectPath } from '../../testing/fixtures';
import { column, imported, outline, problemPaths, traceOf } from '../../testing/inspection';
import { opened } from '../../testing/opened';
import { tempFolder } from '../../testing/processes';
import { RECORDS } from '../../testing/records';
import { framesOf, withSeekTable } from '../../testing/zstd';
import { summarise } from '../trace/summary';
import { describePath } from './layouts';

const fixture = (name) => projectPath(`src/testing/fixtures/trainers/${name}`);
const splitsOf = (traces) => traces.map(({ episode }) => episode.split);
const user = (content) => ({ role: 'user', content });
const assistant = (content) => ({ role: 'assistant', content });

describe('verl', () => {
  test('rows group by uid, and validation is told by its folder', async () => {
    const { rows, traces, skipped } = await opened(fixture('verl'));
    expect(traces.map(({ episode }) => episode.group)).toEqual(['3/a', '3/a', '3/a', '3/b', 'eval/3/c']);
    expect(splitsOf(traces)).toEqual(['train', 'train', 'train', 'train', 'eval']);
    expect(rows.map(({ reward }) => reward)).toEqual([1, 1, 0, 0.5, 1]);
    expect([rows[1].task, traces[1].info, skipped]).toEqual([null, { gts: '4', uid: 'a_0_1' }, []]);
  });

  test.each([
    ['val_generations/exp1', 'eval'],
    ['eval-rollout/7', 'eval'],
    ['validation/rollouts/exp1', 'train'],
    ['fix_eval', undefined],
    ['test/data', undefined],
  ])('the folder %s means %s', (folder, split) => expect(describePath(`${folder}/5.jsonl`).split).toBe(split));
});

test("SkyRL's evaluations have the step of their folder, and the sum of a list of rewards", async () => {
  const { rows, traces, skipped } = await opened(fixture('skyrl'));
  expect(rows).toMatchObject([
    { env: 'demo/sums', step: 5, reward: 1, truncated: false },
    { group: rows[0].group, reward: 0.5, truncated: true },
    { env: 'unknown', reward: 1 },
  ]);
  expect([splitsOf(traces), skipped]).toEqual([['eval', 'eval', 'eval'], []]);
});

test('a text dump is not blamed for having no ids, nor SkyRL for the stop token that it decodes', async () => {
  const [training] = (await opened(fixture('verl'))).traces;
  const decoded = traceOf({ ...RECORDS['skyrl-evaluation'], output_response: 'A<|im_end|>' });
  expect([findingsIn(training), findingsIn(decoded)]).toEqual([[], []]);
});

describe('Harbor', () => {
  test('each trial is one rollout, whatever became of it', async () => {
    const { rows, traces, skipped } = await opened(fixture('harbor'));
    expect(rows).toMatchObject([
      { task: 'continued', reward: 1, turns: 2, sampled: 4, problems: 0 },
      { task: 'late', reward: 0, outcome: 'AgentTimeoutError' },
      { task: 'solved', reward: 1, ok: true },
      { task: 'staged', reward: 1, metrics: { 'plan/reward': 1, 'act/reward': 1 } },
      { task: 'unbuilt', reward: null, outcome: 'RuntimeError', turns: 0 },
    ]);
    expect(traces[3].nodes.map(({ message }) => message.content)).toEqual(['plan', 'Did plan', 'act', 'Did act']);
    expect(skipped).toEqual([]);
  });

  test('a torn trajectory is reported on its trial, and a running trial opens unscored', async () => {
    const job = tempFolder();
    cpSync(fixture('harbor'), job, { recursive: true });
    const [continued, , solved] = (await opened(job)).traces.map(({ episode }) => `${job}/${episode.id}`);
    writeFileSync(`${continued}/agent/trajectory.cont-1.json`, '{"steps": [');
    for (const file of ['result.json', 'agent/own-log.json']) rmSync(`${solved}/${file}`);
    const { rows, traces } = await opened(job);
    expect(problemPaths(traces[0])).toContain('agent/trajectory.cont-1.json');
    expect(rows.slice(0, 3)).toMatchObject([{ reward: 1, turns: 1 }, {}, { reward: null, turns: 1 }]);
  });

  test.each([
    [{ verifier_result: { rewards: { tests: 0.5 } } }, 0.5, { tests: 0.5 }],
    [{ verifier_result: { rewards: { reward: 1, speed: 3 } } }, 1, { speed: 3 }],
    [{ verifier_result: { rewards: { tests: 1, speed: 3 } } }, null, { tests: 1, speed: 3 }],
    [{ verifier_result: { rewards: { reward: 0 } }, reward_valid: false }, null, { 'invalid/reward': 0 }],
  ])('%j has the reward %s', (change, reward, metrics) => {
    const summary = summarise(traceOf({ ...RECORDS['harbor-trial'], ...change }));
    expect([summary.reward, summary.metrics]).toEqual([reward, metrics]);
  });
});

test('a Harbor reward that is not a number is reported', () => {
  const trace = traceOf({ ...RECORDS['harbor-trial'], verifier_result: { rewards: { reward: 'n/a' } } });
  expect(problemPaths(trace)).toEqual(['verifier_result.rewards.reward']);
});

describe('NeMo RL', () => {
  const row = RECORDS['nemo-rl'];

  test('a row is cut to its length, and its step is in the name of its file', async () => {
    const validation = { content: [[user('Q'), assistant('A')]], rewards: [1], idx: 0 };
    const { rows, traces } = await opened(
      tempFolder({ 'train_data_step4.jsonl': JSON.stringify(row), 'val_data_step0.jsonl': JSON.stringify(validation) }),
    );
    expect(traces.map(outline)).toEqual([
      ['prompt SQ 1,2', 'assistant* A 3,4', 'prompt ok 5'],
      ['user Q', 'assistant* A'],
    ]);
    expect(column(traces[0], 'trainerLogprobs')).toEqual([null, null, -1.5, -2, null]);
    expect(rows).toMatchObject([{ step: 4, reward: 1, advantage: 0.5 }, { step: 0 }]);
    expect(splitsOf(traces)).toEqual(['train', 'eval']);
  });

  test('placeholders are not taken for values', () => {
    const trace = traceOf({
      ...row,
      filtered_rewards: [0],
      prev_logprobs: [[0, 0, 0, 0, 0, 0]],
      sample_loss_mask: [0],
    });
    expect([summarise(trace).reward, summarise(trace).mismatch, trace.trainable]).toEqual([0, null, false]);
  });

  test('an array of another length is reported, not cut', () => {
    expect(problemPaths(traceOf({ ...row, advantages: [[1, 1, 1, 1, 1, 1, 1]] }))).toEqual(['advantages']);
  });
});

describe('NeMo Gym', () => {
  const row = RECORDS['nemo-gym'];

  test('each call has the tokens of its last item', () => {
    const trace = traceOf(row);
    const replies = trace.nodes.filter(({ sampled }) => sampled);
    expect(replies.map(({ message }) => message)).toMatchObject([
      { reasoning: 'Hm', toolCalls: [{ name: 'add' }] },
      { content: 'A' },
    ]);
    expect(trace.nodes.flatMap(({ tokenIds }) => [...tokenIds])).toEqual([1, 2, 3, 4, 5]);
    expect(column(trace, 'logprobs')).toEqual([null, -1, -2, null, -3]);
    expect(summarise(trace)).toMatchObject({ env: 'sums', reward: 1, forks: 0, truncated: true, problems: 0 });
  });

  test('an output of whole histories, one for each step, is one conversation', () => {
    const chat = [user('Q'), assistant('A'), user('More'), assistant('B')];
    const trace = traceOf({ responses_create_params: { input: [] }, response: { output: [chat.slice(0, 3), chat] } });
    expect(outline(trace)).toEqual(['user Q', 'assistant* A', 'user More', 'assistant* B']);
  });

  test('a failed attempt is unscored, and what is written beside the rollouts is passed over', async () => {
    const line = (change) => `${JSON.stringify({ ...row, ...change })}\n`;
    const { rows, skipped } = await opened(
      tempFolder({
        'a.jsonl': line({}),
        'a_failures.jsonl': line({ _ng_failure_class: 'timeout' }),
        'a_materialized_inputs.jsonl': line({ response: undefined }),
        'b_failures.jsonl': '',
      }),
    );
    expect(rows.map(({ reward, outcome }) => `${reward} ${outcome}`).sort()).toEqual(['1 length', 'null timeout']);
    expect(skipped).toEqual([]);
  });
});

describe('rLLM', () => {
  const episode = RECORDS['rllm-episode'];
  const withSteps = (steps, more = {}) => traceOf({ ...episode, trajectories: [{ steps, ...more }] });
  const chat = [user('Q'), assistant('A'), user('More'), assistant('A')];

  test.each([
    ['after the reply', [2, 4]],
    ['before the reply', [1, 3]],
    ["after the environment's answer", [3, 4]],
  ])('steps saved %s give one conversation', (_, ends) => {
    const trace = withSteps(ends.map((end) => ({ chat_completions: chat.slice(0, end), model_response: 'A' })));
    expect(outline(trace)).toEqual(['user Q', 'assistant* A', 'user More', 'assistant* A']);
  });

  test('the compact form is read, and a loop in it is reported', () => {
    const steps = [{ chat_completions: { messages_ref: ['b', 2] } }];
    const nodes = { a: { p: null, m: chat[0] }, b: { p: 'a', m: chat[1] } };
    expect(outline(withSteps(steps, { message_nodes: nodes }))).toEqual(['user Q', 'assistant* A']);
    expect(withSteps(steps, { message_nodes: { b: { p: 'b', m: chat[1] } } }).problems).toHaveLength(1);
  });

  test('agents are grouped apart, and an episode without any keeps its error', () => {
    expect(imported(episode).traces.map(summarise)).toMatchObject([
      { group: '2/t1/solver', task: 'Q #ab12', reward: 1, truncated: true },
      { group: '2/t1/judge', reward: null },
    ]);
    const { emptyEpisode } = imported({ ...episode, trajectories: [], termination_reason: 'error' });
    expect(summarise(emptyEpisode)).toMatchObject({ ok: false, outcome: 'error' });
    expect(describePath('episodes/val_step_2_epoch_0/episode_hashab12_idt1_0.json').split).toBe('eval');
  });
});

describe("prime-rl's binary annotations", () => {
  const node = { parent: null, message: assistant('A'), sampled: true, token_ids: [1, 2], mask: [true, true] };
  const values = Buffer.from(Float32Array.of(9, -0.5, -0.25).buffer);

  async function traceWith(name, content) {
    const branches = [{ index: 0, trainer_logprobs: { bin: 1, offset: 4, count: 2 } }];
    const run = tempFolder({
      'stream/00000.jsonl': JSON.stringify({ id: 'e', traces: [{ id: 't', nodes: [node] }] }),
      'annotations/trainer/00000.jsonl': JSON.stringify({ version: 2, trace_id: 't', branches }),
      [`annotations/trainer/${name}`]: content,
    });
    return (await opened(run)).traces[0];
  }

  test.each([
    ['00001.bin', values],
    ['00001.bin.zst', withSeekTable(framesOf(values, 5))],
  ])('are read from %s', async (name, content) => {
    expect(column(await traceWith(name, content), 'trainerLogprobs')).toEqual([-0.5, -0.25]);
  });

  test.each([
    ['00000.bin', values],
    ['00001.bin', values.subarray(0, 8)],
    ['00001.bin.zst', Buffer.of(0x28, 0xb5, 0x2f, 0xfd, 0, 0, 7, 7, 7)],
  ])('are reported when %s does not hold them', async (name, content) => {
    expect((await traceWith(name, content)).problems[0].message).toMatch(/^is kept in 00001.bin, which is missing/);
  });
});
