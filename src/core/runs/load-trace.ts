import { importRecord } from '../formats';
import { fallbackTraceId, pickTrace } from '../formats/pick-trace';
import { errorText } from '../support/words';
import type { Vocabulary } from '../tokenizer/vocabulary';
import type { Trace } from '../trace/trace';
import type { RunSource, TraceRecord } from './run-source';

export function loadTrace(record: TraceRecord, traceId: string, vocabulary?: Vocabulary): Trace {
  return pickTrace(
    importRecord(record.bytes, record.fallbackId ?? fallbackTraceId(record.line), vocabulary),
    record,
    traceId,
  );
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
