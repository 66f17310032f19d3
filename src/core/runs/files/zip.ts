import type { FileEntry } from '@zip.js/zip.js';
import { IMPORTERS } from '../../formats/importers';
import { concatBytes } from '../../support/bytes';
import { at } from '../../support/lists';
import { errorText } from '../../support/words';
import type { Container, Input, StoredRecord } from './container';
import { toJsonLines } from './documents';
import { MAX_RECORD_BYTES, overLimit, ReadError, startsWith } from './source';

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

/** An entry's JSON, on one line. */
async function readEntry(entry: FileEntry): Promise<Uint8Array> {
  if (entry.uncompressedSize > MAX_RECORD_BYTES) throw new Error(overLimit(entry.uncompressedSize));
  const parts: Uint8Array[] = [];
  for await (const part of toJsonLines([new Uint8Array(await entry.arrayBuffer())], { preamble: 0 })) parts.push(part);
  return concatBytes(parts).subarray(0, -1);
}

/** A zip with a JSON record in each entry. A record is located by its entry's number. */
export const zipContainer: Container = {
  async open(input) {
    const all = await listZip(input);
    if (!all) return undefined;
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
