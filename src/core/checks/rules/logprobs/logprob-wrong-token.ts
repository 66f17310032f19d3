import { at } from '../../../support/lists';
import { count, decimal } from '../../../support/words';
import { type Alternative, NO_LOGPROB } from '../../../trace/node';
import { LIMITS } from '../../mismatch/limits';
import { comparedTurns } from '../../mismatch/turns';
import { defineRule, type RawFinding } from '../../rule';
import type { RuleInput } from '../../rule-input';
import { findingForEach } from './diagnosed';
import { lacksLogprobs } from './inputs';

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
  when: "The [diagnosis](doctor.md) finds that the two sides' logprobs match once one is moved by up to 8 tokens (cause `shifted`), or that they are unrelated (`other-tokens`). Or a token's logprob differs from that of its own id among the alternatives.",
  why: 'Each importance ratio then compares two different tokens, so the update is weighted and clipped at random.',
  fix: 'Look logprobs up by the sampled id. Shift ids and logprobs once, together.',
  thresholds: {
    ...LIMITS['logprob-wrong-token'],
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
  check: (input, { tolerance }) => disagreeingWithAlternatives(input, tolerance),
  checkStep: (step) => findingForEach('logprob-wrong-token', step),
});
