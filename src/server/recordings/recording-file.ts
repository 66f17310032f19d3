import { randomBytes } from 'node:crypto';
import { type FileHandle, mkdir, open, readdir, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { ByteRange, ByteSource } from '../../core/runs/files/source';

const COPIED_AT_ONCE = 4 * 2 ** 20;

const WRITTEN_AT_ONCE = 2 * 2 ** 20;
const encoder = new TextEncoder();

const statOrNothing = (path: string) => stat(path).catch(() => undefined);

async function createFile(path: string): Promise<FileHandle> {
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  return open(path, 'ax+', 0o600);
}

/** The file being appended to. It is read through its own handle, so it can be renamed meanwhile. */
export class RecordingFile implements ByteSource {
  size = 0;
  lines = 0;
  /** A failed write may have left part of a line, which has to go before the next. */
  private torn = false;
  private readonly buffer = new Uint8Array(WRITTEN_AT_ONCE);

  private constructor(
    public name: string,
    private handle: FileHandle,
  ) {}

  static newName(): string {
    return `${new Date().toISOString().slice(0, 19).replace('T', '_').replaceAll(':', '-')}-${randomBytes(2).toString('hex')}`;
  }

  static async create(folder: string, name: string): Promise<RecordingFile> {
    const path = join(folder, `${name}.jsonl`);
    return new RecordingFile(path, await createFile(path));
  }

  /** Adds a line to another launch's recording, which may end in half a line. */
  static async appendTo(path: string, json: string): Promise<void> {
    const handle = await open(path, 'a+');
    try {
      const { buffer } = await handle.read(Buffer.alloc(1), 0, 1, (await handle.stat()).size - 1);
      await handle.appendFile(`${buffer.toString() === '\n' ? '' : '\n'}${json}\n`);
    } finally {
      await handle.close();
    }
  }

  /**
   * Makes sure that the next line goes to a file of the folder, whatever others have done to this one. The handle
   * outlives the name, so a removed file is written again whole. Lines that were cut from it cannot be brought back.
   */
  async recover(): Promise<'restored' | 'cut' | undefined> {
    const [own, named] = await Promise.all([this.handle.stat(), statOrNothing(this.name)]);
    if (own.size < this.size) return 'cut';
    // Another instance may have added labels.
    if (!this.torn) this.size = own.size;
    if (named?.ino === own.ino) return undefined;
    const folder = dirname(this.name);
    const files = (await readdir(folder).catch(() => [])).filter((file) => file.endsWith('.jsonl'));
    for (const path of files.map((file) => join(folder, file))) {
      if ((await statOrNothing(path))?.ino !== own.ino) continue;
      this.name = path;
      return undefined;
    }
    await this.copyTo(named ? join(folder, `${RecordingFile.newName()}.jsonl`) : this.name);
    return 'restored';
  }

  private async copyTo(path: string): Promise<void> {
    const copy = await createFile(path);
    try {
      for (let start = 0; start < this.size; start += COPIED_AT_ONCE)
        await copy.appendFile(await this.read(start, Math.min(this.size, start + COPIED_AT_ONCE)));
    } catch (error) {
      await Promise.all([copy.close(), rm(path)]);
      throw error;
    }
    const removed = this.handle;
    this.handle = copy;
    this.name = path;
    await removed.close();
  }

  /**
   * Appends all of the lines or none. Each is given in pieces, which are asked for as they are written.
   * Once this resolves, the lines are with the operating system and survive the end of this process.
   */
  async append(lines: Iterable<string>[]): Promise<{ range: ByteRange; line: number }[]> {
    if (this.torn) await this.handle.truncate(this.size);
    this.torn = true;
    const ranges = await this.write(lines).catch(async (error: unknown) => {
      await this.handle.truncate(this.size).catch(() => undefined);
      throw error;
    });
    this.torn = false;
    return ranges.map((range) => {
      this.size = range[1] + 1;
      return { range, line: ++this.lines };
    });
  }

  private async write(lines: Iterable<string>[]): Promise<ByteRange[]> {
    const { buffer } = this;
    const ranges: ByteRange[] = [];
    let flushed = this.size;
    let used = 0;
    const flush = async () => {
      for (let done = 0; done < used; ) done += (await this.handle.write(buffer, done, used - done)).bytesWritten;
      flushed += used;
      used = 0;
    };
    const add = async (text: string): Promise<void> => {
      const { read, written } = encoder.encodeInto(text, buffer.subarray(used));
      used += written;
      if (read < text.length) await flush().then(() => add(text.slice(read)));
    };
    for (const pieces of lines) {
      // So that only a very long line takes two writes, between which another instance could append.
      if (used > buffer.length / 2) await flush();
      const start = flushed + used;
      for (const piece of pieces) await add(piece);
      ranges.push([start, flushed + used]);
      await add('\n');
    }
    await flush();
    return ranges;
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
