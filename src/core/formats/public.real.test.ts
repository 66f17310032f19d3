import { expect, test } from 'vitest';
import { sharedPath } from '../../testing/fixtures';
import { opened } from '../../testing/opened';
import { describeTrace } from '../trace/summary';

// Every figure here was counted from the files with Python's `json` and `zipfile`, not with our importers.

const WORDLE = {
  reward: [
    0.7, 0.8, 1.45, 1.2911111111, 1.39, 0.7, 1.45, 1.3161904762, 1.3346666667, 1.3161904762, 1, 1.4, 1, 0.8, 0.8,
  ],
  turns: [3, 3, 3, 8, 4, 3, 3, 6, 5, 6, 4, 4, 6, 7, 3],
  nodes: [8, 8, 8, 18, 10, 8, 8, 14, 12, 14, 10, 10, 14, 16, 8],
};
const MATH = {
  reward: [1, 1, 1, 1, 1, 1, 0.9, 1, 1, 1, 1, 1, 1, 1, 1],
  turns: [3, 2, 2, 2, 2, 3, 3, 2, 2, 2, 3, 3, 2, 2, 2],
  nodes: [7, 5, 5, 5, 5, 7, 7, 5, 5, 5, 7, 7, 5, 5, 5],
};
const V1 = { reward: [1], turns: [6], nodes: [17] };
const ATIF = { reward: [null], turns: [7] };

async function show(path) {
  const { traces, skipped } = await opened(sharedPath(`samples/public/${path}`));
  expect(skipped).toEqual([]);
  return traces.map((trace) => describeTrace(trace));
}

test.each([
  ['verifiers-v0/wordle', WORDLE],
  ['verifiers-v0/wordle/results.jsonl', WORDLE],
  ['verifiers-v0/math-python', MATH],
  ['verifiers-v0/math-python/results.jsonl', MATH],
  ['verifiers-v1', V1],
  ['verifiers-v1/traces.jsonl', V1],
  ['atif', ATIF],
  ['inspect/log_read_sample.json', { reward: [1], turns: [1], nodes: [3] }],
  ['inspect/log_message_deduplication.eval', { reward: [0], turns: [6], nodes: [12] }],
])('%s opens with its counts and rewards', async (path, expected) => {
  const traces = await show(path);
  for (const [key, values] of Object.entries(expected)) expect(traces.map((trace) => trace[key])).toEqual(values);
});

test.each([
  ['inspect', 2],
  ['verifiers-v0', 30],
  ['', 34],
])('the folder public/%s has %i traces, each with its own id', async (path, traces) => {
  const ids = (await show(path)).map(({ id }) => id);
  expect([ids.length, new Set(ids).size]).toEqual([traces, traces]);
});

test('no prompt of the ATIF trajectory extends an earlier call, so each call is a branch with exactly its ids', async () => {
  const [{ branches }] = await show('atif/harbor_terminus2_summarization.json');
  expect(branches.map(({ tokens }) => tokens)).toEqual([742, 800, 870, 2120, 890, 890, 880]);
  expect(branches.map(({ sampled }) => sampled)).toEqual([60, 50, 50, 420, 40, 40, 30]);
});
