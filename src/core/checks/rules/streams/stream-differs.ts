import { commonPrefixLength } from '../../../support/bytes';
import { withoutCalls } from '../../../template/calls';
import { REASONING_MARKUP } from '../../../template/families';
import { markerPattern } from '../../../template/profile';
import type { Exchange } from '../../../trace/exchange';
import { messageText } from '../../../trace/message';
import { countSampled, type TraceNode } from '../../../trace/node';
import type { ModelCall } from '../../../trace/trace';
import { defineRule, type RawFinding } from '../../rule';
import type { RuleInput } from '../../rule-input';
import { type Choice, faultsFor, lacksStream, nodeOf, raise, wiresOf } from './exchanges';

/** Without what parsers and detokenisers may rightly change: markers, whitespace and a cut character. */
const FRAMING = new RegExp(`${markerPattern(REASONING_MARKUP.flat()).source}|[\\s\\ufffd]`, 'g');
const bare = (text: string) => text.replace(FRAMING, '');

const SHOWN = 20;

/** Whether the text should be all that the tokens spell, with no stop string, call or unfamiliar framing taken out. */
function isPlain(input: RuleInput, node: TraceNode, { sampling }: ModelCall, start: number): boolean {
  if (node.message.toolCalls || sampling?.stop || input.trace.tools.length) return false;
  if (sampling?.include_reasoning === false) return false;
  return node.tokenIds.every(
    (id, offset) => offset < start || !input.vocabulary?.isSpecial(id) || input.markerAt(node, offset),
  );
}

function offsetOfCharacter(input: RuleInput, node: TraceNode, start: number, character: number): number {
  let low = start;
  let high = node.tokenIds.length - 1;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (bare(input.textOf(node, start, middle + 1)).length > character) high = middle;
    else low = middle + 1;
  }
  return low;
}

function frameOfToken({ frames }: Exchange, rank: number): number | undefined {
  let arrived = 0;
  for (const [frame, { output }] of frames.entries()) {
    arrived += output;
    if (arrived > rank) return frame;
  }
  return undefined;
}

function compareWithIds(input: RuleInput, { call, position }: Choice, exchange: Exchange): RawFinding | undefined {
  const node = nodeOf(input, call);
  if (!node?.mask || call.node === undefined || !input.isSound(call.node) || node.missing) return undefined;
  const start = node.mask.indexOf(1);
  if (start < 0 || node.tokenIds.includes(-1, start)) return undefined;
  const spelled = bare(input.textOf(node, start));
  const parts = [bare(node.message.reasoning ?? ''), bare(messageText(node.message))];
  const said = parts.join('');
  if (said === spelled) return undefined;
  if (!isPlain(input, node, call, start)) {
    // Text on both sides of a tool call is joined in the message, but not in the tokens.
    const outsideCalls = bare(withoutCalls(input.textOf(node, start), input.profile));
    if (parts.every((part) => spelled.includes(part) || outsideCalls.includes(part))) return undefined;
  }
  const same = commonPrefixLength(said, spelled);
  const offset = offsetOfCharacter(input, node, start, same);
  const text = JSON.stringify(said.slice(same, same + SHOWN));
  const tokens = JSON.stringify(spelled.slice(same, same + SHOWN));
  const hasEveryId = !call.usage?.countedFromIds && call.usage?.completionTokens === countSampled(node);
  return {
    node: call.node,
    offset,
    call: position,
    frame: Number(exchange.request?.n ?? 1) > 1 ? undefined : frameOfToken(exchange, offset - start),
    severity: hasEveryId ? 'error' : 'warning',
    message: `Whitespace aside, the streamed text goes on with ${text} where its ids spell ${tokens}.`,
    tokens: input.trained(call.node, offset),
  };
}

/** Some servers repeat a prefill in the reply's text, though it was not sampled. */
function isPrefilled({ trace }: RuleInput, [choice]: Choice[]): boolean {
  const parent = trace.nodes[choice?.call.node ?? -1]?.parent;
  return trace.nodes[parent ?? -1]?.message.role === 'assistant';
}

export const streamDiffers = defineRule({
  id: 'stream-differs',
  title: 'Streamed text is not what was sampled',
  severity: 'error',
  when: 'The joined reasoning and text of a stream are not what its tokens spell. Whitespace, markers and stop strings are set aside, and tool calls are not compared. It is a warning where usage does not confirm that every id arrived.',
  why: 'The reward is given for one text, and the gradient goes to another.',
  fix: "Repeat the call without streaming. If that is right, the fault is in the server's streaming parser or detokeniser.",
  lacks: (input) => lacksStream(input) ?? input.lacksText,
  *check(input) {
    for (const wire of wiresOf(input)) {
      const { exchange, choices } = wire;
      const comparable =
        input.vocabulary && exchange.streamed && exchange.outcome === 'complete' && !isPrefilled(input, choices);
      const found = comparable ? choices.flatMap((choice) => compareWithIds(input, choice, exchange) ?? []) : [];
      const raised = found[0] ?? raise(input, faultsFor('stream-differs', wire), choices);
      if (raised) yield raised;
    }
  },
});
