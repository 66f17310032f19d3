import { toByteString } from '../support/bytes';
import { at } from '../support/lists';
import type { RecordReader } from './files/container';
import { type ByteRange, ReadError, readRanges } from './files/source';
import { type IndexStore, stampOf } from './index-store';

const END_BYTES = 256;

export async function endsOf(reader: RecordReader, end: number): Promise<string> {
  const ranges: ByteRange[] = [
    [0, Math.min(end, END_BYTES)],
    [Math.max(0, end - END_BYTES), end],
  ];
  return toByteString(await readRanges(reader, ranges));
}

/** Whether a changed file seems only to have grown, judged by the two ends of what was read. */
export async function canResume(store: IndexStore, file: number): Promise<boolean> {
  const { name, stamp, scannedTo, ends } = at(store.files, file);
  const source = store.sourceOf(file);
  const isRewritten = name === source.name && stamp?.size === source.size;
  if (!ends || isRewritten || (stamp && stamp.neighbours !== stampOf(source).neighbours)) return false;
  const reader = await store.readerOf(file).catch((error: unknown) => {
    if (error instanceof ReadError) throw error;
  });
  return !!reader?.direct && reader.direct.size >= scannedTo && ends === (await endsOf(reader, scannedTo));
}

/** Whether the lines that have been scanned are still the same. It reads them all, and parses none. */
export async function isUnedited(store: IndexStore, file: number): Promise<boolean> {
  const { scannedTo, checksum } = at(store.files, file);
  let found = 0;
  for await (const records of (await store.readerOf(file)).records(0)) {
    for (const { end, bytes } of records) {
      if (bytes) found = store.platform.checksum?.(bytes, found) ?? Number.NaN;
      if (end + 1 >= scannedTo) return found === checksum;
    }
  }
  return false;
}
