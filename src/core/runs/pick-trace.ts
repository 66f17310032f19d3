import type { ImportedRecord } from '../formats/importer';
import type { Trace } from '../trace/trace';
import type { TraceRecord } from './run-source';

export const fallbackTraceId = (line: number) => `line-${line}`;

export const describePlace = ({ file, line, countsRecords }: Pick<TraceRecord, 'file' | 'line' | 'countsRecords'>) =>
  `${file}, ${countsRecords ? 'record' : 'line'} ${line}`;

const IS_UNIQUE = /^[\da-f-]{32,}$/;

/** Gives a trace the step that its folder names. A group that is only a task's number comes round again in later steps. */
export function withPlace(trace: Trace, step: number | undefined): Trace {
  const { episode } = trace;
  if (step === undefined || episode.step !== undefined) return trace;
  const group = episode.group && !IS_UNIQUE.test(episode.group) ? `${step}/${episode.group}` : episode.group;
  return { ...trace, episode: { ...episode, step, group } };
}

/** The trace that an index pointed at, checked to be still that trace. */
export function pickTrace(
  { traces, emptyEpisode, skipped }: ImportedRecord,
  record: TraceRecord,
  traceId: string,
): Trace {
  const isIt = (trace: Trace | undefined) =>
    trace !== undefined && (traceId === trace.id || traceId.startsWith(`${trace.id}~`));
  const trace = [emptyEpisode, traces[record.slot], ...traces].find(isIt);
  if (!trace)
    throw new Error(
      `${describePlace(record)}: ${skipped[0] ?? 'the file has changed since it was opened. Open it again'}.`,
    );
  return { ...withPlace(trace, record.step), id: traceId };
}
