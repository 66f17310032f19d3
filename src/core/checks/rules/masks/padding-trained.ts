import { count } from '../../../support/words';
import { isStop } from '../../../template/recognise';
import { type TraceNode, UNKNOWN_ID, valueAt } from '../../../trace/node';
import { defineRule } from '../../rule';
import type { RuleInput } from '../../rule-input';
import { ignoresEos } from '../output/limits';
import { asOne, sampledRuns } from '../output/replies';
import { lacksMask } from './sampled-span';

/** One stop token too many is a doubled stop. */
const FEWEST_REPEATS = 2;
/** No sampler draws several tokens in a row that are this unlikely. */
const NEVER_SAMPLED = -10;

/** Where the padding starts that ends the trained run [from, to). It is `to` where there is none. */
function paddingStart(input: RuleInput, node: TraceNode, from: number, to: number): number {
  // A server may give only the text of its tokens.
  const tokenAt = (offset: number) =>
    node.tokenIds[offset] === UNKNOWN_ID ? input.spellingAt(node, offset) || offset : node.tokenIds[offset];
  let start = to - 1;
  while (start > from && tokenAt(start - 1) === tokenAt(to - 1)) start--;
  const marker = input.markerAt(node, to - 1);
  const followsStop = start > from && isStop(input.markerAt(node, start - 1));
  // Some models stop on the token that they also pad with.
  if (!followsStop && isStop(marker)) start++;
  if (marker === 'pad' && (followsStop || to - start >= FEWEST_REPEATS)) return start;
  if (to - start < FEWEST_REPEATS) return to;
  const logprobs = [to - 2, to - 1].map((offset) => valueAt(node, 'logprobs', offset) ?? 0);
  const isUnlikely = start > from && logprobs.every((logprob) => logprob < NEVER_SAMPLED);
  // Some trainers pad with id 0, which may be an ordinary token.
  const isFiller = followsStop && (input.controlsOf(node).includes(start) || !logprobs.some(Boolean));
  return isStop(marker) || isFiller || isUnlikely ? start : to;
}

export const paddingTrained = defineRule({
  id: 'padding-trained',
  title: 'Padding is trained',
  severity: 'error',
  when:
    'The mask is on for padding: pad tokens at either end of a reply, or a run of one token after its stop. ' +
    'Without a tokenizer, a reply must end in a run of one id at logprobs below -10. Requests with `ignore_eos` pass.',
  why: 'The loss is spent on tokens that were never sampled, most of all in the shortest replies, and their ratios are arbitrary.',
  fix: "Cut the mask after the first token that is any of the model's stop ids, not only the tokenizer's `eos_token`. Keep that token trained.",
  spoils: true,
  lacks: (input) =>
    lacksMask(input) ?? (input.replies.some(({ node }) => node.values.logprobs) ? undefined : input.lacksFamily),
  check(input) {
    const found = input.replies.flatMap(({ id, node, call }) => {
      if (!input.isSound(id) || ignoresEos(call)) return [];
      return sampledRuns(node).flatMap(([from, to]) => {
        let lead = from;
        while (lead < to && input.markerAt(node, lead) === 'pad') lead++;
        const [offset, end] = lead - from >= FEWEST_REPEATS ? [from, lead] : [paddingStart(input, node, from, to), to];
        if (offset === end) return [];
        const isAfterStop = isStop(input.markerAt(node, offset - 1));
        const place =
          offset === from ? '' : ` after ${isAfterStop ? 'the stop token ' : ''}${input.quote(node, offset - 1)}`;
        const message = `Padding${place} is trained: ${count(end - offset, 'token')} of ${input.quote(node, offset)}.`;
        return { node: id, offset, end, message, tokens: input.trained(id, offset, end) };
      });
    });
    for (const { node } of found) input.spoil(node);
    return asOne(found);
  },
});
