import { lineSchema, quotedTraceId, RECORDING_VERSION } from '../recordings/line';
import { RecordedTrace } from '../recordings/recorded-trace';
import { applyResult, startReplay } from '../replay/apply';
import { replayLineSchema } from '../replay/line';
import type { Origin } from '../replay/result';
import { fromUtf8, sameItems, toUtf8 } from '../support/bytes';
import { decode } from '../support/decode';
import { asNumber, asString, dig, parseJson, tryParseJson } from '../support/json';
import { recordText } from '../support/record-reader';
import { errorText } from '../support/words';
import type { Vocabulary } from '../tokenizer/vocabulary';
import type { Trace } from '../trace/trace';
import type { ImportedRecord } from './importer';
import { type LabelChange, type Labels, labelsSchema, mergeLabels, withLabels } from './shared/labels';

export const labelsLineOf = (trace: string, change: LabelChange) =>
  JSON.stringify({ tokenloupe: RECORDING_VERSION, trace, type: 'labels', ...change });

/** Undefined for a line of another type, which it does not parse, and for a damaged one. */
export function readLabelsLine(line: Uint8Array): LabelChange | undefined {
  if (!fromUtf8(line.subarray(0, 2048)).includes(`${quotedTraceId(line)},"type":"labels"`)) return undefined;
  return labelsSchema.safeParse(tryParseJson(recordText(line))).data;
}

/** A session can have labels and no call, as when its agent failed to start. It is a rollout all the same. */
export const labelledSession = (trace: Trace, labels: Labels) =>
  withLabels({ ...trace, stopCondition: trace.stopCondition ?? 'no reply' }, labels);

/** Reads the lines of one trace of a recording. A call that cannot be read is left out, with its cause. */
function readEachLine(bytes: Uint8Array, read: (json: unknown) => void, linesBefore = 0) {
  const skipped: string[] = [];
  let position = linesBefore;
  for (let start = 0, end = 0; start < bytes.length; start = end + 1, position++) {
    const newline = bytes.indexOf(0x0a, start);
    end = newline < 0 ? bytes.length : newline;
    try {
      const json = parseJson(recordText(bytes.subarray(start, end)));
      const version = asNumber(dig(json, 'tokenloupe')) ?? 0;
      if (version > RECORDING_VERSION)
        throw new Error(`it is in format ${version}, from a newer Tokenloupe; upgrade to read it`);
      read(json);
    } catch (error) {
      skipped.push(`this trace's line ${position + 1} is left out: ${errorText(error)}`);
    }
  }
  return { skipped, lines: position };
}

interface Reading {
  recorded?: RecordedTrace;
  labels?: Labels;
  skipped: string[];
  lines: number;
}

/** With `earlier`, which is left as it is, the lines are those that follow it. */
export function readRecordedLines(
  bytes: Uint8Array,
  options: { graphOnly?: boolean; vocabulary?: Vocabulary },
  earlier: Reading = { skipped: [], lines: 0 },
): Reading {
  let recorded = earlier.recorded?.fork();
  let { labels } = earlier;
  const read = (json: unknown) => {
    recorded ??= new RecordedTrace(asString(dig(json, 'trace')) ?? '', options);
    if (dig(json, 'type') === 'labels') labels = mergeLabels(labels ?? {}, decode(labelsSchema, json));
    else recorded.read(decode(lineSchema, json));
  };
  const { skipped, lines } = readEachLine(bytes, read, earlier.lines);
  return { recorded, labels, skipped: [...earlier.skipped, ...skipped], lines };
}

/** The latest readings without a tokenizer and with one. Each stops before the last line, which may be a call in flight. */
const latest = new Map<'plain' | 'tokenized', { bytes: Uint8Array; vocabulary?: Vocabulary; reading: Reading }>();

/** A tail changes the exchange of an earlier call, which traces that were given out still hold. */
const hasTail = (lines: Uint8Array) => /"type"\s*:\s*"tail"/.test(fromUtf8(lines));

/** A session is read to be listed, again to be opened, and again after each call. Only lines that are new are parsed. */
function readOn(bytes: Uint8Array, vocabulary: Vocabulary | undefined): Reading {
  const key = vocabulary ? 'tokenized' : 'plain';
  const lastLine = bytes.lastIndexOf(0x0a) + 1;
  const end = hasTail(bytes.subarray(lastLine)) ? bytes.length : lastLine;
  const known = latest.get(key);
  const from = known?.bytes.length ?? 0;
  const goesOn =
    known !== undefined &&
    known.vocabulary === vocabulary &&
    known.bytes.at(-1) === 0x0a &&
    sameItems(known.bytes, bytes.subarray(0, from)) &&
    !hasTail(bytes.subarray(from));
  latest.delete(key);
  const reading = goesOn
    ? readRecordedLines(bytes.subarray(from, end), { vocabulary }, known.reading)
    : readRecordedLines(bytes.subarray(0, end), { vocabulary });
  latest.set(key, { bytes: new Uint8Array(bytes.subarray(0, end)), vocabulary, reading });
  return readRecordedLines(bytes.subarray(end), { vocabulary }, reading);
}

/** A replay's trace is the record of its source, which `loadSource` reads, with each result laid over it. */
export function readReplay(
  bytes: Uint8Array,
  loadSource: (record: Uint8Array, origin: Origin) => Trace,
  vocabulary?: Vocabulary,
): ImportedRecord {
  let trace: Trace | undefined;
  const { skipped } = readEachLine(bytes, (json) => {
    const line = decode(replayLineSchema, json);
    if (line.type === 'source')
      trace = startReplay(line.trace, loadSource(toUtf8(line.record), line.origin), line.origin);
    else if (trace) trace = applyResult(trace, line.result, vocabulary);
  });
  return { traces: trace ? [trace] : [], skipped };
}

export function readRecording(bytes: Uint8Array, vocabulary?: Vocabulary): ImportedRecord {
  const { recorded, labels, skipped } = readOn(bytes, vocabulary);
  if (!recorded || !(labels || recorded.trace.calls.length)) return { traces: [], skipped };
  const trace = labels ? labelledSession(recorded.trace, labels) : recorded.trace;
  const damaged = skipped.map((message, i) => ({ path: `damaged call ${i + 1}`, message }));
  return {
    traces: [{ ...trace, problems: [...recorded.trace.problems, ...damaged] }],
    skipped,
  };
}
