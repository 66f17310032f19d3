import { count } from '../../../support/words';
import { countSampled } from '../../../trace/node';
import { LIMITS } from '../../mismatch/limits';
import { comparedTurns, samplerOf } from '../../mismatch/turns';
import { defineRule } from '../../rule';
import { findingForEach } from './diagnosed';
import { lacksLogprobs } from './inputs';

export const logprobPlaceholder = defineRule({
  id: 'logprob-placeholder',
  title: 'Logprobs filled in with 0',
  severity: 'error',
  when: "The [diagnosis](doctor.md) finds exactly 0, or one repeated value, on one side, which the other side contradicts (cause `placeholder`). Without the trainer's logprobs, it is a warning if a whole long turn is 0. Rounding, top-p and greedy decoding give true zeros, which pass.",
  why: 'A 0 claims that the token was certain. Its importance ratio is then wrong, and the token is clipped or hardly trained.',
  fix: 'Mask tokens that have no logprob, or fail the rollout. Do not pad with 0.',
  thresholds: {
    ...LIMITS['logprob-placeholder'],
    zeroTokens: {
      value: 128,
      about:
        'The shortest turn that is suspect for being all 0. A real Qwen3 run has a true all-zero turn of 36 tokens, so this is well above that.',
    },
  },
  lacks: lacksLogprobs,
  *check(input, { zeroTokens }) {
    const compared = new Set(comparedTurns(input.trace).map(({ id }) => id));
    for (const { id, node, call } of input.replies) {
      const { mask } = node;
      const { logprobs } = node.values;
      const tokens = countSampled(node);
      if (!mask || !logprobs || tokens < zeroTokens || compared.has(id) || samplerOf(call).greedy) continue;
      if (!input.isSound(id) || logprobs.some((value, offset) => mask[offset] && value !== 0) || !input.trained(id))
        continue;
      yield {
        node: id,
        offset: mask.indexOf(1),
        end: mask.lastIndexOf(1) + 1,
        severity: 'warning',
        cause: 'placeholder',
        tokens,
        message: `All ${count(tokens, 'logprob')} of this turn are exactly 0, and the call is not known to be greedy.`,
      };
    }
  },
  checkStep: (step) => findingForEach('logprob-placeholder', step),
});
