import { concatBytes, fromUtf8 } from '../support/bytes';
import { memoised } from '../support/lists';
import { markedCalls } from '../template/calls';
import { findProfile, isStop, markersOf } from '../template/recognise';
import { REPLACEMENT, type Vocabulary } from '../tokenizer/vocabulary';
import { wholeText } from '../trace/message';
import { countSampled, type TraceNode } from '../trace/node';
import type { Trace } from '../trace/trace';
import { tokenBytes } from './clusters';
import { exactText } from './exact-text';

/** What the model wrote in one turn. */
export interface SampledText {
  node: number;
  /** Absent for ids that nothing decodes. */
  text?: string;
  /** It is spelled by the sampled tokens, markup included, rather than taken from the parsed message. */
  fromTokens: boolean;
}

/** How `text:` compares. A sigma has two lower cases, and which one it takes depends on what follows. */
export const foldCase = (text: string) => text.toLowerCase().replaceAll('ς', 'σ');

/** By id, the text of each token seen so far that is made of whole characters. */
const wholePieces = memoised((vocabulary: Vocabulary) =>
  new Array<string | undefined>(vocabulary.size).fill(undefined),
);
const markersFor = memoised((vocabulary: Vocabulary) => markersOf(findProfile(vocabulary)));

/** Where the sampled tokens end, without the one that stops the turn. */
function endOfText(node: TraceNode, vocabulary: Vocabulary | undefined): number {
  const last = node.mask?.includes(1) ? node.mask.lastIndexOf(1) : node.tokenIds.length - 1;
  const bytes = tokenBytes(node, last, vocabulary);
  if (!bytes || vocabulary?.isSpecial(node.tokenIds[last] ?? -1) === false) return last + 1;
  const markers = vocabulary ? markersFor(vocabulary) : markersOf(undefined);
  return isStop(markers.get(fromUtf8(bytes))) ? last : last + 1;
}

/** Stops at the token that takes the text past `longest`. */
function spell(node: TraceNode, vocabulary: Vocabulary | undefined, longest = Infinity) {
  const { tokenIds, pieces } = node;
  const isOwn = countSampled(node) ? node.mask : node.isContent;
  const known = vocabulary ? wholePieces(vocabulary) : [];
  const end = endOfText(node, vocabulary);
  let text = '';
  let isDecoded = true;
  let pending: Uint8Array[] = [];
  let first = 0;
  for (let offset = 0; offset < end; offset++) {
    if (isOwn?.[offset] === 0) continue;
    const id = tokenIds[offset] ?? -1;
    let piece = known[id];
    if (piece === undefined) {
      const own = vocabulary?.bytesOf(id);
      const bytes = own ?? pieces?.[offset];
      isDecoded &&= bytes !== undefined;
      if (!isDecoded && !vocabulary) break;
      piece = exactText(bytes ?? REPLACEMENT);
      if (own) known[id] = piece;
      if (piece === undefined) {
        if (!pending.length) first = offset;
        pending.push(bytes ?? REPLACEMENT);
        continue;
      }
    }
    if (pending.length) {
      text += fromUtf8(concatBytes(pending));
      pending = [];
      if (text.length > longest) return { text, isDecoded, offset: first };
    }
    text += piece;
    if (text.length > longest) return { text, isDecoded, offset };
  }
  return { text: text + fromUtf8(concatBytes(pending)), isDecoded, offset: pending.length ? first : end };
}

function textOfReply(node: TraceNode, vocabulary: Vocabulary | undefined): Omit<SampledText, 'node'> {
  const { text, isDecoded } = spell(node, vocabulary);
  if (text && isDecoded && countSampled(node) && !node.missing) return { text, fromTokens: true };
  const written = wholeText(node.message);
  if (written) return { text: written, fromTokens: false };
  return isDecoded || vocabulary ? { text, fromTokens: true } : { fromTokens: false };
}

/** The model's own output, turn by turn. Filters and the scan for changes both read it, so they count the same rollouts. */
export const sampledTexts = (trace: Trace, vocabulary?: Vocabulary): SampledText[] =>
  trace.nodes.flatMap((each, node) =>
    each.sampled && !each.hypothetical ? { node, ...textOfReply(each, vocabulary) } : [],
  );

/** The token that holds a character of a text that is `fromTokens`. */
export const offsetOfCharacter = (node: TraceNode, index: number, vocabulary?: Vocabulary) =>
  spell(node, vocabulary, index).offset;

const CALL_NAME = /^\s*([\w.-]+)|^\s*<function=([^>]+)>|<invoke name="([^"]+)"|"name"\s*:\s*"([^"]+)"/;

/** One name for each call. A trainer's row has no parsed calls, so there they are read from between a family's markers. */
export function toolsCalled(trace: Trace, vocabulary?: Vocabulary, texts = sampledTexts(trace, vocabulary)): string[] {
  return texts.flatMap(({ node, text = '' }) => {
    const parsed = trace.nodes[node]?.message.toolCalls;
    if (parsed?.length) return parsed.map(({ name }) => name);
    return markedCalls(text).flatMap(({ body }) => CALL_NAME.exec(body)?.slice(1).find(Boolean) ?? []);
  });
}
