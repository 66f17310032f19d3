import type { Split, Trace } from '../trace/trace';
import type { ImportedRecord } from './importer';

/** What a file's path says of the records that do not say it themselves. */
export interface PathLabels {
  step?: number;
  split?: Split;
}

/** Where a trace's record is. */
export interface RecordLocation extends PathLabels {
  file: string;
  line: number;
  /** Which of the record's traces it is. */
  slot: number;
  /** The file does not have a record a line, so `line` counts records. */
  countsRecords?: boolean;
  /** The id of a trace that has none of its own. */
  fallbackId?: string;
}

export const fallbackTraceId = (line: number) => `line-${line}`;

export const describeLocation = ({ file, line, countsRecords }: Omit<RecordLocation, 'slot'>) =>
  `${file}, ${countsRecords ? 'record' : 'line'} ${line}`;

const IS_UNIQUE = /^[\da-f-]{32,}$/;

/** Gives a trace what its path says. A group that is only a task's number comes round again in later steps. */
export function withPathLabels(trace: Trace, { step, split }: PathLabels): Trace {
  const episode = { ...trace.episode };
  if (split) episode.split ??= split;
  if (step !== undefined && episode.step === undefined) {
    episode.step = step;
    if (episode.group && !IS_UNIQUE.test(episode.group)) episode.group = `${step}/${episode.group}`;
  }
  return { ...trace, episode };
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
  return { ...withPathLabels(trace, record), id: traceId };
}
