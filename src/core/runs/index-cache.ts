import { fromUtf8, toUtf8 } from '../support/bytes';
import type { Catalogue, FileState, SideRecord } from './catalogue';
import { type ByteRange, viewOf } from './files/source';
import { columnType } from './table';

interface Header {
  files: FileState[];
  sides: [string, SideRecord[]][];
  scattered: [number, ByteRange[]][];
  models: string[];
  checkedWith?: string;
  ids: string[];
  words: string[];
  metrics: string[];
  /** Each with its length, in the order in which they follow. */
  columns: [name: string, length: number][];
}

/** The header's length, the header as JSON, and then the columns as they are in memory. It is a copy, so the scan can go on. */
export function writeCatalogue({ table, files, sides, scattered, models, checkedWith }: Catalogue): Uint8Array[] {
  const columns = [...table.columns].map(([name, column]) => [name, column.slice(0, table.length)] as const);
  const { ids, words, metrics } = table;
  const header: Header = {
    files,
    sides: [...sides],
    scattered: [...scattered],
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

/** Fills an empty catalogue. The bytes are our own, and the platform has checked that they are whole. */
export function readCatalogue(catalogue: Catalogue, bytes: Uint8Array): void {
  let position = 4 + viewOf(bytes).getUint32(0, true);
  const { files, sides, scattered, models, checkedWith, ids, words, metrics, columns }: Header = JSON.parse(
    fromUtf8(bytes.subarray(4, position)),
  );
  const { table } = catalogue;
  for (const [name, length] of columns) {
    const column = new (columnType(name))(length);
    new Uint8Array(column.buffer).set(bytes.subarray(position, position + column.byteLength));
    position += column.byteLength;
    table.columns.set(name, column);
  }
  table.restore({ ids, words, metrics });
  Object.assign(catalogue, {
    files,
    sides: new Map(sides),
    scattered: new Map(scattered),
    models: new Set(models),
    checkedWith,
  });
}
