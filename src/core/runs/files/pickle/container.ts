import type { FileEntry } from '@zip.js/zip.js';
import { concatBytes, fromUtf8 } from '../../../support/bytes';
import { byteSize } from '../../../support/words';
import type { Platform } from '../../platform';
import type { Container } from '../container';
import { type ByteSource, type Chunks, MAX_RECORD_BYTES } from '../source';
import { contentOf, listZip, startOfContent } from '../zip';
import type { PickleFile } from './records';

/** A pickle has no index, so it is held whole. This is about the most that a browser gives one buffer. */
const MAX_PICKLE_BYTES = 2000 * 2 ** 20;

function checkSize(size: number, limit: number): void {
  if (size > limit)
    throw new Error(`it holds ${byteSize(size)} or more in one piece, over the limit of ${byteSize(limit)}`);
}

async function collect(chunks: Chunks, limit = MAX_RECORD_BYTES): Promise<Uint8Array> {
  const parts: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of chunks) {
    parts.push(Uint8Array.from(chunk));
    size += chunk.length;
    checkSize(size, limit);
  }
  return concatBytes(parts);
}

async function openArchive(
  source: ByteSource,
  entries: FileEntry[],
  pickle: FileEntry,
  platform: Platform,
): Promise<PickleFile> {
  const folder = pickle.filename.slice(0, -'data.pkl'.length);
  const byName = new Map(entries.map((entry) => [entry.filename, entry]));
  // torch.save never compresses, so a part of an entry can be read alone. A file that was zipped again is slower.
  const readEntry = async (entry: FileEntry, start = 0, end = entry.uncompressedSize) => {
    if (entry.compressionMethod)
      return (await collect(contentOf(source, entry, platform), entry.uncompressedSize)).subarray(start, end);
    const base = await startOfContent(source, entry);
    const within = (offset: number) => Math.min(source.size, base + Math.min(offset, entry.compressedSize));
    const bytes = start < end ? await source.read(within(start), within(end)) : new Uint8Array();
    // It can be told to write 0 in place of each checksum.
    const isChecked = entry.crc32 && bytes.length === entry.uncompressedSize;
    if (isChecked && platform.crc32 && platform.crc32(bytes, 0) !== entry.crc32)
      throw new Error(`${entry.filename} is corrupt: its checksum is wrong`);
    return bytes;
  };
  checkSize(pickle.uncompressedSize, MAX_PICKLE_BYTES);
  const byteOrder = byName.get(`${folder}byteorder`);
  return {
    size: pickle.uncompressedSize,
    totalSize: source.size,
    read: () => readEntry(pickle),
    storages: {
      isLittleEndian: !byteOrder || fromUtf8(await readEntry(byteOrder, 0, 3)) !== 'big',
      costOf(key) {
        const entry = byName.get(`${folder}data/${key}`);
        return entry?.compressionMethod ? entry.uncompressedSize : 0;
      },
      async read(key, start, end) {
        const entry = byName.get(`${folder}data/${key}`);
        return entry && readEntry(entry, start, end);
      },
    },
  };
}

const readerOf = async (file: PickleFile) => (await import('./records')).pickleReader(file);

/** The zip that `torch.save` writes: a pickle, and a file for each tensor's numbers. */
export const torchContainer: Container = {
  async open(input, platform) {
    const entries = await listZip(input);
    const pickle = entries?.find(({ filename }) => /^([^/]*\/)?data\.pkl$/.test(filename));
    return entries && pickle && input.direct && readerOf(await openArchive(input.direct, entries, pickle, platform));
  },
};

export const pickleContainer: Container = {
  async open(input) {
    const { head, direct, file } = input;
    const [opcode, protocol = 0] = head;
    if (opcode !== 0x80 || protocol < 2 || protocol > 5) return undefined;
    checkSize(file.size, MAX_PICKLE_BYTES);
    return readerOf({
      size: direct?.size ?? MAX_RECORD_BYTES,
      totalSize: file.size,
      read: () => (direct ? direct.read(0, direct.size) : collect(input.chunks())),
      storages: { isLittleEndian: true, costOf: () => 0, read: async () => undefined },
    });
  },
};
