import { EventTooLarge, SseFramer } from '../protocols/sse';
import { concatBytes, fromUtf8, toUtf8 } from '../support/bytes';
import { endOfValue } from '../support/json-places';
import { sum } from '../support/lists';
import { byteSize, count, integer } from '../support/words';
import { type Exchange, responseText } from '../trace/exchange';

/** A control character takes six bytes in a JSON string. */
const MOST_GROWTH = 6;
/** For a frame's time in `times`. */
const BYTES_PER_FRAME = 12;
/** A stream is turned into text about this many bytes at a time. */
const PART_BYTES = 256 * 1024;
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

export function chunksAfter(chunks: Uint8Array[], skipped: number): Uint8Array[] {
  let start = 0;
  return chunks.flatMap((chunk) => {
    const from = Math.max(0, skipped - start);
    start += chunk.length;
    return from < chunk.length ? [chunk.subarray(from)] : [];
  });
}

/** Parts end with a line, so none splits a character, a key or an echo. One body may have any of those across lines. */
function* partsOf({ chunks, streamed }: Exchange, skipped: number): Generator<string> {
  let waiting: Uint8Array[] = [];
  let size = 0;
  // Spent buffers are collected late, so all parts are joined in one.
  let joined: Uint8Array | undefined;
  for (const chunk of chunksAfter(chunks, skipped)) {
    size += chunk.length;
    const end = streamed && size >= PART_BYTES ? chunk.lastIndexOf(0x0a) + 1 : 0;
    if (end) {
      joined ??= new Uint8Array(4 * PART_BYTES);
      yield fromUtf8(concatBytes([...waiting, chunk.subarray(0, end)], joined));
      waiting = [];
      size = 0;
    }
    waiting.push(chunk.subarray(end));
  }
  yield fromUtf8(concatBytes(waiting));
}

function* framesWithoutAlternatives(exchange: Exchange, most = exchange.frames.length): Generator<string> {
  if (!exchange.streamed) return yield withoutAlternatives(responseText(exchange));
  const framed: string[] = [];
  let left = most;
  const framer = new SseFramer(({ raw }) => left-- > 0 && framed.push(withoutAlternatives(raw)));
  try {
    for (const chunk of exchange.chunks) {
      if (left <= 0) return;
      framer.push(chunk);
      yield* framed.splice(0);
    }
    framer.finish();
  } catch (error) {
    if (!(error instanceof EventTooLarge)) throw error;
  }
  yield* framed;
}

/**
 * A response in at most `room` bytes of JSON. Its tokens' alternatives go first, and then its end; `loss` says which.
 * Each call of `parts` writes the text anew, so that a long one is never held whole. With no loss, it leaves out
 * the first `skipped` bytes.
 */
export function responseWithin(
  exchange: Exchange,
  room: number,
  skipped: number,
): { parts(): Iterable<string>; loss?: string } {
  const { chunks, frames, streamed } = exchange;
  const size = sum(chunks, ({ length }) => length);
  const forText = room - BYTES_PER_FRAME * frames.length;
  if (size * MOST_GROWTH <= forText || sum(chunks, bytesInJson) <= forText)
    return { parts: () => partsOf(exchange, skipped) };

  let used = 0;
  let kept = 0;
  for (const frame of framesWithoutAlternatives(exchange)) {
    used += bytesInJson(toUtf8(frame));
    if (used > forText) break;
    kept++;
  }
  const tooLong = `The reply is too long to record whole (${exchange.error?.type === 'BodyTooLarge' ? 'over ' : ''}${byteSize(size)}).`;
  if (!streamed && (!kept || exchange.error?.type === 'BodyTooLarge')) {
    const [body = ''] = framesWithoutAlternatives(exchange);
    return {
      parts: () => [body.slice(0, Math.min(KEPT_OF_UNREADABLE_BODY, Math.max(0, forText / MOST_GROWTH)))],
      loss: `${tooLong} Only its start is kept, as text. Stream such replies, or ask for fewer alternatives.`,
    };
  }
  return {
    parts: () => framesWithoutAlternatives(exchange, kept),
    loss:
      used <= forText
        ? `${tooLong} Its tokens and their logprobs are kept, but not their alternatives.`
        : `${tooLong} The first ${integer(kept)} of its ${count(frames.length, 'frame')} are kept, without alternatives.`,
  };
}
