import {
  type ColumnMetaData,
  type FileMetaData,
  parquetMetadataAsync,
  parquetSchema,
  type SchemaTree,
} from 'hyparquet';
import { assembleNested } from 'hyparquet/src/assemble.js';
import { DEFAULT_PARSERS } from 'hyparquet/src/convert.js';
import type { Importer } from '../../formats/importer';
import { IMPORTERS } from '../../formats/importers';
import { toUtf8 } from '../../support/bytes';
import { at, lastAtMost } from '../../support/lists';
import { errorText, integer } from '../../support/words';
import type { RecordReader, StoredRecord } from './container';
import { ColumnCursor } from './parquet-column';
import { CODECS } from './parquet-page';
import { type ByteSource, MAX_RECORD_BYTES, overLimit, ReadError } from './source';

const MOST_ROWS_AT_ONCE = 8192;
const BATCH_BYTES = 2 ** 18;

interface Table {
  source: ByteSource;
  schema: SchemaTree;
  names: string[];
  /** By row group, its columns. */
  groups: ColumnMetaData[][];
  /** The first row of each group, and last the number of rows. */
  starts: number[];
  spread?: Importer['spreadOverRows'];
}

/** Decoded rows from `start` up to `end`, by column. */
interface Block {
  start: number;
  end: number;
  columns: ArrayLike<unknown>[];
}

/** Numbers are spelled as Python spells them, so that NaN stays apart from null and a 64-bit integer keeps its digits. */
function toJson(value: unknown): string {
  if (value === undefined || value === null) return 'null';
  if (typeof value === 'string' || value instanceof Date) return JSON.stringify(value);
  if (typeof value !== 'object') return String(value);
  if (value instanceof Uint8Array) return `[${value.join()}]`;
  if (Array.isArray(value))
    return value.every(Number.isFinite) ? JSON.stringify(value) : `[${value.map(toJson).join()}]`;
  // Every struct of a column has the keys of all, so a null is most often a key that this one never had.
  return objectJson(Object.entries(value).filter(([, item]) => item !== undefined && item !== null));
}

const objectJson = (entries: [string, unknown][]) =>
  `{${entries.map(([key, item]) => `${JSON.stringify(key)}:${toJson(item)}`).join()}}`;

/** Reads a table's records. Reading them in order decodes each page once. */
class RowCursor {
  private group = -1;
  private cursors: ColumnCursor[] = [];
  private block: Block = { start: 0, end: 0, columns: [] };

  constructor(readonly table: Table) {}

  /** The record that begins at row `start`. It takes no row from `limit` on. */
  async recordAt(start: number, limit: number): Promise<{ end: number; bytes: Uint8Array }> {
    const { names, spread } = this.table;
    const { start: first, columns } = await this.blockAt(start);
    const cells = columns.map((column) => column[start - first]);
    let end = start + 1;
    if (spread) {
      const key = names.indexOf(spread.key);
      const lists = names.map((name) => (spread.shared.includes(name) ? undefined : ([] as unknown[])));
      for (end = start; end < limit; end++) {
        const block = end < this.block.end ? this.block : await this.blockAt(end);
        const row = end - block.start;
        if (!Object.is(block.columns[key]?.[row], cells[key])) break;
        for (let column = 0; column < lists.length; column++) lists[column]?.push(block.columns[column]?.[row]);
      }
      for (const [column, list] of lists.entries()) if (list) cells[column] = list;
    }
    return { end, bytes: toUtf8(objectJson(names.map((name, column) => [name, cells[column]]))) };
  }

  private async blockAt(row: number): Promise<Block> {
    if (row >= this.block.start && row < this.block.end) return this.block;
    const { source, schema, groups, starts } = this.table;
    const group = lastAtMost(starts, row);
    try {
      if (group !== this.group || row < this.block.start)
        this.cursors = at(groups, group).map((column) => new ColumnCursor(source, schema, column));
      this.group = -1;
      let count = Math.min(MOST_ROWS_AT_ONCE, at(starts, group + 1) - row);
      for (const cursor of this.cursors) count = Math.min(count, await cursor.advanceTo(row - at(starts, group)));
      const leaves = new Map(this.cursors.map((cursor) => [cursor.path, cursor.take(count)]));
      const columns = schema.children.map((column) => {
        assembleNested(leaves, column, DEFAULT_PARSERS);
        return leaves.get(column.element.name) ?? [];
      });
      this.block = { start: row, end: row + count, columns };
      this.group = group;
      return this.block;
    } catch (error) {
      throw error instanceof ReadError ? error : new GroupFault(errorText(error), at(starts, group + 1));
    }
  }
}

