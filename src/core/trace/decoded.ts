import { concatBytes, fromUtf8 } from '../support/bytes';
import { findProfile, isStop, markersOf } from '../template/recognise';
import { REPLACEMENT, type Vocabulary } from '../tokenizer/vocabulary';
import { wholeText } from './message';
import type { TraceNode } from './node';

/**
 * Stands in for a message that has tokens and no text: a reply's sampled tokens without the one that ends the turn.
 * `text` is absent when nothing can decode them. Undefined for a message that has text, or that really is empty.
 */
export function decodeMessage(node: TraceNode, vocabulary?: Vocabulary): { text?: string } | undefined {
  const { message, tokenIds, pieces } = node;
  if (message.content.length && typeof message.content !== 'string') return undefined;
  if (wholeText(message)) return undefined;
  const isOwn = node.sampled && node.mask?.includes(1) ? node.mask : node.isContent;
  const tokens = Array.from(tokenIds, (id, offset) => ({
    bytes: vocabulary?.bytesOf(id) ?? pieces?.[offset],
    isSpecial: vocabulary?.isSpecial(id),
  })).filter((_, offset) => isOwn?.[offset] !== 0);
  if (!vocabulary && tokens.some(({ bytes }) => !bytes)) return {};
  const spell = (some: typeof tokens) => fromUtf8(concatBytes(some.map(({ bytes }) => bytes ?? REPLACEMENT)));
  if (!tokens.some((token) => !token.isSpecial && spell([token]).trim())) return undefined;
  const last = markersOf(findProfile(vocabulary)).get(spell(tokens.slice(-1)));
  const hasEnd = node.sampled && tokens.at(-1)?.isSpecial && isStop(last);
  return { text: spell(hasEnd ? tokens.slice(0, -1) : tokens) };
}
