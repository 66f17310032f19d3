import { at, sum } from '../../../support/lists';
import { count, decimal } from '../../../support/words';
import { type Alternative, NO_LOGPROB } from '../../../trace/node';
import { worstOf } from '../../mismatch/gap';
import { describeShift, findShift, SHIFT_LIMITS } from '../../mismatch/shift';
import { comparedTurns } from '../../mismatch/turns';
import { defineRule, type RawFinding } from '../../rule';
import type { RuleInput } from '../../rule-input';
import { lacksLogprobs, soundTurns } from './inputs';

const NONE: Alternative[] = [];

/** Goes by id alone, since different tokens can share a label. */
function* disagreeingWithAlternatives(input: RuleInput, tolerance: number): Generator<RawFinding> {
  for (const { id, node, call } of input.replies) {
    const { alternatives, tokenIds, values } = node;
    if (!alternatives || !values.logprobs || node.alternativesAreScored || !input.isSound(id)) continue;
    if (call?.exchange?.faults.some(({ rule }) => rule === 'top-logprobs-repeated')) continue;
    let first: { offset: number; listed: number } | undefined;
    let wrong = 0;
    for (let offset = 0; offset < tokenIds.length; offset++)
      for (const { tokenId, logprob } of alternatives[offset] ?? NONE) {
        if (tokenId !== tokenIds[offset] || logprob <= NO_LOGPROB) continue;
        if (!(Math.abs(logprob - (values.logprobs[offset] ?? logprob)) > tolerance)) continue;
        first ??= { offset, listed: logprob };
        wrong++;
      }
    if (!first) continue;
    const { offset, listed } = first;
    const recorded = at(values.logprobs, offset);
    const owner = alternatives[offset]?.find(({ logprob }) => Math.abs(logprob - recorded) <= tolerance);
    yield {
      node: id,
      offset,
      tokens: input.trained(id) && wrong,
      message: `${input.quote(node, offset)} has logprob ${decimal(recorded)}, but its own alternatives list it at ${decimal(listed)}.${
        owner ? ` The value belongs to ${owner.text ? JSON.stringify(owner.text) : `#${owner.tokenId}`}.` : ''
      } This turn has ${count(wrong, 'such token')}.`,
    };
  }
}

export const logprobWrongToken = defineRule({
  id: 'logprob-wrong-token',
  title: 'Logprob of another token',
  severity: 'error',
  spoils: true,
  when: "The sampler's logprobs match the trainer's far better when moved by up to 3 tokens, or a token's logprob differs from that of its own id among the alternatives.",
  why: 'Each importance ratio then compares two different tokens, so the update is weighted and clipped at random.',
  fix: 'Look logprobs up by the sampled id. Shift ids and logprobs once, together.',
  thresholds: {
    shiftTokens: {
      value: SHIFT_LIMITS.shiftTokens,
      about:
        'The fewest tokens in which a shift is looked for. Simulated at this length, 500 of 500 shifts were found, with no false alarm in 8,000 healthy or stale turns. At 24 tokens there were a few.',
    },
    shiftedShare: {
      value: SHIFT_LIMITS.shiftedShare,
      about:
        'A shift counts if it leaves less than this share of the mean error. The rates above were simulated with it.',
    },
    tolerance: {
      value: 0.01,
      about: 'How far, in nats, a logprob may lie from its entry among the alternatives. It only allows for rounding.',
    },
  },
  lacks: (input) =>
    lacksLogprobs(input) ??
    (comparedTurns(input.trace).length ||
    input.replies.some(
      ({ node }) =>
        !node.alternativesAreScored && node.alternatives?.some((listed) => listed?.[0]?.tokenId !== undefined),
    )
      ? undefined
      : 'trainer logprobs, or alternatives with ids'),
  *check(input, thresholds) {
    const misread = [...disagreeingWithAlternatives(input, thresholds.tolerance)];
    yield* misread;
    const others = soundTurns(input).filter(({ id }) => !misread.some(({ node }) => node === id));
    const shift = findShift(others, thresholds);
    const first = shift?.turns[0];
    if (!shift || !first) return;
    // One finding stands for all the shifted turns, and it would spoil only its own.
    for (const { id } of shift.turns) input.spoil(id);
    const { index } = worstOf(first);
    const offset = at(first.offsets, index);
    yield {
      node: first.id,
      offset,
      tokens: sum(shift.turns, ({ id }) => input.trained(id)),
      message: `The sampler's logprobs lie ${describeShift(shift.by)} against the trainer's in ${count(shift.turns.length, 'turn')}: undoing that cuts the mean difference from ${decimal(shift.aligned, 3)} to ${decimal(shift.shifted, 3)}. ${input.quote(first.node, offset)} has ${decimal(first.sampler[index])} from the sampler and ${decimal(first.trainer[index])} from the trainer.`,
    };
  },
});
