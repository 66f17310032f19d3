import { expect, test } from 'vitest';
import { findingsInRun, rulesOf } from '../checks';
import { LOGPROB_AND_GROUP_FAULTS } from './logprobs-and-groups';

test.each(LOGPROB_AND_GROUP_FAULTS)('the example of $rule raises that alone', ({ rule, episodes }) => {
  const findings = findingsInRun(episodes);
  expect([...new Set(rulesOf(findings))]).toEqual([rule]);
});

test('every rollout of the four mismatch examples shows its cause', () => {
  const causes = LOGPROB_AND_GROUP_FAULTS.slice(0, 4).map(({ episodes }) =>
    findingsInRun(episodes).flatMap(({ cause, also = [] }) => Array(1 + also.length).fill(cause)),
  );
  expect(causes).toEqual([
    Array(2).fill('shifted'),
    Array(4).fill('temperature'),
    Array(4).fill('truncation'),
    Array(2).fill('stale-weights'),
  ]);
});

test('the examples are small enough to bundle', () => {
  expect(JSON.stringify(LOGPROB_AND_GROUP_FAULTS).length).toBeLessThan(250_000);
});
