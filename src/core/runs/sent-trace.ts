import { describeLocation } from '../formats/pick-trace';
import { type PackedTrace, packTrace } from '../recordings/lazy-wire';
import type { Vocabulary } from '../tokenizer/vocabulary';
import { openTrace } from './open-trace';
import type { TraceRecord } from './run-source';

/** A parsed trace on its way to the page. */
export interface SentTrace {
  packed: PackedTrace;
  /** Where its record is, in words. */
  source: string;
}

/** It is read with the page's own tokenizer or with none. */
export async function traceToSend(record: TraceRecord, traceId: string, vocabulary?: Vocabulary): Promise<SentTrace> {
  const { trace } = await openTrace(record, traceId, {}, async () => ({ vocabulary }));
  return { packed: packTrace(trace), source: describeLocation(record) };
}
