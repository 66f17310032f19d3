import { defineRule } from '../../rule';
import { describeProblem, followsFromMask, isLogprobCount, isMaskLength } from './problems';

export const recordInconsistent = defineRule({
  id: 'record-inconsistent',
  title: 'Part of the record could not be used',
  severity: 'warning',
  when: 'A field is malformed, contradicts another, or names a node that the record lacks, and no other rule explains it.',
  why: 'The rollout is shown and checked without that part. A trainer may read it differently, or fail on it.',
  fix: 'Look at the named field under Raw, then at the code that writes it.',
  *check(input) {
    const { trace } = input;
    for (const problem of trace.problems) {
      if (problem.isLink || isMaskLength(problem) || isLogprobCount(problem) || followsFromMask(trace, problem))
        continue;
      const { node } = problem;
      // A faulty mask changes how many values each column should have.
      if (node !== undefined && !input.isSound(node) && /for [\d,]+ sampled token/.test(problem.message)) continue;
      yield { node, message: describeProblem(problem), tokens: node === undefined ? 0 : input.trained(node) };
    }
  },
});
