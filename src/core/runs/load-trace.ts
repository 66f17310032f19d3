import { fallbackTraceId, importRecord } from '../formats';
import type { Vocabulary } from '../tokenizer/vocabulary';
import type { Trace } from '../trace/trace';
import type { TraceRecord } from './run-source';

/** Parses the record that an index pointed at, and checks that it still is that trace. */
export function loadTrace({ bytes, file, line, slot }: TraceRecord, traceId: string, vocabulary?: Vocabulary): Trace {
  const { traces, emptyEpisode } = importRecord(bytes, fallbackTraceId(line), vocabulary);
  const trace = emptyEpisode ?? traces[slot];
  if (!trace || (traceId !== trace.id && !traceId.startsWith(`${trace.id}~`))) {
    throw new Error(`${file}, line ${line}: the file has changed since it was opened. Open it again.`);
  }
  return { ...trace, id: traceId };
}
