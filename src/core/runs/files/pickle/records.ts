import { IMPORTERS } from '../../../formats/importers';
import { toUtf8 } from '../../../support/bytes';
import { sum } from '../../../support/lists';
import { ellipsis, errorText } from '../../../support/words';
import type { RecordReader, StoredRecord } from '../container';
import { ReadError } from '../source';
import { isKind, itemsOf, type Pickled, parsePickle } from './parse';
import { JsonWriter, type Storages } from './to-json';

export interface PickleFile {
  /** Of the pickle, and of it together with its storages. */
  size: number;
  totalSize: number;
  read(): Promise<Uint8Array>;
  storages: Storages;
}

/** The rollouts of a group share their prompt, so the JSON of an honest file can be many times its size. */
const allowanceFor = ({ totalSize }: PickleFile) => 2 ** 24 + 128 * totalSize;
const MAX_KEPT_BYTES = 256 * 2 ** 20;
const MAX_KEYS = 1000;
const LEGACY_MAGIC = 0x1950a86a20f9469cfc6cn;

function entriesOf(value: Pickled | undefined): Map<string, Pickled> {
  const pairs = isKind(value, 'dict') || isKind(value, 'call') ? (value.pairs ?? []) : [];
  const entries = new Map<string, Pickled>();
  for (let position = 0; position < Math.min(pairs.length, 2 * MAX_KEYS); position += 2) {
    const key = pairs[position];
    if (typeof key === 'string') entries.set(key, pairs[position + 1] ?? null);
  }
  return entries;
}

const dictOf = (entries: [string, Pickled][]): Pickled => ({ kind: 'dict', pairs: entries.flat() });

interface Rows {
  length: number;
  at(position: number): Pickled;
}

/** A list's items, or the rows of a dict of lists. Only lists as long as the one under `lengthOf` are columns. */
function rowsOf(table: Pickled | undefined, lengthOf = ''): Rows | undefined {
  if (isKind(table, 'list')) {
    const items = itemsOf(table);
    return { length: items.length, at: (position) => items[position] ?? null };
  }
  const entries = entriesOf(table);
  if (!isKind(entries.get(lengthOf), 'list')) return undefined;
  const lists = new Map([...new Set(entries.values())].map((value) => [value, itemsOf(value)]));
  const all = Array.from(entries, ([key, value]) => [key, lists.get(value) ?? []] as const);
  const { length } = itemsOf(entries.get(lengthOf));
  const columns = all.filter(([, items]) => items.length === length);
  return { length, at: (position) => dictOf(columns.map(([key, items]) => [key, items[position] ?? null])) };
}

function recordsOf(root: Pickled): Rows {
  if (root === LEGACY_MAGIC)
    throw new Error('this is the format that torch.save wrote before PyTorch 1.6; load it and save it again');
  const entries = entriesOf(root);
  for (const { tables, lengthOf, shared, rowKey } of IMPORTERS.flatMap(({ pickle }) => pickle ?? [])) {
    const rows = tables.map((key) => rowsOf(entries.get(key), lengthOf)).find(Boolean);
    const header = [...entries].filter(([key]) => shared.includes(key));
    if (rows) return { length: rows.length, at: (position) => dictOf([...header, [rowKey, rows.at(position)]]) };
  }
  const rows = rowsOf(root);
  if (rows) return rows;
  const found = entries.size ? `: found keys ${ellipsis([...entries.keys()].join(', '), 80)}` : '';
  throw new Error(`this pickle holds no list of rollouts${found}`);
}

/** A run keeps a reader for every file, so parsed pickles are kept here instead, the last used last. */
const kept = new Map<PickleFile, Promise<Rows>>();

function load(file: PickleFile): Promise<Rows> {
  const rows = kept.get(file) ?? file.read().then((bytes) => recordsOf(parsePickle(bytes)));
  rows.catch(() => kept.delete(file));
  kept.delete(file);
  kept.set(file, rows);
  // Two always stay, since a rollout is read together with the trainer's values for it.
  for (const oldest of kept.keys()) {
    if (kept.size <= 2 || sum([...kept.keys()], ({ size }) => size + 2 ** 20) <= MAX_KEPT_BYTES) break;
    kept.delete(oldest);
  }
  return rows;
}

/** A record is located by its number. */
export function pickleReader(file: PickleFile): RecordReader {
  const newWriter = () => new JsonWriter(file.storages, allowanceFor(file));
  return {
    countsRecords: true,
    read: async (start) => toUtf8(await newWriter().write((await load(file)).at(start))),
    async *records() {
      const rows = await load(file);
      if (!rows.length) throw new Error('this dump holds no samples');
      const writer = newWriter();
      for (let start = 0; start < rows.length; start++) {
        const record: StoredRecord = { start, end: start + 1, terminated: true };
        try {
          record.bytes = toUtf8(await writer.write(rows.at(start)));
        } catch (error) {
          if (error instanceof ReadError) throw error;
          if (writer.isSpent)
            throw new Error(`record ${start + 1}: ${errorText(error)}, so the rest of this file is not read`);
          record.fault = errorText(error);
        }
        yield [record];
      }
    },
  };
}
