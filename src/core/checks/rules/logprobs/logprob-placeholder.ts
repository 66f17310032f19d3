import { count, decimal } from '../../../support/words';
import { countSampled, NO_LOGPROB } from '../../../trace/node';
import { samplerOf } from '../../mismatch/turns';
import { defineRule } from '../../rule';
import { lacksLogprobs } from './inputs';

/** A trainer that scores every token of a turn above this bears its zeros out. */
const NEARLY_CERTAIN = -0.1;

export const logprobPlaceholder = defineRule({
  id: 'logprob-placeholder',
  title: 'Logprobs filled in with 0',
  severity: 'error',
  spoils: true,
  when: "A trained token's logprob is exactly 0, yet the trainer finds it unlikely. It is a warning if a whole long turn is 0 and nothing bears that out. Rounding, top-p and greedy decoding give true zeros, which pass.",
  why: 'A 0 claims that the token was certain. Its importance ratio is then too small, and the token is clipped or hardly trained.',
  fix: 'Mask tokens that have no logprob, or fail the rollout. Do not pad with 0.',
  thresholds: {
    trainerBelow: {
      value: -1,
      about:
        "The trainer's logprob below which a 0 is not believed. It is lowered to allow for a cut or a low temperature. Simulated, none of a million healthy or stale tokens fell below it, and 1 in 200,000 did at a KL of 0.2.",
    },
    zeroTokens: {
      value: 128,
      about:
        'The shortest turn that is suspect for being all 0. A real Qwen3 run has a true all-zero turn of 36 tokens, so this is well above that.',
    },
  },
  lacks: lacksLogprobs,
  *check(input, { trainerBelow, zeroTokens }) {
    for (const { id, node, call } of input.replies) {
      const { mask } = node;
      const { logprobs, trainerLogprobs } = node.values;
      const { greedy, truncates, topP = 1, temperature = 1 } = samplerOf(call);
      if (!mask || !logprobs || greedy || !input.isSound(id)) continue;
      const limit = (trainerBelow * (truncates ? 1.5 : 1)) / Math.min(1, 2 * temperature) + Math.log(topP);
      let zeros = 0;
      let first = -1;
      let last = -1;
      let lowest = Infinity;
      for (let offset = 0; offset < mask.length; offset++) {
        if (!mask[offset] || logprobs[offset] !== 0) continue;
        zeros++;
        const trainer = trainerLogprobs?.[offset] ?? NO_LOGPROB;
        if (!(trainer > NO_LOGPROB)) continue;
        lowest = Math.min(lowest, trainer);
        if (trainer >= limit) continue;
        if (first < 0) first = offset;
        last = offset;
      }
      const isBlank = zeros >= zeroTokens && zeros === countSampled(node);
      if ((first < 0 && !isBlank) || !input.trained(id)) continue;
      if (first >= 0) {
        let offset = first;
        let end = last + 1;
        let filled = 0;
        while (mask[offset - 1] && logprobs[offset - 1] === 0) offset--;
        while (mask[end] && logprobs[end] === 0) end++;
        for (let each = offset; each < end; each++) if (mask[each] && logprobs[each] === 0) filled++;
        yield {
          node: id,
          offset,
          end,
          tokens: filled,
          message: `The sampler's logprob is exactly 0 on ${count(filled, 'token')} here, but the trainer gives ${input.quote(node, first)} ${decimal(trainerLogprobs?.[first])}.`,
        };
      } else if (lowest === Infinity || (lowest < NEARLY_CERTAIN && !truncates))
        yield {
          node: id,
          offset: mask.indexOf(1),
          end: mask.lastIndexOf(1) + 1,
          severity: 'warning',
          tokens: zeros,
          message: `All ${count(zeros, 'logprob')} of this turn are exactly 0, and the call is not known to be greedy.`,
        };
    }
  },
});
