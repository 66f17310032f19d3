import type { ExplainedFinding } from '../../../core/checks/report';
import type { Vocabulary } from '../../../core/tokenizer/vocabulary';
import type { Fork } from '../../../core/trace/forks';
import type { Note } from '../../../core/trace/note-schema';
import type { Trace } from '../../../core/trace/trace';
import type { Selection } from './selection';

/** What every view of one trace is given. */
export interface TraceViewProps {
  trace: Trace;
  selection: Selection;
  forks: Fork[];
  /** The worst first. Absent until the trace has been checked. */
  findings?: ExplainedFinding[];
  notes?: Note[];
  vocabulary?: Vocabulary;
  /** The last node is still being written. */
  live?: boolean;
}
