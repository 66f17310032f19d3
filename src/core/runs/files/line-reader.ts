import { concatBytes } from '../../support/bytes';
import type { Platform, Spill } from '../platform';
import type { Input, RecordReader } from './container';
import { linesOfChunks, linesOfSource } from './lines';
import type { ByteSource, Chunks } from './source';

/** A smaller file is quicker to decode again than to keep a copy of. */
const SMALLEST_SPILLED = 2 ** 20;

/** Reads lines by their offsets. A file that can only be decoded from its start is copied to the cache as it is scanned. */
export class LineReader implements RecordReader {
  private spill?: Promise<Spill | undefined>;
  private cursor?: { chunks: AsyncIterator<Uint8Array>; position: number; chunk: Uint8Array };
  private reading: Promise<unknown> = Promise.resolve();

  readonly contiguous = true;
  readonly direct: Input['direct'];
  readonly compressed: boolean;
  private readonly stored: ByteSource;
  private readonly chunks: Input['chunks'];

  constructor(
    input: Input,
    private readonly platform: Platform,
    readonly countsRecords = false,
  ) {
    // The input itself is not kept, because a run of thousands of files would hold the head of each.
    this.direct = input.direct;
    this.compressed = input.compressed;
    this.stored = input.file;
    this.chunks = input.chunks;
  }

  records(from: number) {
    return this.direct ? linesOfSource(this.direct, from, this.compressed) : linesOfChunks(this.copied(this.chunks()));
  }

  async read(start: number, end: number, into?: Uint8Array): Promise<Uint8Array> {
    if (this.direct) return this.direct.read(start, end, into);
    this.spill ??= this.platform.spills?.open(this.stored);
    const copy = await (await this.spill)?.read(start, end).catch(() => undefined);
    if (copy?.length === end - start) return copy;
    const result = this.reading.then(() => this.decodeAgain(start, end));
    this.reading = result.catch(() => undefined);
    return result;
  }

  private async *copied(chunks: Chunks): AsyncGenerator<Uint8Array> {
    const creating = this.stored.size >= SMALLEST_SPILLED ? this.platform.spills?.create(this.stored) : undefined;
    this.spill = creating;
    const spill = await creating;
    try {
      for await (const chunk of chunks) {
        await spill?.append(chunk);
        yield chunk;
      }
    } finally {
      await spill?.finish();
    }
  }

  /** Goes on from the last read if it can, so that reading a file's records in order decodes it once. */
  private async decodeAgain(start: number, end: number): Promise<Uint8Array> {
    const cursor =
      this.cursor && this.cursor.position <= start
        ? this.cursor
        : { chunks: this.chunks()[Symbol.asyncIterator](), position: 0, chunk: new Uint8Array() };
    this.cursor = undefined;
    const parts: Uint8Array[] = [new Uint8Array()];
    for (;;) {
      const { position, chunk } = cursor;
      if (position + chunk.length > start) parts.push(chunk.subarray(Math.max(0, start - position), end - position));
      if (position + chunk.length >= end) break;
      const next = await cursor.chunks.next();
      if (next.done) break;
      cursor.position = position + chunk.length;
      cursor.chunk = next.value;
    }
    // A run can have thousands of small files, and each cursor holds a decoder.
    if (this.stored.size >= SMALLEST_SPILLED / 16) this.cursor = cursor;
    return concatBytes(parts);
  }
}
