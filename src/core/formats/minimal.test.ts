import { expect, test } from 'vitest';
import { column, outline, problemPaths, traceOf } from '../../testing/inspection';
import { RECORDS } from '../../testing/records';
import { summarise } from '../trace/summary';

const { minimal } = RECORDS;

test('each sampled run is a turn, and filler outside the mask is no logprob', () => {
  const trace = traceOf(minimal);
  expect(outline(trace)).toEqual(['system S', 'user Q 1,2', 'assistant* One 3,4', 'user Again 5', 'assistant* Two 6']);
  expect(column(trace, 'logprobs')).toEqual([null, null, -1, 0, null, -2]);
  expect(trace.nodes[1].provenance).toEqual({ promptIds: 'recorded', spans: 'derived' });
  expect(summarise(trace)).toMatchObject({ id: 'line-1', reward: null, advantage: null, problems: 0 });
});

test('the other spellings, with a logprob for each masked token, give the same tokens', () => {
  const trace = traceOf({ input_ids: minimal.token_ids, loss_mask: minimal.mask.map(Boolean), logprobs: [-1, 0, -2] });
  expect(outline(trace)).toEqual(['prompt 1,2', 'assistant* 3,4', 'prompt 5', 'assistant* 6']);
  expect(column(trace, 'logprobs')).toEqual(column(traceOf(minimal), 'logprobs'));
});

test('the optional fields reach the table', () => {
  const place = { id: 'r1', reward: 0, advantage: -1, group: 'g', task: 't', step: 3, metrics: { tools: 2 } };
  const call = { model: 'm', sampling: { temperature: 0 } };
  const trace = traceOf({ ...minimal, ...place, ...call, finish_reason: 'length', trainer_logprobs: [-1, 0, -2] });
  expect(summarise(trace)).toMatchObject({ ...place, truncated: true, mismatch: 0 });
  expect(trace.calls).toMatchObject([{ finishReason: undefined }, { ...call, finishReason: 'length' }]);
});

test.each([
  [{ logprobs: [-1, -2] }, ['logprobs']],
  [{ mask: [0, 1] }, ['mask', 'logprobs', 'messages']],
  [{ messages: minimal.messages.slice(0, 3) }, ['messages']],
  [{ reward: 'high' }, ['reward']],
])('%j is left out and reported, and every id stays', (change, paths) => {
  const trace = traceOf({ ...minimal, ...change });
  expect(problemPaths(trace)).toEqual(paths);
  expect(trace.nodes.flatMap((node) => [...node.tokenIds])).toEqual(minimal.token_ids);
});

test('an assistant message in the prompt of a single reply is not a turn', () => {
  const trace = traceOf({ ids: [1, 2], mask: [0, 1], messages: minimal.messages.slice(1) });
  expect(outline(trace)).toEqual(['user Q', 'assistant One', 'user Again 1', 'assistant* Two 2']);
});

test('rollouts group by their prompt ids unless told otherwise', () => {
  const groupOf = (ids) => traceOf({ ids, mask: [0, 0, 1] }).episode.group;
  expect(groupOf([1, 2, 3])).toBe(groupOf([1, 2, 4]));
  expect(groupOf([1, 2, 3])).not.toBe(groupOf([2, 1, 3]));
});

test('text in place of ids is refused with its place', () => {
  expect(() => traceOf({ ...minimal, token_ids: [1, 'the'] })).toThrow('token_ids[1]: expected a token id');
});
