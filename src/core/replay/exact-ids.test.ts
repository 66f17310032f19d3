import { expect, test } from 'vitest';
import { commitTurn } from '../trace/commit';
import { completionOf } from '../trace/reply';
import { emptyTrace } from '../trace/trace';
import { applyResult } from './apply';
import { describeCoverage } from './coverage';
import { whyNoBranch } from './exact-ids';
import { verdictOf } from './verdict';

const tokens = (ids, logprob, more) => ({
  ids: Int32Array.from(ids),
  logprobs: Float64Array.from(ids, () => logprob),
  ...more,
});

/** A prompt in node 0, and in node 1 a reply that sampled 1 to 6 and left out the one at `gap`. */
function streamed(gap) {
  const completion = tokens([1, 2, 3, 4, 5, 6].toSpliced(gap, 1), -1, {
    missing: { count: 1, gaps: [{ offset: gap }] },
  });
  return commitTurn(emptyTrace('t'), {
    messages: [{ role: 'user', content: 'Hi' }],
    tools: [],
    prompt: { ids: Int32Array.of(8, 9), spans: [[0, 2]] },
    reply: { role: 'assistant', content: 'Hello' },
    call: {},
    completion,
  }).trace;
}

test.each([
  [1, '1 of 6 tokens scored', null],
  [5, '5 of 6 tokens scored', 0],
])('a score that stops after %i tokens says so, and gives a mean only for most of a reply', (gap, words, mean) => {
  const scores = tokens([1, 2, 3, 4, 5].slice(0, gap), -1);
  const verdict = verdictOf(streamed(gap), { mode: 'score', node: 1, offset: 0, tokens: scores, notes: [] });
  expect([describeCoverage(verdict), verdict.meanAbsLogprobDelta, verdict.mismatchKl]).toEqual([words, mean, mean]);
});

test('a range that was chosen keeps its mean, however short', () => {
  const result = { mode: 'score', node: 1, offset: 1, tokens: tokens([2], -3), notes: [] };
  expect(verdictOf(streamed(5), result)).toMatchObject({ scoredTokens: 1, meanAbsLogprobDelta: 2, notes: [] });
});

test('a token can be branched only if all before it are known', () => {
  const can = (node, offset) => !whyNoBranch(streamed(2), node, offset);
  expect([can(0, 0), can(0, 1), can(1, 0), can(1, 1), can(1, 2), can(1, 3)]).toEqual([
    false,
    true,
    true,
    true,
    false,
    false,
  ]);
});

const fetched = (ids, text) => ({
  mode: 'resend',
  exact: true,
  node: 1,
  sent: 'ids',
  tokens: tokens(ids, -2),
  text,
  notes: [],
});

test('fetched tokens that agree fill the gap, and the recorded logprobs stay', () => {
  const result = fetched([1, 2, 3, 4, 5, 6], 'Hello');
  const trace = applyResult(streamed(1), result);
  const { ids, logprobs, missing } = completionOf(trace.nodes[1]);
  expect([trace.nodes.length, missing, trace.nodes[1].recovered]).toEqual([2, undefined, [1]]);
  expect([...ids, ...logprobs]).toEqual([1, 2, 3, 4, 5, 6, -1, -2, -1, -1, -1, -1]);
  expect(verdictOf(trace, result).notes[0]).toContain('agree with the recorded reply');
});

test.each([
  ['differ', [1, 2, 3, 7, 5, 6], 'Hullo', "are not the recorded reply's"],
  ['are too few', [1, 3, 4, 5, 6], 'Hello', 'cannot be told'],
])('fetched tokens that %s go beside the recorded reply, and say so', (_, ids, text, words) => {
  const before = streamed(1);
  const trace = applyResult(before, fetched(ids, text));
  expect(trace.nodes[1]).toBe(before.nodes[1]);
  expect([...trace.nodes[2].tokenIds]).toEqual(ids);
  expect(verdictOf(trace, fetched(ids, text)).notes[0]).toContain(words);
});
