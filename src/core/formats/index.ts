import { isRecording, quotedTraceId } from '../recordings/line';
import { isReplay } from '../replay/line';
import type { Origin } from '../replay/result';
import { fromUtf8 } from '../support/bytes';
import type { Vocabulary } from '../tokenizer/vocabulary';
import type { Format, ImportedRecord } from './importer';
import { IMPORTERS } from './importers';
import { importJson } from './json-record';
import { fallbackTraceId, pickTrace } from './pick-trace';
import { primeRlAnnotation } from './prime-rl/annotations';
import { isLiveTrace, readLiveTrace } from './prime-rl/live';
import { readRecording, readReplay } from './recording';
import { isSavedStream, labelSavedStream, readSavedStream } from './saved-stream';

const recording: Format = {
  recognises: isRecording,
  read: (bytes, _fallbackId, vocabulary) => readRecording(bytes, vocabulary),
  traceKeyOf: quotedTraceId,
  hasUntrustedNames: true,
};

const replay: Format = {
  ...recording,
  recognises: isReplay,
  read(bytes, _fallbackId, vocabulary) {
    const loadSource = (source: Uint8Array, origin: Origin) =>
      pickTrace(
        importRecord(source, origin.fallbackId ?? fallbackTraceId(origin.line), vocabulary),
        origin,
        origin.trace,
      );
    return readReplay(bytes, loadSource, vocabulary);
  },
};

const savedStream: Format = {
  recognises: isSavedStream,
  read: readSavedStream,
  isWholeFile: true,
  preface: (fileName, request) =>
    fileName.endsWith('.sse')
      ? labelSavedStream(fileName.replace(/^.*[/\\]|(\.response)?\.sse$/g, ''), request)
      : undefined,
  hasUntrustedNames: true,
};

const liveTrace: Format = { recognises: isLiveTrace, read: readLiveTrace, isWholeFile: true };

const JSON_IMPORTERS = [primeRlAnnotation, ...IMPORTERS];

const json: Format = {
  recognises: () => true,
  read: (bytes, fallbackId) => importJson(bytes, fallbackId, JSON_IMPORTERS),
  outline: (bytes, fallbackId) => importJson(bytes, fallbackId, JSON_IMPORTERS, { outline: true }),
  takesRelated: true,
};

const FORMATS = [replay, recording, savedStream, liveTrace];

export function formatOf(bytes: Uint8Array): Format {
  const opening = fromUtf8(bytes.subarray(0, 256));
  return FORMATS.find((format) => format.recognises(opening)) ?? json;
}

/** Never throws on bad input: what cannot be read comes back under `skipped`. */
export const importRecord = (bytes: Uint8Array, fallbackId: string, vocabulary?: Vocabulary): ImportedRecord =>
  formatOf(bytes).read(bytes, fallbackId, vocabulary);
