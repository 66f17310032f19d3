import { toUtf8 } from '../support/bytes';
import { endOfValue } from '../support/json-places';
import { sum } from '../support/lists';
import { byteSize, count, integer } from '../support/words';
import { type Exchange, responseText } from '../trace/exchange';

/** A control character takes six bytes in a JSON string. */
const MOST_GROWTH = 6;
/** For a frame's time in `times`. */
const BYTES_PER_FRAME = 12;
const KEPT_OF_UNREADABLE_BODY = 64 * 1024;

function bytesInJson(bytes: Uint8Array): number {
  let total = bytes.length;
  for (let i = 0; i < bytes.length; i++) {
    const byte = bytes[i] ?? 0;
    if (byte === 0x22 || byte === 0x5c || byte === 0x0a) total++;
    else if (byte < 0x20) total += MOST_GROWTH - 1;
  }
  return total;
}

function withoutAlternatives(text: string): string {
  const lists = /"top_logprobs":\s*(?=\[)/g;
  const kept: string[] = [];
  let position = 0;
  while (lists.test(text)) {
    kept.push(text.slice(position, lists.lastIndex), 'null');
    position = endOfValue(text, lists.lastIndex);
    lists.lastIndex = position;
  }
  return kept.join('') + text.slice(position);
}

/** A response in at most `room` bytes of JSON. Its tokens' alternatives go first, and then its end; `loss` says which. */
export function responseWithin(exchange: Exchange, room: number): { text: string; loss?: string } {
  const { chunks, frames, streamed } = exchange;
  const size = sum(chunks, ({ length }) => length);
  const forText = room - BYTES_PER_FRAME * frames.length;
  if (size * MOST_GROWTH <= forText || sum(chunks, bytesInJson) <= forText) return { text: responseText(exchange) };

  const whole = streamed ? frames.map(({ raw }) => raw) : [responseText(exchange)];
  const parts = whole.map(withoutAlternatives);
  let used = 0;
  const firstLost = parts.findIndex((part) => {
    used += bytesInJson(toUtf8(part));
    return used > forText;
  });
  const tooLong = `The reply is too long to record whole (${exchange.error?.type === 'BodyTooLarge' ? 'over ' : ''}${byteSize(size)}).`;
  if (!streamed && (firstLost === 0 || exchange.error?.type === 'BodyTooLarge')) {
    return {
      text: parts.join('').slice(0, Math.min(KEPT_OF_UNREADABLE_BODY, Math.max(0, forText / MOST_GROWTH))),
      loss: `${tooLong} Only its start is kept, as text. Stream such replies, or ask for fewer alternatives.`,
    };
  }
  if (firstLost < 0)
    return {
      text: parts.join(''),
      loss: `${tooLong} Its tokens and their logprobs are kept, but not their alternatives.`,
    };
  return {
    text: parts.slice(0, firstLost).join(''),
    loss: `${tooLong} The first ${integer(firstLost)} of its ${count(frames.length, 'frame')} are kept, without alternatives.`,
  };
}
