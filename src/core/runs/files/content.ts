import { concatBytes } from '../../support/bytes';
import type { Platform, Spill } from '../platform';
import { type Decoded, decodeFile } from './decode-file';
import { type Line, linesOfChunks, linesOfSource } from './lines';
import type { ByteSource, Chunks } from './source';

/** A smaller file is quicker to decode again than to keep a copy of. */
const SMALLEST_SPILLED = 2 ** 20;

/** A file's decoded bytes, by offset. One that can only be decoded from its start is copied to the cache as it is scanned. */
export class Content {
  private spill?: Promise<Spill | undefined>;
  private cursor?: { chunks: AsyncIterator<Uint8Array>; position: number; chunk: Uint8Array };
  private reading: Promise<unknown> = Promise.resolve();

  private constructor(
    private readonly stored: ByteSource,
    readonly decoded: Decoded,
    private readonly platform: Platform,
  ) {}

  static async open(stored: ByteSource, request: ByteSource | undefined, platform: Platform): Promise<Content> {
    return new Content(stored, await decodeFile(stored, request, platform), platform);
  }

  /** Only a file with direct access can start anywhere but 0. */
  lines(from: number): AsyncIterable<Line[]> {
    const { direct, compressed, chunks } = this.decoded;
    return direct ? linesOfSource(direct, from, compressed) : linesOfChunks(this.copied(chunks()));
  }

  async read(start: number, end: number, into?: Uint8Array): Promise<Uint8Array> {
    if (this.decoded.direct) return this.decoded.direct.read(start, end, into);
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
        : { chunks: this.decoded.chunks()[Symbol.asyncIterator](), position: 0, chunk: new Uint8Array() };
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
