import { concatBytes } from '../../support/bytes';
import { byteSize } from '../../support/words';

/** Random access to a file, wherever it lives. */
export interface ByteSource {
  name: string;
  size: number;
  /** Epoch milliseconds, where the file can change. */
  modified?: number;
  /** A store's own mark of the content, such as an ETag. Its times are too coarse to tell an edit by, or absent. */
  version?: string;
  /** A source may fill `into` and return part of it, which spares a long scan an allocation for every read. */
  read(start: number, end: number, into?: Uint8Array): Promise<Uint8Array>;
}

export const versionOf = (source: ByteSource | undefined) => source?.version ?? source?.modified;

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

/** Reading past this much that is not wanted costs about as much as another read. */
const LONGEST_GAP = 64 * 1024;
const LONGEST_BLOCK = 16 * 2 ** 20;

/**
 * The lines at `ranges`, as if they stood together. From a `contiguous` source, lines near each other take one read,
 * and a single line may be put in `into`.
 */
export async function readRanges(
  source: Pick<ByteSource, 'read'> & { contiguous?: boolean },
  ranges: readonly ByteRange[],
  into?: Uint8Array,
): Promise<Uint8Array> {
  const [only] = ranges.length === 1 && source.contiguous ? ranges : [];
  if (only && into && only[1] - only[0] <= into.length) return source.read(...only, into);
  const blocks: { start: number; end: number; lines: ByteRange[] }[] = [];
  for (const [start, end] of ranges) {
    const last = source.contiguous ? blocks.at(-1) : undefined;
    if (last && start > last.end && start - last.end <= LONGEST_GAP && end - last.start <= LONGEST_BLOCK) {
      last.end = end;
      last.lines.push([start, end]);
    } else blocks.push({ start, end, lines: [[start, end]] });
  }
  const parts: Uint8Array[] = [];
  for (const { start, end, lines } of blocks) {
    const block = await source.read(start, end);
    const wanted = lines.map(([from, to]) => block.subarray(from - start, to - start));
    parts.push(lines.length > 1 ? joinLines(wanted) : block);
  }
  return joinLines(parts);
}

export const joinLines = (lines: Uint8Array[]) =>
  concatBytes(lines.flatMap((line) => [Uint8Array.of(NEWLINE), line]).slice(1));

export const overLimit = (size: number) => `the record is ${byteSize(size)}, over the limit of 256 MiB`;

export const viewOf = (bytes: Uint8Array) => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);

export const startsWith = (bytes: Uint8Array, ...signature: number[]) =>
  signature.every((byte, offset) => bytes[offset] === byte);
