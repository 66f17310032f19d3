import { defineRule } from '../../rule';
import { describeProblem, isLogprobCount, refusedCalls, WRONG_COUNT } from './problems';

export const logprobCount = defineRule({
  id: 'logprob-count',
  title: 'Wrong number of logprobs',
  severity: 'error',
  when: 'An array of logprobs is longer or shorter than its format allows. An empty array means unknown, and passes.',
  why: 'Nothing says which token each value belongs to. A trainer that pads or trims takes ratios between different tokens.',
  fix: 'Keep the ids and the logprobs of one response together, and never encode its text again.',
  spoils: true,
  lacks: ({ trace }) =>
    trace.nodes.some(({ values }) => values.logprobs) ||
    trace.problems.some(isLogprobCount) ||
    refusedCalls(trace, WRONG_COUNT).length
      ? undefined
      : 'logprobs',
  *check(input) {
    yield* refusedCalls(input.trace, WRONG_COUNT);
    for (const problem of input.trace.problems.filter(isLogprobCount)) {
      const { node } = problem;
      // A faulty mask changes how many logprobs are expected.
      if (node !== undefined && !input.isSound(node)) continue;
      const bare = input.replies.filter((reply) => !reply.node.values.logprobs);
      const affected = node === undefined ? bare.map(({ id }) => id) : [node];
      // Where the record names no node, a second problem would count the same replies again.
      const fresh = affected.filter(input.isSound);
      let tokens = 0;
      for (const id of fresh) {
        tokens += input.trained(id);
        input.spoil(id);
      }
      yield { node: affected[0], message: describeProblem(problem), tokens };
    }
  },
});
