import type { Split, Trace } from '../trace/trace';
import type { ImportedRecord } from './importer';

/** What a file's path says of the records that do not say it themselves. */
export interface PathLabels {
  step?: number;
  split?: Split;
  run?: string;
  /** Other runs were opened with it, so its groups are named after it. */
  isBesideOthers?: boolean;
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

/** Gives a trace what its path says. A group's name can come round again in another step, split or run, so it gains theirs. */
export function withPathLabels(trace: Trace, labels: PathLabels): Trace {
  const own = trace.episode;
  const step = own.step ?? labels.step;
  const split = own.split ?? labels.split;
  const run = labels.run || own.run;
  let { group } = own;
  if (group && step !== own.step && !IS_UNIQUE.test(group)) group = `${step}/${group}`;
  // An environment's evaluation outside any step has no training rollouts to be confused with.
  const isEvaluationInTraining = split === 'eval' && (step !== undefined || !own.env);
  if (group && isEvaluationInTraining && !IS_UNIQUE.test(group) && !group.startsWith('eval/')) group = `eval/${group}`;
  if (group && labels.isBesideOthers) group = `${labels.run}/${group}`;
  const isSame = step === own.step && split === own.split && run === own.run && group === own.group;
  return isSame ? trace : { ...trace, episode: { ...own, step, split, run, group } };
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
