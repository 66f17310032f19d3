import { expect, test } from 'vitest';
import { column, imported, outline, problemPaths, traceOf } from '../../../testing/inspection';
import { modelEvent, RECORDS } from '../../../testing/records';
import { setIn } from '../../support/json';
import { UNKNOWN_ID } from '../../trace/node';
import { summarise } from '../../trace/summary';

const sample = RECORDS['inspect-sample'];
const header = { ...RECORDS['inspect-log'], samples: undefined };
const TRANSCRIPT = ['user A long question', 'assistant* One', 'user Again', 'assistant* Two', 'user Unseen'];

test('calls are rebuilt from the pool and the attachments', () => {
  const trace = traceOf(sample, [header]);
  expect(outline(trace)).toEqual(TRANSCRIPT);
  expect(summarise(trace)).toMatchObject({ id: 'u7', env: 'quiz', task: 'sample 7', reward: 0.5, forks: 0 });
  expect(trace.metrics).toEqual({ 'style.tone': 1, 'style.note': null });
});

test('a header waits for its samples, which read the same inside a whole log and keep their id alone', () => {
  expect(imported(header)).toEqual({ traces: [], skipped: [], belongsTo: 'file' });
  expect(traceOf(RECORDS['inspect-log'])).toEqual(traceOf(sample, [header]));
  expect(traceOf(sample).id).toBe('u7');
});

test.each([
  ['C', 1],
  ['I', 0],
  [true, 1],
  ['0.25', 0.25],
  ['maybe', null],
  [[1, 0], null],
  [null, null],
])('a score of %j is a reward of %j', (value, reward) => {
  expect(summarise(traceOf({ ...sample, scores: { match: { value } } })).reward).toBe(reward);
});

test('a grader’s calls are kept apart from the rollout', () => {
  const grading = [{ event: 'span_begin', type: 'scorers' }, modelEvent('GRADE: C', { input: [] })];
  const [solver, grader] = imported({ ...sample, events: [...sample.events, ...grading] }).traces;
  expect(outline(solver)).toEqual(TRANSCRIPT);
  expect(grader).toMatchObject({ id: 'u7.scorer', trainable: false, rewards: {} });
});

test('a failed call that was tried again adds no turn and no fork', () => {
  const failed = modelEvent('', { input_refs: [[0, 1]], error: 'Overloaded' });
  const trace = traceOf({ ...sample, events: [failed, ...sample.events] });
  expect(outline(trace)).toEqual(TRANSCRIPT);
  expect(trace.calls.map(({ node }) => node)).toEqual([undefined, 1, 3]);
});

test('logprobs come with token text, and no id is made up', () => {
  const logprobs = { content: [{ token: 'Two', logprob: -0.25 }] };
  const trace = traceOf(setIn(sample, ['events', 1, 'output', 'choices', 0, 'logprobs'], logprobs));
  expect([...trace.nodes[3].tokenIds]).toEqual([UNKNOWN_ID]);
  expect(column(trace, 'logprobs')).toEqual([-0.25]);
});

test('a range outside the pool is reported, and the final messages are shown instead', () => {
  const trace = traceOf(setIn(sample, ['events', 1, 'input_refs'], [[0, 9]]));
  expect(problemPaths(trace)).toEqual(['events[1].input_refs']);
  expect(outline(trace)).toEqual(TRANSCRIPT);
});
