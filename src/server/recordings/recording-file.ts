import { randomBytes } from 'node:crypto';
import { type FileHandle, mkdir, open } from 'node:fs/promises';
import { join } from 'node:path';
import type { ByteRange, ByteSource } from '../../core/runs/files/source';

/** The file being appended to. It is read through its own handle, so it can be renamed meanwhile. */
export class RecordingFile implements ByteSource {
  size = 0;
  lines = 0;
  /** A failed write may have left part of a line, which has to go before the next. */
  private torn = false;

  private constructor(
    public name: string,
    private readonly handle: FileHandle,
  ) {}

  static newName(): string {
    return `${new Date().toISOString().slice(0, 19).replace('T', '_').replaceAll(':', '-')}-${randomBytes(2).toString('hex')}`;
  }

  static async create(folder: string, name: string): Promise<RecordingFile> {
    await mkdir(folder, { recursive: true, mode: 0o700 });
    const path = join(folder, `${name}.jsonl`);
    return new RecordingFile(path, await open(path, 'ax+', 0o600));
  }

  /** Once this resolves, the line is with the operating system and survives the end of this process. */
  async append(json: string): Promise<ByteRange> {
    if (this.torn) await this.handle.truncate(this.size);
    const bytes = Buffer.from(`${json}\n`);
    this.torn = true;
    await this.handle.appendFile(bytes).catch(async (error: unknown) => {
      await this.handle.truncate(this.size).catch(() => undefined);
      throw error;
    });
    this.torn = false;
    this.lines++;
    this.size += bytes.length;
    return [this.size - bytes.length, this.size - 1];
  }

  async read(start: number, end: number): Promise<Uint8Array> {
    const buffer = Buffer.allocUnsafe(end - start);
    return buffer.subarray(0, (await this.handle.read(buffer, 0, buffer.length, start)).bytesRead);
  }

  async close(): Promise<void> {
    await this.handle.sync().catch(() => undefined);
    await this.handle.close();
  }
}
