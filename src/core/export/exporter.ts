import type { TraceContext } from '../checks/report';
import type { Params } from '../links/url-schema';
import type { TraceRecord } from '../runs/run-source';
import type { Vocabulary } from '../tokenizer/vocabulary';
import type { Marks } from '../trace/notes';
import type { Trace } from '../trace/trace';

export interface Rollout {
  trace: Trace;
  /** What it was read from, which may hold more than the model keeps. */
  record?: TraceRecord;
  /** The name of the tokenizer that it asks for. */
  tokenizer?: string;
  vocabulary?: Vocabulary;
  /** The user's labels and notes, where it has any. */
  marks?: Marks;
}

/** What the `html` format needs besides the rollouts. */
export interface HtmlParts {
  /** Gives the text of `HTML_VIEWER`. */
  readViewer(): Promise<string>;
  /** As `RunSource.context`. */
  contextOf(traceId: string, model: string | undefined): Promise<TraceContext>;
  /** The view and selection that the file opens with. */
  opening?: Params;
}

export interface ExportContext {
  runName: string;
  html?: HtmlParts;
  /** Every metric in the run, since a table's header is written before its rows are read. */
  metrics: string[];
  /** Nothing of this trace is in the output. */
  leaveOut(traceId: string, cause: string): void;
  /** The trace is in the output, but the format could not hold it as it is. */
  note(traceId: string, change: string): void;
}

/** Holds one episode or row group at a time, and yields nothing at all if every trace is left out. */
export type Exporter = (rollouts: AsyncIterable<Rollout>, context: ExportContext) => AsyncIterable<Uint8Array>;
