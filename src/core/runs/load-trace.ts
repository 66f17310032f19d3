import { fallbackTraceId, importRecord } from '../formats';
import { errorText } from '../support/words';
import type { Vocabulary } from '../tokenizer/vocabulary';
import type { Trace } from '../trace/trace';
import type { RunSource, TraceRecord } from './run-source';

/** Parses the record that an index pointed at, and checks that it still is that trace. */
export function loadTrace({ bytes, file, line, slot }: TraceRecord, traceId: string, vocabulary?: Vocabulary): Trace {
  const { traces, emptyEpisode } = importRecord(bytes, fallbackTraceId(line), vocabulary);
  const trace = emptyEpisode ?? traces[slot];
  if (!trace || (traceId !== trace.id && !traceId.startsWith(`${trace.id}~`))) {
    throw new Error(`${file}, line ${line}: the file has changed since it was opened. Open it again.`);
  }
  return { ...trace, id: traceId };
}

/** One trace at a time. A trace that cannot be read is reported and left out. */
export async function* loadTraces(
  run: RunSource,
  ids: Iterable<string>,
  onSkipped: (id: string, cause: string) => void,
): AsyncGenerator<{ trace: Trace; record: TraceRecord }> {
  for (const id of ids) {
    try {
      const record = await run.record(id);
      if (!record) throw new Error('it is no longer in the run');
      yield { trace: loadTrace(record, id), record };
    } catch (error) {
      onSkipped(id, errorText(error));
    }
  }
}
