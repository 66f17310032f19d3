import { gunzipSync } from 'fflate';
import { decompress } from 'fzstd';
import type { Compressors, DecodedArray } from 'hyparquet';
import type { parquetHeader } from 'hyparquet/src/column.js';
import { convert } from 'hyparquet/src/convert.js';
import { decompressPage, readDataPage } from 'hyparquet/src/datapage.js';
import { getMaxDefinitionLevel, getMaxRepetitionLevel } from 'hyparquet/src/schema.js';
import { readVarInt } from 'hyparquet/src/thrift.js';
import { at } from '../../support/lists';
import { viewOf } from './source';

export type ColumnDecoder = Parameters<typeof convert>[1];

export const compressors: Compressors = {
  GZIP: (page, size) => gunzipSync(page, { out: new Uint8Array(size) }),
  ZSTD: (page, size) => decompress(page, new Uint8Array(size)),
};
export const CODECS = ['UNCOMPRESSED', 'SNAPPY', ...Object.keys(compressors)];

/** A page of a mask can hold a hundred million values in a few kilobytes. */
const SLICE_VALUES = 16_384;
export const MOST_VALUES_AT_ONCE = 2 ** 25;

/** Parquet's definition and repetition levels, empty where a column has none, and the values that are not null. */
export interface Slice {
  defined: number[];
  repeated: number[];
  values: DecodedArray;
  isLast: boolean;
}

/**
 * Gives the next numbers of Parquet's mix of repeated and bit-packed runs. hyparquet's decoder expands them all at
 * once, and believes the length of a damaged run. `packed` is how many numbers come before the first header.
 */
function runsIn(bytes: Uint8Array, width: number, packed = 0): (count: number) => number[] {
  const reader = { view: viewOf(bytes), offset: 0 };
  let left = packed;
  let repeated = width ? undefined : 0;
  let bit = 0;
  const readBits = (length: number) => {
    let value = 0;
    for (let got = 0; got < length; ) {
      const taken = Math.min(8 - (bit & 7), length - got);
      value |= ((reader.view.getUint8(bit >>> 3) >> (bit & 7)) & ((1 << taken) - 1)) << got;
      got += taken;
      bit += taken;
    }
    return value;
  };
  return (count) => {
    const numbers = new Array<number>(count).fill(0);
    for (let filled = 0; width && filled < count; ) {
      if (!left) {
        reader.offset = bit >>> 3;
        const header = readVarInt(reader);
        bit = reader.offset * 8;
        left = (header >>> 1) * (header & 1 ? 8 : 1);
        repeated = header & 1 ? undefined : readBits((width + 7) & ~7);
      }
      const end = Math.min(count, filled + left);
      left -= end - filled;
      while (filled < end) numbers[filled++] = repeated ?? readBits(width);
    }
    return numbers;
  };
}

/** Decodes a data page of either version. In the second, the levels are not compressed and the header has their sizes. */
export function* slicesOf(
  stored: Uint8Array,
  header: ReturnType<typeof parquetHeader>,
  decoder: ColumnDecoder,
  dictionary: DecodedArray | undefined,
): Generator<Slice, undefined> {
  const { schemaPath, codec, type } = decoder;
  const { data_page_header: v1, data_page_header_v2: v2, uncompressed_page_size: size } = header;
  const { num_values: count = 0, encoding = 'PLAIN' } = v1 ?? v2 ?? {};
  let rest = v2 ? stored : decompressPage(stored, size, codec, compressors);
  const take = (length: number = viewOf(take(4)).getUint32(0, true)): Uint8Array => {
    const taken = rest.subarray(0, length);
    rest = rest.subarray(length);
    return taken;
  };
  const levels = (most: number, length: number | undefined) => {
    const bytes = take(length ?? (most ? undefined : 0));
    return () => (most ? runsIn(bytes, 32 - Math.clz32(most)) : () => []);
  };
  const present = getMaxDefinitionLevel(schemaPath);
  const nextRepeated = levels(getMaxRepetitionLevel(schemaPath), v2?.repetition_levels_byte_length)();
  const readDefined = levels(present, v2?.definition_levels_byte_length);
  const countNulls = (defined: number[]) => defined.reduce((nulls, level) => nulls + Number(level !== present), 0);

  function readValues(): (count: number) => DecodedArray {
    if (v2 && v2.is_compressed !== false)
      rest = decompressPage(rest, size - (stored.length - rest.length), codec, compressors);
    if (type === 'BOOLEAN') {
      const next = encoding === 'RLE' ? runsIn(take(), 1) : runsIn(rest, 1, count);
      return (wanted) => next(wanted).map(Boolean);
    }
    if (encoding.endsWith('_DICTIONARY')) {
      const next = runsIn(rest.subarray(1), rest[0] ?? 0);
      return (wanted) => next(wanted).map((entry) => at<unknown>(dictionary ?? [], entry));
    }
    let filled = count;
    for (let left = count, next = readDefined(); left > 0; left -= SLICE_VALUES)
      filled -= countNulls(next(Math.min(left, SLICE_VALUES)));
    if (filled > MOST_VALUES_AT_ONCE) throw new Error(`a page has ${filled} values, which is too many to decode`);
    // Given only the root of the schema, it looks for no levels.
    const flat = { ...decoder, schemaPath: schemaPath.slice(0, 1) };
    const levelEncodings = { definition_level_encoding: 'RLE', repetition_level_encoding: 'RLE' } as const;
    const values = convert(
      readDataPage(rest, { num_values: filled, encoding, ...levelEncodings }, flat).dataPage,
      decoder,
    );
    let used = 0;
    return (wanted) => {
      used += wanted;
      return values.slice(used - wanted, used);
    };
  }

  const nextDefined = readDefined();
  let nextValues: ReturnType<typeof readValues> | undefined;
  for (let left = count; left > 0; left -= SLICE_VALUES) {
    const length = Math.min(left, SLICE_VALUES);
    const defined = nextDefined(length);
    const filled = length - countNulls(defined);
    if (filled) nextValues ??= readValues();
    yield { defined, repeated: nextRepeated(length), values: nextValues?.(filled) ?? [], isLast: left === length };
  }
}
