import { fromUtf8, toUtf8 } from '../support/bytes';
import { ShapeError } from '../support/decode';
import { asArray, describeValue, dig, isObject, parseJson } from '../support/json';
import { ellipsis, errorText } from '../support/words';
import type { ImportedRecord, Importer } from './importer';

const unreadable = (cause: string): ImportedRecord => ({ traces: [], skipped: [cause] });

export const recordText = (bytes: Uint8Array) => fromUtf8(bytes).replace(/^\ufeff/, '');

const WRAPPED = 'tokenloupe_record';

/** A record and those that belong beside it, as the parts of one JSON text, so that it still travels as one record. */
export const envelope = (record: Uint8Array, beside: Uint8Array[]): Uint8Array[] => [
  toUtf8(`{"${WRAPPED}":`),
  record,
  ...beside.flatMap((each, position) => [toUtf8(position ? ',' : ',"beside":['), each]),
  toUtf8(']}'),
];

/** Never throws on bad input: what cannot be read comes back under `skipped`. */
export function importJson(bytes: Uint8Array, fallbackId: string, importers: Importer[]): ImportedRecord {
  const text = recordText(bytes);
  let json: unknown;
  try {
    json = parseJson(text);
  } catch (error) {
    if (error instanceof RangeError) return unreadable(error.message);
    const looksLikeJson = /^\s*(\{|\[\s*[[{"\d])/.test(text);
    return unreadable(
      looksLikeJson
        ? `not valid JSON (${ellipsis(errorText(error), 120)})`
        : `not JSON: it starts ${JSON.stringify(ellipsis(text.trim(), 40))}`,
    );
  }
  const wrapped = dig(json, WRAPPED);
  return importParsed(wrapped ?? json, fallbackId, wrapped ? asArray(dig(json, 'beside')) : [], importers);
}

export function importParsed(
  record: unknown,
  fallbackId: string,
  beside: unknown[],
  importers: Importer[],
): ImportedRecord {
  const importer = importers.find((candidate) => candidate.recognises(record));
  if (!importer) {
    const isIndexRow =
      dig(record, 'offset') !== undefined && (dig(record, 'trace_ids') ?? dig(record, 'trace_id')) !== undefined;
    if (isIndexRow)
      return unreadable("this is a row of prime-rl's index, which holds no content; open the run's folder");
    return unreadable(
      `not a rollout in any known format: found ${isObject(record) ? `keys ${ellipsis(Object.keys(record).join(', '), 80)}` : describeValue(record)}`,
    );
  }
  try {
    return importer.read(record, fallbackId, beside);
  } catch (error) {
    if (error instanceof ShapeError) return unreadable(error.message);
    throw error;
  }
}
