import { concatBytes } from '../support/bytes';

/** Random access to a file, wherever it lives. */
export interface ByteSource {
  name: string;
  size: number;
  read(start: number, end: number): Promise<Uint8Array>;
}

export type ByteRange = [start: number, end: number];

/** The lines at `ranges`, as if they stood together. */
export async function readRanges(source: ByteSource, ranges: readonly ByteRange[]): Promise<Uint8Array> {
  const parts: Uint8Array[] = [];
  for (const range of [...ranges]) parts.push(Uint8Array.of(NEWLINE), await source.read(...range));
  return concatBytes(parts.slice(1));
}

export const MAX_RECORD_BYTES = 256 * 2 ** 20;
const CHUNK_BYTES = 2 ** 20;
const NEWLINE = 0x0a;

export interface Line {
  /** From 1. */
  number: number;
  start: number;
  end: number;
  /** Absent for a line over the limit, which is never held in memory. */
  bytes?: Uint8Array;
  /** False for a last line with no newline, which a writer may not have finished. */
  terminated: boolean;
}

const isBlank = (bytes: Uint8Array) => bytes.every((byte) => byte === 0x20 || byte === 0x09 || byte === 0x0d);

/** Yields the lines that are not blank. Splits on the byte 0A alone, because U+2028 may sit inside a JSON string. */
export async function* readLines(source: ByteSource, maxBytes = MAX_RECORD_BYTES): AsyncGenerator<Line> {
  let parts: Uint8Array[] = [];
  let start = 0;
  let number = 1;
  const finish = (end: number, terminated: boolean): Line | undefined => {
    const line = {
      number: number++,
      start,
      end,
      terminated,
      bytes: end - start > maxBytes ? undefined : concatBytes(parts),
    };
    parts = [];
    start = end + 1;
    return line.bytes && isBlank(line.bytes) ? undefined : line;
  };

  let position = 0;
  while (position < source.size) {
    const chunk = await source.read(position, Math.min(source.size, position + CHUNK_BYTES));
    if (!chunk.length) break;
    let from = 0;
    for (let to = chunk.indexOf(NEWLINE); to >= 0; to = chunk.indexOf(NEWLINE, from)) {
      parts.push(chunk.subarray(from, to));
      const line = finish(position + to, true);
      if (line) yield line;
      from = to + 1;
    }
    position += chunk.length;
    if (position - start > maxBytes) parts = [];
    else parts.push(chunk.subarray(from));
  }
  const last = start < position ? finish(position, false) : undefined;
  if (last) yield last;
}
