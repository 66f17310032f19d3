import { isRecording } from '../recordings/line';
import { isReplay } from '../recordings/replay-line';
import type { Origin } from '../replay/result';
import { fromUtf8 } from '../support/bytes';
import { ShapeError } from '../support/decode';
import { describeValue, isObject, parseJson } from '../support/json';
import { ellipsis, errorText } from '../support/words';
import type { Vocabulary } from '../tokenizer/vocabulary';
import type { ImportedRecord } from './importer';
import { IMPORTERS } from './importers';
import { readRecording, readReplay } from './recording';
import { isSavedStream, readSavedStream } from './saved-stream';

const unreadable = (cause: string): ImportedRecord => ({ traces: [], skipped: [cause] });

export const fallbackTraceId = (line: number | undefined) => `line-${line ?? 1}`;

export const recordText = (bytes: Uint8Array) => fromUtf8(bytes).replace(/^\ufeff/, '');

/** Never throws on bad input: what cannot be read comes back under `skipped`. */
export function importRecord(
  bytes: Uint8Array,
  fallbackId: string,
  vocabulary?: Vocabulary,
): ImportedRecord & { isWhole: boolean } {
  if (isReplay(bytes)) {
    const loadSource = (record: Uint8Array, { line, slot }: Origin) => {
      const { traces, skipped } = importRecord(record, fallbackTraceId(line), vocabulary);
      if (!traces[slot]) throw new Error(`its source cannot be read: ${skipped[0]}`);
      return traces[slot];
    };
    return { ...readReplay(bytes, loadSource, vocabulary), isWhole: true };
  }
  if (isRecording(bytes)) return { ...readRecording(bytes, vocabulary), isWhole: true };
  if (isSavedStream(bytes)) return { ...readSavedStream(bytes, fallbackId, vocabulary), isWhole: true };
  const text = recordText(bytes);
  let record: unknown;
  try {
    record = parseJson(text);
  } catch (error) {
    const tooDeep = error instanceof RangeError;
    return { ...unreadable(tooDeep ? error.message : explainBadJson(text, error)), isWhole: tooDeep };
  }
  return { ...importParsed(record, fallbackId), isWhole: true };
}

function importParsed(record: unknown, fallbackId: string): ImportedRecord {
  const importer = IMPORTERS.find((candidate) => candidate.recognises(record));
  if (!importer) {
    const found = isObject(record) ? `keys ${ellipsis(Object.keys(record).join(', '), 80)}` : describeValue(record);
    return unreadable(`not a verifiers v1 record: expected an object with "traces" or "nodes", found ${found}`);
  }
  try {
    return importer.read(record, fallbackId, []);
  } catch (error) {
    if (error instanceof ShapeError) return unreadable(error.message);
    throw error;
  }
}

function explainBadJson(text: string, error: unknown): string {
  if (!/^\s*[[{]/.test(text)) return `not JSON: it starts ${JSON.stringify(ellipsis(text.trim(), 40))}`;
  return `not valid JSON (${ellipsis(errorText(error), 120)})`;
}
