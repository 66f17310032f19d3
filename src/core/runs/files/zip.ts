import type { FileEntry } from '@zip.js/zip.js';
import { IMPORTERS } from '../../formats/importers';
import { concatBytes } from '../../support/bytes';
import { at } from '../../support/lists';
import { errorText } from '../../support/words';
import type { Platform } from '../platform';
import type { Container, Input, StoredRecord } from './container';
import { inflate, unzstd } from './decompress';
import { toJsonLines } from './documents';
import {
  type ByteSource,
  type Chunks,
  chunksOf,
  MAX_RECORD_BYTES,
  overLimit,
  ReadError,
  startsWith,
  viewOf,
} from './source';

/** The files in a zip archive, or undefined if the input is not one. */
export async function listZip({ head, direct }: Input): Promise<FileEntry[] | undefined> {
  if (!startsWith(head, 0x50, 0x4b, 3, 4)) return undefined;
  if (!direct) throw new Error('this zip archive was compressed again; decompress it first');
  const { readEntries } = await import('./zip-library');
  return readEntries(direct).catch((error: unknown) => {
    if (error instanceof ReadError) throw error;
    throw new Error(
      `this zip archive has no directory that can be read (${errorText(error)}); it may be cut off or still being written`,
    );
  });
}

const METHODS: Record<number, (chunks: Chunks) => Chunks> = { 0: (chunks) => chunks, 8: inflate, 93: unzstd };

export async function startOfContent(source: ByteSource, { offset, filename }: FileEntry): Promise<number> {
  const header = viewOf(await source.read(offset, offset + 30));
  if (header.byteLength < 30) throw new Error(`${filename} lies beyond the end of the archive`);
  return offset + 30 + header.getUint16(26, true) + header.getUint16(28, true);
}

/** zip.js can do this too, but its streams cost 2 ms an entry, which makes a log of small samples three times as slow to open. */
export async function* contentOf(source: ByteSource, entry: FileEntry, { crc32 }: Platform): Chunks {
  const decompress = METHODS[entry.compressionMethod];
  if (!decompress) throw new Error(`zip method ${entry.compressionMethod} is not supported`);
  const start = await startOfContent(source, entry);
  let size = 0;
  let checksum = 0;
  for await (const chunk of decompress(chunksOf(source, start, start + entry.compressedSize))) {
    size += chunk.length;
    if (size > MAX_RECORD_BYTES) throw new Error(overLimit(Math.max(size, entry.uncompressedSize)));
    if (crc32 && chunk.length) checksum = crc32(chunk, checksum);
    yield chunk;
  }
  if (size !== entry.uncompressedSize || (crc32 && checksum !== entry.crc32))
    throw new Error('its size or checksum is wrong');
}

async function asOneLine(json: Chunks): Promise<Uint8Array> {
  const parts: Uint8Array[] = [];
  for await (const part of toJsonLines(json, { preamble: 0 })) parts.push(part);
  return concatBytes(parts).subarray(0, -1);
}

/** A zip with a JSON record in each entry. A record is located by its entry's number. */
export const zipContainer: Container = {
  async open(input, platform) {
    const all = await listZip(input);
    const { direct } = input;
    if (!all || !direct) return undefined;
    const readEntry = (entry: FileEntry) => asOneLine(contentOf(direct, entry, platform));
    // A name that was written twice gives its last entry.
    const byName = new Map(all.map((entry) => [entry.filename, entry]));
    const archives = IMPORTERS.flatMap(({ archive }) => archive ?? []);
    const names = archives.map((archive) => archive.entries([...byName.keys()])).find(Boolean);
    if (!names)
      throw new Error(`this zip archive is not ${archives.map(({ name }) => name).join(' or ')}; unpack it first`);
    const entries = names.flatMap((name) => byName.get(name) ?? []);
    return {
      countsRecords: true,
      read: (start) => readEntry(at(entries, start)),
      async *records() {
        for (const [start, entry] of entries.entries()) {
          const record: StoredRecord = { start, end: start + 1, terminated: true };
          try {
            record.bytes = await readEntry(entry);
          } catch (error) {
            if (error instanceof ReadError) throw error;
            record.fault = `${entry.filename} is corrupt or cannot be decompressed (${errorText(error)})`;
          }
          yield [record];
        }
      },
    };
  },
};
