import { describe, expect, test } from 'vitest';
import { column, imported, outline, problemPaths, traceOf } from '../../testing/inspection';
import { RECORDS, tensor } from '../../testing/records';
import { setIn } from '../support/json';
import { summarise } from '../trace/summary';

test('a prime-rl token export keeps each column on its sampled tokens', () => {
  const trace = traceOf(RECORDS['prime-rl-token-export']);
  expect(column(trace, 'logprobs')).toEqual([null, null, -1, null]);
  expect(column(trace, 'trainerLogprobs')).toEqual([null, null, -1.5, -2]);
  expect(column(trace, 'entropies')).toEqual([null, null, 1, 2]);
  expect(summarise(trace)).toMatchObject({ env: 'math', step: 4, reward: null, advantage: 0.5, turns: 1 });
});

describe('AReaL', () => {
  const exported = RECORDS['areal-interactions'];
  const withTensor = (name, value) => setIn(exported, ['interactions', 'a', 'tensor_dict', name], value);

  test('a dump has text but no tokens, and its task does not depend on the task counter', () => {
    const dump = RECORDS['areal-dump'];
    expect(summarise(traceOf(dump))).toMatchObject({ reward: 1, step: 5, tokens: 0, turns: 1, group: 'task/3' });
    expect(traceOf({ ...dump, task_id: 9 }).episode.task).toBe(traceOf(dump).episode.task);
  });

  test('exported interactions give their tensors, or else their messages', () => {
    const [tokens, text] = imported(exported).traces;
    expect(outline(tokens)).toEqual(['prompt 1', 'assistant* 2,151645,4']);
    expect(column(tokens, 'logprobs')).toEqual([null, -0.5, 0, -2]);
    expect(tokens.nodes[1].weightVersions).toEqual([
      { version: '3', start: 0, end: 2 },
      { version: '4', start: 2, end: 3 },
    ]);
    expect(outline(text)).toEqual(['user Q', 'assistant* A']);
    expect([tokens, text].map(summarise)).toMatchObject([
      { id: 'a', reward: 0.5 },
      { id: 'b', reward: null },
    ]);
    expect(imported(exported.interactions).traces).toHaveLength(2);
  });

  test('a tensor whose shape does not match its bytes costs only its own interaction', () => {
    const { traces, skipped } = imported(withTensor('input_ids', { ...tensor('int64', [1]), shape: [1, 2 ** 40] }));
    expect(traces.map(({ id }) => id)).toEqual(['b']);
    expect(skipped).toEqual([expect.stringMatching(/^interactions\.a\.tensor_dict\.input_ids: shape/)]);
  });

  test('logprobs of the wrong length are left out', () => {
    const trace = traceOf(withTensor('logprobs', tensor('float32', [-1])));
    expect(problemPaths(trace)).toEqual(['interactions.a.tensor_dict.logprobs']);
    expect(summarise(trace).meanLogprob).toBeNull();
  });
});

test('verl rows group by their whole input within a step, and match across steps by task', () => {
  const row = RECORDS['verl-dump'];
  const summary = summarise(traceOf(row));
  expect(summary).toMatchObject({ reward: 0, step: 2, tokens: 0, task: expect.stringMatching(/^Q /) });
  expect(summary.metrics).toEqual({ acc: 1 });
  expect(traceOf({ ...row, output: 'B' }).episode.group).toBe(summary.group);
  expect(traceOf({ ...row, input: `x${row.input}` }).episode.task).not.toBe(summary.task);
  const later = traceOf({ ...row, step: 3 }).episode;
  expect([later.task === summary.task, later.group === summary.group]).toEqual([true, false]);
});

describe('slime', () => {
  const { slime } = RECORDS;

  test('the mask and logprobs belong to the end of the tokens', () => {
    const trace = traceOf(slime);
    expect(outline(trace)).toEqual(['prompt Q 1,2', 'assistant* 3', 'prompt 4', 'assistant* 5']);
    expect(column(trace, 'logprobs')).toEqual([null, null, -1, null, -2]);
    expect(summarise(trace)).toMatchObject({ reward: 1, truncated: true, group: '0', metrics: { format: 0.5 } });
  });

  test('a whole dump gives its step, and no mask means that all of the response is trained', () => {
    const trace = traceOf({ rollout_id: 8, samples: [{ ...slime, loss_mask: null }] });
    expect(outline(trace)).toEqual(['prompt Q 1,2', 'assistant* A tool B 3,4,5']);
    expect(trace).toMatchObject({ id: 'line-1.0', episode: { step: 8, group: '8/0' } });
  });

  test("a sample's own rollout_id is not a step", () => {
    expect(summarise(traceOf({ ...slime, rollout_id: 100 }))).toMatchObject({ step: null, group: '0' });
  });

  test.each([{ rollout_log_probs: [-1] }, { loss_mask: [1] }, { response_length: 6 }])('%j is reported', (change) => {
    expect(problemPaths(traceOf({ ...slime, ...change }))).toEqual(Object.keys(change));
  });
});
