import { expect, test } from 'vitest';
import { sharedPath } from '../../testing/fixtures';
import { column } from '../../testing/inspection';
import { opened } from '../../testing/opened';
import { sum } from '../support/lists';
import { messageText } from '../trace/message';

async function sample(path) {
  const { skipped, ...read } = await opened(sharedPath(`samples/${path}`));
  expect([skipped, read.traces.flatMap(({ problems }) => problems)]).toEqual([[], []]);
  return read;
}

test.each([
  [
    'nemo-rl',
    [
      { step: 1, tokens: 16, reward: 1 },
      { step: 1, tokens: 16, reward: 0 },
      { step: 0, reward: 1 },
    ],
  ],
  [
    'harbor/job',
    [
      { task: 'sums', reward: 1, ok: true },
      { task: 'sums', reward: 0, outcome: 'AgentTimeoutError' },
    ],
  ],
  [
    'verl',
    ['aa', 'aa', 'bb', 'bb', 'bb', 'bb', 'cc', 'dd', 'ee'].map((uid) => ({ group: expect.stringContaining(uid) })),
  ],
  ['skyrl', [{ step: 5, reward: 1 }]],
  ['rllm', [{ step: 1, reward: 1, turns: 1 }]],
])('trainers/%s opens with its counts', async (path, rows) => {
  expect((await sample(`trainers/${path}`)).rows).toMatchObject(rows);
});

test("prime-rl's binary annotations give the values of its lists", async () => {
  const valuesOf = async (path) => column((await sample(path)).traces[0], 'trainerLogprobs').filter(Boolean);
  const listed = await valuesOf('trainers/prime-rl-lists');
  expect([listed.length, await valuesOf('trainers/prime-rl-bin')]).toEqual([3, listed.map(Math.fround)]);
});

test("NeMo Gym's own examples open with their counts", async () => {
  const coding = await sample('third-party/nemo-gym/coding.jsonl');
  expect(coding.rows.map(({ reward }) => reward)).toEqual([0, 0, 0, 0, 0]);
  expect(coding.traces.flatMap((trace) => column(trace, 'logprobs')).filter((value) => value !== null)).toHaveLength(
    5023,
  );
  const { rows } = await sample('third-party/nemo-gym/workplace.jsonl');
  expect([rows.map(({ turns }) => turns), sum(rows, ({ reward }) => reward)]).toEqual([[2, 2, 3, 3, 3], 4]);
});

test("ART's and TRL's Parquet logs open with their counts", async () => {
  expect((await sample('trainers/art')).rows).toMatchObject([{ step: 1, reward: 1, turns: 1 }]);
  const { rows } = await sample('grpo-run/completions');
  const distinct = (key) => new Set(rows.map((row) => row[key])).size;
  expect([rows.length, distinct('step'), distinct('group'), distinct('task')]).toEqual([768, 24, 96, 24]);
  expect(rows.filter(({ reward }) => reward !== null)).toEqual([]);
});

test("other people's chat logs open with their counts", async () => {
  const open = (name) => sample(`third-party/chat-logs/${name}`);
  const repliesOf = ({ traces }) =>
    traces.flatMap(({ nodes }) => nodes.filter(({ sampled }) => sampled).map(({ message }) => message));
  const tau = await open('tau-bench.json');
  expect([tau.rows.length, repliesOf(tau).length, sum(tau.rows, ({ reward }) => reward)]).toEqual([12, 177, 2]);
  expect((await open('swe-agent.traj')).traces.map(({ nodes }) => nodes.length)).toEqual([26]);
  expect((await open('mini-swe-agent.traj.json')).traces.map(({ nodes }) => nodes.length)).toEqual([22]);
  const shared = await open('sharegpt.json');
  const having = (key) => repliesOf(shared).filter((reply) => reply[key]).length;
  expect([shared.rows.length, having('content'), having('toolCalls')]).toEqual([20, 56, 12]);
  const parts = await open('llamafactory-parts.jsonl');
  const isEmpty = (reply) => !reply.reasoning || !(messageText(reply) || reply.toolCalls);
  expect([parts.rows.length, repliesOf(parts).filter(isEmpty)]).toEqual([5, []]);
});
