import { importRecord } from '../formats';
import { fallbackTraceId, pickTrace } from '../formats/pick-trace';
import type { Vocabulary } from '../tokenizer/vocabulary';
import type { Trace } from '../trace/trace';
import type { TraceRecord } from './run-source';

export function loadTrace(record: TraceRecord, traceId: string, vocabulary?: Vocabulary): Trace {
  return pickTrace(
    importRecord(record.bytes, record.fallbackId ?? fallbackTraceId(record.line), vocabulary),
    record,
    traceId,
  );
}
