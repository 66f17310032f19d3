import { lineSchema, RECORDING_VERSION } from '../recordings/line';
import { RecordedTrace } from '../recordings/recorded-trace';
import { fromUtf8 } from '../support/bytes';
import { decode } from '../support/decode';
import { asNumber, asString, dig, parseJson } from '../support/json';
import { errorText } from '../support/words';
import type { Vocabulary } from '../tokenizer/vocabulary';
import type { ImportedRecord } from './importer';

/** Reads the lines of one trace of a recording. A call that cannot be read is left out, with its cause. */
export function readRecordedLines(bytes: Uint8Array, options: { graphOnly?: boolean; vocabulary?: Vocabulary }) {
  let recorded: RecordedTrace | undefined;
  const skipped: string[] = [];
  let position = 0;
  for (let start = 0, end = 0; start < bytes.length; start = end + 1, position++) {
    const newline = bytes.indexOf(0x0a, start);
    end = newline < 0 ? bytes.length : newline;
    try {
      const json = parseJson(fromUtf8(bytes.subarray(start, end)).replace(/^\ufeff/, ''));
      const version = asNumber(dig(json, 'tokenloupe')) ?? 0;
      if (version > RECORDING_VERSION)
        throw new Error(`it is in format ${version}, from a newer Tokenloupe; upgrade to read it`);
      recorded ??= new RecordedTrace(asString(dig(json, 'trace')) ?? '', options);
      recorded.read(decode(lineSchema, json));
    } catch (error) {
      skipped.push(`this trace's line ${position + 1} is left out: ${errorText(error)}`);
    }
  }
  return { recorded, skipped };
}

export function readRecording(bytes: Uint8Array, vocabulary?: Vocabulary): ImportedRecord {
  const { recorded, skipped } = readRecordedLines(bytes, { vocabulary });
  if (!recorded?.trace.calls.length) return { traces: [], skipped };
  return {
    traces: [
      { ...recorded.trace, problems: skipped.map((message, i) => ({ path: `damaged call ${i + 1}`, message })) },
    ],
    skipped,
  };
}
