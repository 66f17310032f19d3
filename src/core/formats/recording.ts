import { lineSchema, quotedTraceId, RECORDING_VERSION } from '../recordings/line';
import { RecordedTrace } from '../recordings/recorded-trace';
import { applyResult, startReplay } from '../replay/apply';
import { replayLineSchema } from '../replay/line';
import type { Origin } from '../replay/result';
import { fromUtf8, toUtf8 } from '../support/bytes';
import { decode } from '../support/decode';
import { asNumber, asString, dig, parseJson, tryParseJson } from '../support/json';
import { errorText } from '../support/words';
import type { Vocabulary } from '../tokenizer/vocabulary';
import type { Trace } from '../trace/trace';
import type { ImportedRecord } from './importer';
import { recordText } from './json-record';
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
function readEachLine(bytes: Uint8Array, read: (json: unknown) => void): string[] {
  const skipped: string[] = [];
  let position = 0;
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
  return skipped;
}

export function readRecordedLines(bytes: Uint8Array, options: { graphOnly?: boolean; vocabulary?: Vocabulary }) {
  let recorded: RecordedTrace | undefined;
  let labels: Labels | undefined;
  const skipped = readEachLine(bytes, (json) => {
    recorded ??= new RecordedTrace(asString(dig(json, 'trace')) ?? '', options);
    if (dig(json, 'type') === 'labels') labels = mergeLabels(labels ?? {}, decode(labelsSchema, json));
    else recorded.read(decode(lineSchema, json));
  });
  return { recorded, labels, skipped };
}

/** A replay's trace is the record of its source, which `loadSource` reads, with each result laid over it. */
export function readReplay(
  bytes: Uint8Array,
  loadSource: (record: Uint8Array, origin: Origin) => Trace,
  vocabulary?: Vocabulary,
): ImportedRecord {
  let trace: Trace | undefined;
  const skipped = readEachLine(bytes, (json) => {
    const line = decode(replayLineSchema, json);
    if (line.type === 'source')
      trace = startReplay(line.trace, loadSource(toUtf8(line.record), line.origin), line.origin);
    else if (trace) trace = applyResult(trace, line.result, vocabulary);
  });
  return { traces: trace ? [trace] : [], skipped };
}

export function readRecording(bytes: Uint8Array, vocabulary?: Vocabulary): ImportedRecord {
  const { recorded, labels, skipped } = readRecordedLines(bytes, { vocabulary });
  if (!recorded || !(labels || recorded.trace.calls.length)) return { traces: [], skipped };
  const trace = labels ? labelledSession(recorded.trace, labels) : recorded.trace;
  const damaged = skipped.map((message, i) => ({ path: `damaged call ${i + 1}`, message }));
  return {
    traces: [{ ...trace, problems: [...recorded.trace.problems, ...damaged] }],
    skipped,
  };
}
