import { expect, test } from 'vitest';
import { diagnose } from '../../core/checks/mismatch/diagnose';
import { comparedTurns } from '../../core/checks/mismatch/turns';
import { standsOut } from '../../core/checks/rules/logprobs/trainer-sampler-gap';
import { findingsInRun, rulesOf } from '../checks';
import { read } from '../fixtures';
import { LOGPROB_AND_GROUP_FAULTS } from './logprobs-and-groups';

test.each(LOGPROB_AND_GROUP_FAULTS)('the example of $rule raises that alone', ({ rule, episodes }) => {
  const findings = findingsInRun(episodes).filter(({ gap }) => gap === undefined || standsOut(gap, undefined, {}));
  expect([...new Set(rulesOf(findings))]).toEqual([rule]);
});

test('every rollout of the four mismatch examples shows its cause', () => {
  const verdicts = LOGPROB_AND_GROUP_FAULTS.slice(0, 4).map(({ episodes }) => [
    ...new Set(episodes.map((episode) => diagnose(comparedTurns(read(episode).traces[0])).verdict)),
  ]);
  expect(verdicts).toEqual([['shift'], ['temperature'], ['truncation'], ['stale']]);
});

test('the examples are small enough to bundle', () => {
  expect(JSON.stringify(LOGPROB_AND_GROUP_FAULTS).length).toBeLessThan(250_000);
});
