import { fromUtf8, toUtf8 } from '../support/bytes';
import { type ByteRange, viewOf } from './files/source';
import type { FileState, IndexStore, RelatedRecord } from './index-store';
import { columnType } from './table';

interface Header {
  files: FileState[];
  related: [string, RelatedRecord[]][];
  lineRanges: [number, ByteRange[]][];
  models: string[];
  checkedWith?: string;
  ids: string[];
  words: string[];
  metrics: string[];
  /** Each with its length, in the order in which they follow. */
  columns: [name: string, length: number][];
}

/** The header's length, the header as JSON, and then the columns as they are in memory. It is a copy, so the scan can go on. */
export function writeIndex({ table, files, related, lineRanges, models, checkedWith }: IndexStore): Uint8Array[] {
  const columns = [...table.columns].map(([name, column]) => [name, column.slice(0, table.length)] as const);
  const { ids, words, metrics } = table;
  const header: Header = {
    files,
    related: [...related],
    lineRanges: [...lineRanges],
    models: [...models],
    checkedWith,
    ids,
    words,
    metrics,
    columns: columns.map(([name, { length }]) => [name, length]),
  };
  const json = toUtf8(JSON.stringify(header));
  const length = new Uint8Array(4);
  viewOf(length).setUint32(0, json.length, true);
  return [length, json, ...columns.map(([, column]) => new Uint8Array(column.buffer))];
}

/** Fills an empty store. The bytes are our own, and the platform has checked that they are whole. */
export function readIndex(store: IndexStore, bytes: Uint8Array): void {
  let position = 4 + viewOf(bytes).getUint32(0, true);
  const { files, related, lineRanges, models, checkedWith, ids, words, metrics, columns }: Header = JSON.parse(
    fromUtf8(bytes.subarray(4, position)),
  );
  const { table } = store;
  for (const [name, length] of columns) {
    const column = new (columnType(name))(length);
    new Uint8Array(column.buffer).set(bytes.subarray(position, position + column.byteLength));
    position += column.byteLength;
    table.columns.set(name, column);
  }
  table.restore({ ids, words, metrics });
  Object.assign(store, {
    files,
    related: new Map(related),
    lineRanges: new Map(lineRanges),
    models: new Set(models),
    checkedWith,
  });
}
