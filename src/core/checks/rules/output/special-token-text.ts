import { END_OF_TURN_MARKERS, isStop } from '../../../template/recognise';
import { messageText } from '../../../trace/message';
import type { TraceNode } from '../../../trace/node';
import { defineRule, type RawFinding } from '../../rule';
import type { RuleInput } from '../../rule-input';
import { asOne, type Control, repliesWithControls } from './replies';

type Found = Pick<RawFinding, 'offset' | 'message'> | undefined;

/** Enough tokens to spell any marker letter by letter. */
const LOOK_BACK = 24;

function leakedMarker(input: RuleInput, node: TraceNode, controls: Control[], text: string): Found {
  if (!/[<[]/.test(text)) return undefined;
  const last = node.mask?.lastIndexOf(1) ?? -1;
  for (const { offset, marker } of controls) {
    if (!isStop(marker) && !/^(turn|close|pad)$/.test(marker)) continue;
    const spelling = input.textOf(node, offset, offset + 1);
    // Every finished reply samples its stop, so only its place in the text tells a leak from a quotation.
    const leaked =
      offset === last
        ? text.trimEnd().endsWith(spelling) &&
          !input
            .textOf(node, offset - LOOK_BACK, offset)
            .trimEnd()
            .endsWith(spelling)
        : text.includes(spelling);
    if (leaked) return { offset, message: `The control token ${spelling} was left in the reply's text.` };
  }
  if (last >= 0 && !input.lacksText && !node.missing) return undefined;
  const ending = END_OF_TURN_MARKERS.find((marker) => text.trimEnd().endsWith(marker));
  return ending ? { message: `The reply's text ends with the marker ${ending}.` } : undefined;
}

function strippedMarker(input: RuleInput, node: TraceNode, controls: Control[], text: string): Found {
  const close = node.message.reasoning ? undefined : controls.find(({ marker }) => marker === 'thinkEnd');
  const spelling = close && input.spellingAt(node, close.offset);
  if (!close || !spelling || text.includes(spelling)) return undefined;
  const open = controls.find(({ marker }) => marker === 'think')?.offset ?? (node.mask?.indexOf(1) ?? 0) - 1;
  const thought = input.textOf(node, open + 1, Math.min(close.offset, open + 1 + LOOK_BACK)).trim();
  const answer = input.textOf(node, close.offset + 1, close.offset + 1 + LOOK_BACK).trim();
  if (!thought || answer.startsWith(thought) || !text.trimStart().startsWith(thought)) return undefined;
  return {
    offset: close.offset,
    message: `${spelling} was sampled but is not in the reply's text, so the reasoning runs into the answer.`,
  };
}

export const specialTokenText = defineRule({
  id: 'special-token-text',
  title: 'Control token kept in or lost from the text',
  severity: 'warning',
  when: "A sampled stop, turn or pad token shows in a reply's text, or the marker that ends its reasoning was dropped while the reasoning stayed. A marker spelled with ordinary tokens passes. Without tokens, only a marker at the very end counts.",
  why: 'Rewards and parsers read this text. A stray marker fails an exact match, and a lost one lets the reasoning be graded as the answer.',
  fix: 'Strip the stop token before scoring, and split off the reasoning before special tokens are skipped.',
  lacks: ({ trace }) => (trace.keepsSpecialTokens ? 'text without special tokens' : undefined),
  check: (input) =>
    [leakedMarker, strippedMarker].flatMap((find) =>
      asOne(
        repliesWithControls(input).flatMap(({ id, node, controls }) => {
          const found = input.isSound(id) && find(input, node, controls, messageText(node.message));
          return found ? { ...found, node: id, tokens: input.trained(id) } : [];
        }),
      ),
    ),
});
