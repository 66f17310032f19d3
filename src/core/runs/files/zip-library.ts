import { configure, type FileEntry, Reader, registerCodec, ZipReader } from '@zip.js/zip.js/lib/zip-core-custom.js';
import { Decompress } from 'fzstd';
import type { ByteSource } from './source';

class ZstdStream extends TransformStream<Uint8Array, Uint8Array> {
  constructor() {
    let decoder: Decompress;
    super({
      start(controller) {
        decoder = new Decompress((bytes) => controller.enqueue(bytes));
      },
      transform: (chunk) => decoder.push(chunk),
      flush: () => decoder.push(new Uint8Array(), true),
    });
  }
}

configure({ useWebWorkers: false });
registerCodec({ compressionMethod: 93, format: 'zstd', DecompressionStream: ZstdStream });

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
  const entries = await new ZipReader(new SourceReader(source), { checkCrc32: true }).getEntries();
  return entries.filter((entry) => !entry.directory);
}
