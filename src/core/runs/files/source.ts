import { concatBytes } from '../../support/bytes';
import { byteSize } from '../../support/words';

/** Random access to a file, wherever it lives. */
export interface ByteSource {
  name: string;
  size: number;
  /** Epoch milliseconds, where the file can change. */
  modified?: number;
  /** A source may fill `into` and return part of it, which spares a long scan an allocation for every read. */
  read(start: number, end: number, into?: Uint8Array): Promise<Uint8Array>;
}

/** The file could not be read this time. That says nothing of its content, so it is tried again and never cached. */
export class ReadError extends Error {}

export type ByteRange = [start: number, end: number];
export type Chunks = AsyncIterable<Uint8Array>;

export const MAX_RECORD_BYTES = 256 * 2 ** 20;
export const NEWLINE = 0x0a;

export async function* chunksOf(
  source: ByteSource,
  start = 0,
  end = source.size,
  size = 2 ** 20,
): AsyncGenerator<Uint8Array> {
  for (let position = start; position < end; ) {
    const chunk = await source.read(position, Math.min(end, position + size));
    if (!chunk.length) return;
    position += chunk.length;
    yield chunk;
  }
}

/** The lines at `ranges`, as if they stood together. */
export async function readRanges(source: Pick<ByteSource, 'read'>, ranges: readonly ByteRange[]): Promise<Uint8Array> {
  const parts: Uint8Array[] = [];
  for (const range of [...ranges]) parts.push(await source.read(...range));
  return joinLines(parts);
}

export const joinLines = (lines: Uint8Array[]) =>
  concatBytes(lines.flatMap((line) => [Uint8Array.of(NEWLINE), line]).slice(1));

export const overLimit = (size: number) => `the record is ${byteSize(size)}, over the limit of 256 MiB`;

export const viewOf = (bytes: Uint8Array) => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

export const startsWith = (bytes: Uint8Array, ...signature: number[]) =>
  signature.every((byte, offset) => bytes[offset] === byte);
