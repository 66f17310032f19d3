import { gunzipSync } from 'fflate';
import { decompress } from 'fzstd';
import type { Compressors, DecodedArray } from 'hyparquet';
import type { parquetHeader } from 'hyparquet/src/column.js';
import { type convert, convertWithDictionary } from 'hyparquet/src/convert.js';
import { decompressPage, readDataPage } from 'hyparquet/src/datapage.js';
import { readRleBitPackedHybrid } from 'hyparquet/src/encoding.js';
import { getMaxDefinitionLevel, getMaxRepetitionLevel } from 'hyparquet/src/schema.js';
import { readVarInt } from 'hyparquet/src/thrift.js';
import { viewOf } from './source';

export type ColumnDecoder = Parameters<typeof convert>[1];

export const compressors: Compressors = {
  GZIP: (page, size) => gunzipSync(page, { out: new Uint8Array(size) }),
  ZSTD: (page, size) => decompress(page, new Uint8Array(size)),
};
export const CODECS = ['UNCOMPRESSED', 'SNAPPY', ...Object.keys(compressors)];

/** Parquet's definition and repetition levels, empty where a column has none, and the values that are not null. */
export interface Page {
  defined: number[];
  repeated: number[];
  values: DecodedArray;
}

/** hyparquet believes a run's length, so one damaged byte would take all the memory there is. They are checked first. */
function readRuns(bytes: Uint8Array, width: number, count: number): number[] {
  const numbers = new Array<number>(count).fill(0);
  if (!width) return numbers;
  const reader = { view: viewOf(bytes), offset: 0 };
  for (let seen = 0; seen < count; ) {
    const header = readVarInt(reader);
    const isPacked = header & 1;
    const length = header >>> 1;
    if (!length || length > (isPacked ? bytes.length : count - seen))
      throw new Error('a run of values has a wrong length');
    reader.offset += isPacked ? length * width : (width + 7) >> 3;
    seen += isPacked ? length * 8 : length;
  }
  readRleBitPackedHybrid({ ...reader, offset: 0 }, width, numbers, bytes.length);
  return numbers;
}

/** Decodes a data page of either version. In the second, the levels are not compressed and the header has their sizes. */
export function decodePage(
  stored: Uint8Array,
  header: ReturnType<typeof parquetHeader>,
  decoder: ColumnDecoder,
  dictionary: DecodedArray | undefined,
): Page {
  const { schemaPath, codec } = decoder;
  const { data_page_header: v1, data_page_header_v2: v2, uncompressed_page_size: size } = header;
  const { num_values: count = 0, encoding = 'PLAIN' } = v1 ?? v2 ?? {};
  let rest = v2 ? stored : decompressPage(stored, size, codec, compressors);
  const take = (length: number) => {
    const taken = rest.subarray(0, length);
    rest = rest.subarray(length);
    return taken;
  };
  const takeSized = () => take(viewOf(take(4)).getUint32(0, true));
  const levels = (most: number, length: number | undefined) => {
    const bytes = length !== undefined ? take(length) : most && takeSized();
    return most && bytes ? readRuns(bytes, 32 - Math.clz32(most), count) : [];
  };
  const present = getMaxDefinitionLevel(schemaPath);
  const repeated = levels(getMaxRepetitionLevel(schemaPath), v2?.repetition_levels_byte_length);
  const defined = levels(present, v2?.definition_levels_byte_length);
  const filled = defined.reduce((left, level) => left - Number(level !== present), count);
  if (!filled) return { defined, repeated, values: [] };
  if (v2 && v2.is_compressed !== false)
    rest = decompressPage(rest, size - (stored.length - rest.length), codec, compressors);

  if (encoding === 'RLE') return { defined, repeated, values: readRuns(takeSized(), 1, filled).map(Boolean) };
  let encoded: DecodedArray;
  if (encoding.endsWith('_DICTIONARY')) {
    const entries = dictionary?.length ?? 0;
    encoded = readRuns(rest.subarray(1), rest[0] ?? 0, filled);
    if (encoded.some((entry) => entry >= entries)) throw new Error('a value is not in its dictionary');
  } else {
    // Given only the root of the schema, it looks for no levels.
    const flat = { ...decoder, schemaPath: schemaPath.slice(0, 1) };
    const levelEncodings = { definition_level_encoding: 'RLE', repetition_level_encoding: 'RLE' } as const;
    encoded = readDataPage(rest, { num_values: filled, encoding, ...levelEncodings }, flat).dataPage;
  }
  return { defined, repeated, values: convertWithDictionary(encoded, dictionary, encoding, decoder) };
}
