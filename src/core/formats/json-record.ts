import { asArray, describeValue, dig, isObject, parseJson } from '../support/json';
import { type ReadOptions, readRecord, recordText } from '../support/record-reader';
import { ShapeError } from '../support/shape-error';
import { ellipsis, errorText } from '../support/words';
import type { ImportedRecord, Importer } from './importer';

const unreadable = (cause: string): ImportedRecord => ({ traces: [], skipped: [cause] });

/** Reads a record, and any related records on the lines after it. What cannot be read comes back under `skipped`. */
export function importJson(
  bytes: Uint8Array,
  fallbackId: string,
  importers: Importer[],
  options?: ReadOptions,
): ImportedRecord {
  const lifted = readRecord(bytes, (lines) => importLines(lines, fallbackId, importers), options);
  if (lifted) return lifted.isOutline ? { ...lifted.result, isOutline: true } : lifted.result;
  const text = recordText(bytes);
  let lines: unknown[];
  try {
    lines = text.includes('\n') ? text.split('\n').map((line) => parseJson(line)) : [parseJson(text)];
  } catch (error) {
    if (error instanceof RangeError) return unreadable(error.message);
    const looksLikeJson = /^\s*(\{|\[\s*[[{"\d])/.test(text);
    return unreadable(
      looksLikeJson
        ? `not valid JSON (${ellipsis(errorText(error), 120)})`
        : `not JSON: it starts ${JSON.stringify(ellipsis(text.trim().replace(/\s*\n.*/s, ''), 40))}`,
    );
  }
  return importLines(lines, fallbackId, importers);
}

function importLines(lines: unknown[], fallbackId: string, importers: Importer[]): ImportedRecord {
  // Replays saved by version 0.1 hold their source and its related records in one object.
  const wrapped = dig(lines[0], 'tokenloupe_record');
  const [record, ...related] = wrapped ? [wrapped, ...asArray(dig(lines[0], 'beside'))] : lines;
  return importParsed(record, fallbackId, related, importers);
}

export function importParsed(
  record: unknown,
  fallbackId: string,
  related: unknown[],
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
    return importer.read(record, fallbackId, related);
  } catch (error) {
    if (error instanceof ShapeError) return unreadable(error.message);
    throw error;
  }
}