/** The rest of a row group, up to row `end`, cannot be decoded. */
class GroupFault extends Error {
  constructor(
    message: string,
    readonly end: number,
  ) {
    super(message);
  }
}

async function* recordsOf(table: Table): AsyncGenerator<StoredRecord[]> {
  const rows = table.starts.at(-1) ?? 0;
  const cursor = new RowCursor(table);
  let batch: StoredRecord[] = [];
  let size = 0;
  for (let start = 0; start < rows; ) {
    const found: Omit<StoredRecord, 'start' | 'terminated'> = await cursor.recordAt(start, rows).then(
      ({ end, bytes }) => (bytes.length > MAX_RECORD_BYTES ? { end, fault: overLimit(bytes.length) } : { end, bytes }),
      (error: unknown) => {
        if (!(error instanceof GroupFault)) throw error;
        const lost = `rows ${integer(start + 1)} to ${integer(error.end)}`;
        return { end: error.end, fault: `${lost} are corrupt or cannot be decoded (${error.message})` };
      },
    );
    batch.push({ start, terminated: true, ...found });
    size += found.bytes?.length ?? 0;
    start = found.end;
    if (size < BATCH_BYTES && start < rows) continue;
    yield batch;
    batch = [];
    size = 0;
  }
}

async function readFooter(source: ByteSource): Promise<FileMetaData> {
  const slice = async (start: number, end = source.size) => new Uint8Array(await source.read(start, end)).buffer;
  return parquetMetadataAsync({ byteLength: source.size, slice }).catch((error: unknown) => {
    if (error instanceof ReadError) throw error;
    throw new Error(
      `this Parquet file has no footer that can be read (${errorText(error)}); it may be cut off or still being written`,
    );
  });
}

async function readTable(source: ByteSource): Promise<Table> {
  const footer = await readFooter(source);
  const filled = footer.row_groups.filter((group) => group.num_rows > 0);
  if (!filled.length) throw new Error('this Parquet file has no rows');
  const groups = filled.map(({ columns }) => columns.flatMap((column) => column.meta_data ?? []));
  const unknown = groups.flat().find(({ codec }) => !CODECS.includes(codec));
  if (unknown)
    throw new Error(`this Parquet file is compressed with ${unknown.codec}; write it with snappy, zstd or gzip`);
  const starts = [0];
  for (const group of filled) starts.push((starts.at(-1) ?? 0) + Number(group.num_rows));
  const schema = parquetSchema(footer);
  const names = schema.children.map(({ element }) => element.name);
  const spread = IMPORTERS.flatMap(({ spreadOverRows }) => spreadOverRows ?? []).find(({ columns }) =>
    columns.every((name) => names.includes(name)),
  );
  return { source, schema, names, groups, starts, spread };
}

/** A run can have thousands of files, so only the last few that were read keep their decoded pages. */
const CURSORS_KEPT = 2;
let recent: RowCursor[] = [];

/** A record is located by its rows' numbers. */
export async function openParquet(source: ByteSource): Promise<RecordReader> {
  const table = await readTable(source);
  let reading: Promise<unknown> = Promise.resolve();
  const read = async (start: number, end: number) => {
    const cursor = recent.find((each) => each.table === table) ?? new RowCursor(table);
    recent = [...recent.filter((each) => each !== cursor), cursor].slice(-CURSORS_KEPT);
    return (await cursor.recordAt(start, end)).bytes;
  };
  return {
    countsRecords: true,
    records: () => recordsOf(table),
    read(start, end) {
      const result = reading.then(() => read(start, end));
      reading = result.catch(() => undefined);
      return result;
    },
  };
}
