import type { ColumnMetaData, DecodedArray, SchemaTree } from 'hyparquet';
import { assembleLists } from 'hyparquet/src/assemble.js';
import { parquetHeader, readPage } from 'hyparquet/src/column.js';
import { convert, DEFAULT_PARSERS } from 'hyparquet/src/convert.js';
import { getMaxDefinitionLevel, getMaxRepetitionLevel, getTreePath } from 'hyparquet/src/schema.js';
import { at, lastAtMost, memoised } from '../../support/lists';
import { byteSize } from '../../support/words';
import { type ColumnDecoder, compressors, MOST_VALUES_AT_ONCE, type Slice, slicesOf } from './parquet-page';
import { type ByteSource, MAX_RECORD_BYTES, viewOf } from './source';

/** A header holds at most two values of statistics, which writers leave out long before this. */
const LONGEST_HEADER = 65_536;

/** The data pages that have been met: where each is in the file, and how many rows began before it. */
const pagesOf = memoised((_: ColumnMetaData) => ({ offsets: [] as number[], rows: [] as number[] }));

/**
 * Goes through one column of one row group, a page at a time. hyparquet's own readers decode a whole group of a list
 * column, and pandas puts a million rows in a group.
 */
export class ColumnCursor {
  /** The row of the group that is first in `rows`. */
  private first = 0;
  private rows: unknown[] = [];
  private offset: number;
  /** What is left of the current page. */
  private slices?: ReturnType<typeof slicesOf>;
  private dictionary?: DecodedArray;
  private readonly end: number;
  private readonly decoder: ColumnDecoder;
  private readonly isList: boolean;

  constructor(
    private readonly source: ByteSource,
    schema: SchemaTree,
    private readonly column: ColumnMetaData,
  ) {
    const { path_in_schema: pathInSchema, type, codec } = column;
    const schemaPath = getTreePath(schema, pathInSchema);
    const { element } = at(schemaPath, schemaPath.length - 1);
    const parsers = DEFAULT_PARSERS;
    this.decoder = { pathInSchema, type, codec, element, schemaPath, parsers, compressors, utf8: false };
    this.isList = getMaxRepetitionLevel(schemaPath) > 0;
    this.offset = Number(column.dictionary_page_offset || column.data_page_offset);
    this.end = this.offset + Number(column.total_compressed_size);
  }

  get path(): string {
    return this.column.path_in_schema.join('.');
  }

  /** Moves on to `row`, and says how many whole rows from there are decoded: at least one. */
  async advanceTo(row: number): Promise<number> {
    for (;;) {
      // A slice may end in the middle of a list.
      const hasMore = this.slices !== undefined || this.offset < this.end;
      const whole = this.rows.length - Number(this.isList && hasMore);
      const passed = Math.max(0, Math.min(whole, row - this.first));
      this.rows.splice(0, passed);
      this.first += passed;
      if (whole > passed) return whole - passed;
      if (!hasMore) throw new Error(`the column ${this.path} has too few rows`);
      const slice = this.slices?.next().value;
      if (!slice || slice.isLast) this.slices = undefined;
      if (slice) this.append(slice);
      else await this.readPage(row);
    }
  }

  /** Gives up the next rows, which the caller may change. */
  take(count: number): unknown[] {
    this.first += count;
    return this.rows.splice(0, count);
  }

  private async readPage(wantedRow: number): Promise<void> {
    const { source, decoder, offset } = this;
    const head = { view: viewOf(await source.read(offset, Math.min(this.end, offset + LONGEST_HEADER))), offset: 0 };
    const header = parquetHeader(head);
    const { data_page_header: v1, data_page_header_v2: v2, uncompressed_page_size: size } = header;
    const values = (v1 ?? v2 ?? header.dictionary_page_header)?.num_values ?? 0;
    const start = offset + head.offset;
    this.offset = start + header.compressed_page_size;
    if (!(this.offset >= start && this.offset <= this.end)) throw new Error(`a page of ${this.path} has a wrong size`);
    if (size > MAX_RECORD_BYTES || (header.dictionary_page_header && values > MOST_VALUES_AT_ONCE))
      throw new Error(`a page of ${this.path} is too large to decode: ${byteSize(size)}, with ${values} values`);
    if ((v1 || v2) && this.skipsAhead(offset, wantedRow)) return;

    // Copied, because hyparquet expects `slice` to copy and a Node Buffer's does not.
    const bytes = new Uint8Array(await source.read(start, this.offset));
    if (header.dictionary_page_header) {
      const { data } = readPage({ view: viewOf(bytes), offset: 0 }, header, decoder, undefined, undefined, 0);
      this.dictionary = data && convert(data, decoder);
    } else if (values) this.slices = slicesOf(bytes, header, decoder, this.dictionary);
  }

  /** Notes the data page at `offset`, and goes to a later one if that is known to come before the row. */
  private skipsAhead(offset: number, wantedRow: number): boolean {
    const { offsets, rows } = pagesOf(this.column);
    if (offset > (offsets.at(-1) ?? -1)) {
      offsets.push(offset);
      rows.push(this.first + this.rows.length);
    }
    const page = lastAtMost(rows, wantedRow);
    if (at(offsets, page) <= offset || (this.rows.length && this.first >= wantedRow)) return false;
    this.offset = at(offsets, page);
    this.first = at(rows, page);
    this.rows = [];
    return true;
  }

  private append({ defined, repeated, values }: Slice): void {
    const { schemaPath } = this.decoder;
    if (!this.isList) {
      this.rows = Array.from<unknown>(assembleLists([], defined, repeated, values, schemaPath));
      return;
    }
    // After a skip, the page may open with the end of a row that is not wanted.
    const from = this.rows.length ? 0 : repeated.indexOf(0);
    if (from < 0) return;
    const level = getMaxDefinitionLevel(schemaPath);
    const unwanted = defined.slice(0, from).filter((each) => each === level).length;
    defined.splice(0, from);
    repeated.splice(0, from);
    assembleLists(this.rows, defined, repeated, unwanted ? values.slice(unwanted) : values, schemaPath);
  }
}
