import { type FileEntry, Reader, ZipReader } from '@zip.js/zip.js/lib/zip-core-custom.js';
import type { ByteSource } from './source';

class SourceReader extends Reader<ByteSource> {
  constructor(private readonly source: ByteSource) {
    super(source);
    this.size = source.size;
  }

  override async readUint8Array(start: number, length: number) {
    // Copied, because zip.js expects `slice` to copy and a Node Buffer's does not.
    return new Uint8Array(await this.source.read(start, Math.min(this.size, start + length)));
  }
}

/** This module is loaded only when a zip is met. */
export async function readEntries(source: ByteSource): Promise<FileEntry[]> {
  const entries = await new ZipReader(new SourceReader(source)).getEntries();
  return entries.filter((entry) => !entry.directory);
}
