import type { TraceRecord } from '../runs/run-source';
import type { Vocabulary } from '../tokenizer/vocabulary';
import type { Marks } from '../trace/notes';
import type { Trace } from '../trace/trace';

export interface Rollout {
  trace: Trace;
  /** What it was read from, which may hold more than the model keeps. */
  record?: TraceRecord;
  vocabulary?: Vocabulary;
  /** The user's labels and notes, where it has any. */
  marks?: Marks;
}

export interface ExportContext {
  /** Every metric in the run, since a table's header is written before its rows are read. */
  metrics: string[];
  /** Nothing of this trace is in the output. */
  leaveOut(traceId: string, cause: string): void;
  /** The trace is in the output, but the format could not hold it as it is. */
  note(traceId: string, change: string): void;
}

/** Holds one episode or row group at a time, and yields nothing at all if every trace is left out. */
export type Exporter = (rollouts: AsyncIterable<Rollout>, context: ExportContext) => AsyncIterable<Uint8Array>;
