import type { Trace } from '../trace/trace';
import type { ImportedRecord } from './importer';

/** Where a trace's record is. */
export interface RecordLocation {
  file: string;
  line: number;
  /** Which of the record's traces it is. */
  slot: number;
  /** The file does not have a record a line, so `line` counts records. */
  countsRecords?: boolean;
  /** The id of a trace that has none of its own. */
  fallbackId?: string;
  /** The step that its folder names, for a record that does not. */
  step?: number;
}

export const fallbackTraceId = (line: number) => `line-${line}`;

export const describeLocation = ({ file, line, countsRecords }: Omit<RecordLocation, 'slot'>) =>
  `${file}, ${countsRecords ? 'record' : 'line'} ${line}`;

const IS_UNIQUE = /^[\da-f-]{32,}$/;

/** Gives a trace the step that its folder names. A group that is only a task's number comes round again in later steps. */
export function withStep(trace: Trace, step: number | undefined): Trace {
  const { episode } = trace;
  if (step === undefined || episode.step !== undefined) return trace;
  const group = episode.group && !IS_UNIQUE.test(episode.group) ? `${step}/${episode.group}` : episode.group;
  return { ...trace, episode: { ...episode, step, group } };
}

/** The trace that an index pointed at, checked to be still that trace. */
export function pickTrace(
  { traces, emptyEpisode, skipped }: ImportedRecord,
  record: RecordLocation,
  traceId: string,
): Trace {
  const hasId = (trace: Trace | undefined) =>
    trace !== undefined && (traceId === trace.id || traceId.startsWith(`${trace.id}~`));
  // The slot comes first because ids can repeat within a record.
  const candidates = [emptyEpisode, traces[record.slot], ...traces];
  const trace = candidates.find(hasId);
  if (!trace)
    throw new Error(
      `${describeLocation(record)}: ${skipped[0] ?? 'the file has changed since it was opened. Open it again'}.`,
    );
  return { ...withStep(trace, record.step), id: traceId };
}
