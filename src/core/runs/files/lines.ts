import { concatBytes, fromUtf8 } from '../../support/bytes';
import { tryParseJson } from '../../support/json';
import { at } from '../../support/lists';
import type { StoredRecord } from './container';
import { type ByteSource, type Chunks, MAX_RECORD_BYTES, NEWLINE } from './source';

/** Whether a line opens a JSON object and does not finish it. */
export const isTorn = (bytes: Uint8Array) =>
  /^\s*\{/.test(fromUtf8(bytes.subarray(0, 64))) && tryParseJson(fromUtf8(bytes)) === undefined;

const BLOCK_BYTES = 4 * 2 ** 20;
/** The first block is small, so that the first rows come at once. */
const FIRST_BLOCK_BYTES = 2 ** 20;
/** The thread can answer between batches, and a short one is gone before the collector would have to move it. */
const BATCH_LINES = 256;
/** Where reading is decompressing, a line is not followed further than this. */
const LONGEST_FOLLOWED = 2 * MAX_RECORD_BYTES;

function refuseBomb(length: number): void {
  if (length > LONGEST_FOLLOWED)
    throw new Error(
      'one record expands to over 512 MiB, as a decompression bomb would; the rest of this file is not read',
    );
}

/** Splits on the byte 0A alone, because U+2028 may sit inside a JSON string. */
function wholeLinesIn(block: Uint8Array, position: number, from = 0, most = Infinity): StoredRecord[] {
  const lines: StoredRecord[] = [];
  for (
    let start = from, end = block.indexOf(NEWLINE, start);
    end >= 0 && lines.length < most;
    start = end + 1, end = block.indexOf(NEWLINE, start)
  ) {
    lines.push({ start: position + start, end: position + end, bytes: block.subarray(start, end), terminated: true });
  }
  return lines;
}

/** Looks for the line's end first, so that one over the limit is never held in memory. */
async function longLine(
  source: ByteSource,
  start: number,
  scratch: Uint8Array,
  expands: boolean,
): Promise<StoredRecord> {
  let end = start;
  let found = -1;
  while (found < 0 && end < source.size) {
    if (expands) refuseBomb(end - start);
    const block = await source.read(end, Math.min(source.size, end + scratch.length), scratch);
    if (!block.length) break;
    found = block.indexOf(NEWLINE);
    end += found < 0 ? block.length : found;
  }
  return {
    start,
    end,
    terminated: found >= 0,
    bytes: end - start > MAX_RECORD_BYTES ? undefined : await source.read(start, end),
  };
}

/** Each block starts at a line's start, so no line is copied, and the next is read while the caller works on this one. */
export async function* linesOfSource(source: ByteSource, from = 0, expands = false): AsyncGenerator<StoredRecord[]> {
  const size = Math.min(BLOCK_BYTES, source.size - from);
  let current = new Uint8Array(size);
  let spare = new Uint8Array(size);
  const readAt = (start: number, length: number) => {
    const reading = source.read(start, Math.min(source.size, start + length), current);
    // It is awaited later, or not at all if the caller stops.
    reading.catch(() => undefined);
    return reading;
  };
  let reading = readAt(from, Math.min(size, FIRST_BLOCK_BYTES));
  for (let position = from; position < source.size; ) {
    const block = await reading;
    if (!block.length) return;
    const start = position;
    const wholeBytes = block.lastIndexOf(NEWLINE) + 1;
    const long = wholeBytes ? undefined : await longLine(source, start, current, expands);
    position = long ? long.end + 1 : start + wholeBytes;
    [current, spare] = [spare, current];
    if (position < source.size) reading = readAt(position, size);
    if (long) yield [long];
    for (let from = 0; from < wholeBytes; ) {
      const lines = wholeLinesIn(block, start, from, BATCH_LINES);
      from = at(lines, lines.length - 1).end + 1 - start;
      yield lines;
    }
  }
}

export async function* linesOfChunks(chunks: Chunks): AsyncGenerator<StoredRecord[]> {
  let parts: Uint8Array[] = [];
  let start = 0;
  let position = 0;
  const finish = (end: number, terminated: boolean): StoredRecord => ({
    start,
    end,
    terminated,
    bytes: end - start > MAX_RECORD_BYTES ? undefined : concatBytes(parts),
  });
  for await (const chunk of chunks) {
    const first = chunk.indexOf(NEWLINE);
    if (first >= 0) {
      parts.push(chunk.subarray(0, first));
      yield [finish(position + first, true), ...wholeLinesIn(chunk, position, first + 1)];
      parts = [];
      start = position + chunk.lastIndexOf(NEWLINE) + 1;
    }
    parts.push(chunk.subarray(Math.max(0, start - position)));
    position += chunk.length;
    if (position - start > MAX_RECORD_BYTES) parts = [];
    refuseBomb(position - start);
  }
  if (start < position) yield [finish(position, false)];
}
