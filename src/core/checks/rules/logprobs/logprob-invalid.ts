import { at } from '../../../support/lists';
import { count, decimal, integer } from '../../../support/words';
import { graphOf } from '../../../trace/graph';
import { countSampled, NO_LOGPROB, type TraceNode } from '../../../trace/node';
import type { ModelCall } from '../../../trace/trace';
import { defineRule } from '../../rule';
import { lacksLogprobs } from './inputs';

/** A server that sent no entry for a token has sent no bad value. The stream rules count such tokens. */
function wasNeverSent(node: TraceNode, call: ModelCall | undefined, offset: number): boolean {
  if (node.recovered?.includes(offset)) return true;
  return Boolean(call?.exchange ?? node.pieces) && !node.pieces?.[offset] && !node.alternatives?.[offset];
}

export const logprobInvalid = defineRule({
  id: 'logprob-invalid',
  title: 'Impossible logprob',
  severity: 'error',
  spoils: true,
  when: "A sampled token's logprob is null, NaN, infinite, above 0, or the filler −9999. Alternatives that were not sampled pass, and so do tokens for which a server sent no entry at all.",
  why: 'The importance ratio of that token is meaningless. One NaN or infinity can spoil a whole update.',
  fix: 'Drop the rollout and look for broken logits. Do not replace the value with 0.',
  thresholds: {
    above: { value: 1e-5, about: 'How far above 0 a logprob may lie. Float32 rounding stays below this.' },
  },
  lacks: lacksLogprobs,
  *check(input, { above }) {
    for (const { id, node, call } of input.replies) {
      const { mask, values } = node;
      if (!mask || !values.logprobs || !input.isSound(id)) continue;
      let first = -1;
      let last = -1;
      let invalid = 0;
      let positive = 0;
      for (let offset = 0; offset < mask.length; offset++) {
        const value = values.logprobs[offset] ?? 0;
        if (!mask[offset] || (value > NO_LOGPROB && value <= above)) continue;
        if (Number.isNaN(value) && wasNeverSent(node, call, offset)) continue;
        if (!invalid++) first = offset;
        last = offset;
        if (value > 0) positive++;
      }
      if (!invalid) continue;
      const value = at(values.logprobs, first);
      const written = Number.isNaN(value) ? 'null or NaN' : decimal(value, value <= NO_LOGPROB ? 0 : 4);
      const context = at(graphOf(input.trace).starts, id) + first;
      yield {
        node: id,
        offset: first,
        end: invalid > 1 ? last + 1 : undefined,
        tokens: input.trained(id) && invalid,
        message: `The logprob of ${input.quote(node, first)} is ${written}, after ${count(context, 'token')} of context.${
          invalid > 1 ? ` This turn has ${integer(invalid)} such values.` : ''
        }${positive > 1 && positive > countSampled(node) / 2 ? ' Most are positive, so they may be logits.' : ''}`,
      };
    }
  },
});
