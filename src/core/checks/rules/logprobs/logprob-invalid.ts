import { at } from '../../../support/lists';
import { count, decimal, integer } from '../../../support/words';
import { graphOf } from '../../../trace/graph';
import { countSampled, NO_LOGPROB, type TraceNode } from '../../../trace/node';
import type { ModelCall } from '../../../trace/trace';
import { isNegated } from '../../mismatch/tally';
import { comparedTurns } from '../../mismatch/turns';
import { defineRule, type RawFinding } from '../../rule';
import type { RuleInput } from '../../rule-input';
import { findingForEach } from './diagnosed';
import { lacksLogprobs } from './inputs';

/** A server that sent no entry for a token has sent no bad value. The stream rules count such tokens. */
function wasNeverSent(node: TraceNode, call: ModelCall | undefined, offset: number): boolean {
  if (node.recovered?.includes(offset)) return true;
  return Boolean(call?.exchange ?? node.pieces) && !node.pieces?.[offset] && !node.alternatives?.[offset];
}

/** The diagnosis names this cause, so the positive values are left to it. */
function isFlipped({ trace }: RuleInput, id: number): boolean {
  const turn = comparedTurns(trace).find((each) => each.id === id);
  return turn !== undefined && isNegated(turn);
}

function* invalidIn(
  input: RuleInput,
  { id, node, call }: RuleInput['replies'][number],
  side: 'sampler' | 'trainer',
  above: number,
): Generator<RawFinding> {
  const { mask } = node;
  const values = side === 'sampler' ? node.values.logprobs : node.values.trainerLogprobs;
  if (!mask || !values) return;
  // A trainer scores nothing of a turn that it dropped, nor past its sequence length.
  const end = side === 'sampler' ? mask.length : values.findLastIndex((value) => !Number.isNaN(value)) + 1;
  let first = -1;
  let last = -1;
  let invalid = 0;
  let positive = 0;
  for (let offset = 0; offset < end; offset++) {
    const value = values[offset] ?? 0;
    if (!mask[offset] || (value > NO_LOGPROB && value <= above)) continue;
    if (Number.isNaN(value) && wasNeverSent(node, call, offset)) continue;
    if (!invalid++) first = offset;
    last = offset;
    if (value > 0 && value < Infinity) positive++;
  }
  if (!invalid || (positive === invalid && isFlipped(input, id))) return;
  // Values that are no numbers are simply left out of the diagnosis, but logits would mislead it.
  if (side === 'sampler' || positive) input.spoil(id);
  const value = at(values, first);
  const written = Number.isNaN(value) ? 'null or NaN' : decimal(value, value <= NO_LOGPROB ? 0 : 4);
  const context = at(graphOf(input.trace).starts, id) + first;
  yield {
    node: id,
    offset: first,
    end: invalid > 1 ? last + 1 : undefined,
    tokens: input.trained(id) && invalid,
    message: `The ${side === 'trainer' ? "trainer's " : ''}logprob of ${input.quote(node, first)} is ${written.replace('∞', 'Infinity')}, after ${count(context, 'token')} of context.${
      invalid > 1 ? ` This turn has ${integer(invalid)} such values.` : ''
    }${positive > 1 && positive > countSampled(node) / 2 ? ' Most are positive, so they may be logits or losses.' : ''}`,
  };
}

export const logprobInvalid = defineRule({
  id: 'logprob-invalid',
  title: 'Impossible logprob',
  severity: 'error',
  when: "A sampled token's logprob, from the sampler or the trainer, is null, NaN, infinite, above 0, or the filler −9999. Where one side is the negative of the other, the [diagnosis](doctor.md) gives the cause `sign-flipped`. Alternatives that were not sampled pass, and so do tokens for which a server sent no entry at all, and the end of a turn that the trainer did not score.",
  why: 'The importance ratio of that token is meaningless. One NaN or infinity can spoil a whole update.',
  fix: 'Drop the rollout and look for broken logits, or for a loss stored as a logprob. Do not replace the value with 0.',
  thresholds: {
    above: { value: 1e-5, about: 'How far above 0 a logprob may lie. Float32 rounding stays below this.' },
  },
  lacks: lacksLogprobs,
  *check(input, { above }) {
    for (const reply of input.replies.filter(({ id }) => input.isSound(id))) {
      yield* invalidIn(input, reply, 'sampler', above);
      yield* invalidIn(input, reply, 'trainer', above);
    }
  },
  checkStep: (step) => findingForEach('logprob-invalid', step),
});
