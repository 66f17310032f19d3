import { isRecording } from '../recordings/line';
import { isReplay } from '../recordings/replay-line';
import type { Origin } from '../replay/result';
import { fallbackTraceId, pickTrace } from '../runs/pick-trace';
import type { Vocabulary } from '../tokenizer/vocabulary';
import type { ImportedRecord } from './importer';
import { IMPORTERS } from './importers';
import { importJson } from './json-record';
import { primeRlAnnotation } from './prime-rl/annotations';
import { isLiveTrace, readLiveTrace } from './prime-rl/live';
import { readRecording, readReplay } from './recording';
import { isSavedStream, readSavedStream } from './saved-stream';

/** Never throws on bad input: what cannot be read comes back under `skipped`. */
export function importRecord(bytes: Uint8Array, fallbackId: string, vocabulary?: Vocabulary): ImportedRecord {
  if (isReplay(bytes)) {
    const loadSource = (source: Uint8Array, origin: Origin) =>
      pickTrace(
        importRecord(source, origin.fallbackId ?? fallbackTraceId(origin.line), vocabulary),
        { ...origin, bytes: source },
        origin.trace,
      );
    return readReplay(bytes, loadSource, vocabulary);
  }
  if (isRecording(bytes)) return readRecording(bytes, vocabulary);
  if (isSavedStream(bytes)) return readSavedStream(bytes, fallbackId, vocabulary);
  return isLiveTrace(bytes)
    ? readLiveTrace(bytes, fallbackId)
    : importJson(bytes, fallbackId, [primeRlAnnotation, ...IMPORTERS]);
}
