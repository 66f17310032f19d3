import { keepPreviousData, queryOptions, skipToken, useQuery } from '@tanstack/react-query';
import { transfer } from 'comlink';
import { useEffect } from 'react';
import { urlOf } from '../../core/links/url-schema';
import { type RowOrder, RUN_COLUMNS, type RunInfo } from '../../core/runs/run-source';
import { errorText } from '../../core/support/words';
import { lacksSpans, type Trace } from '../../core/trace/trace';
import type { DroppedRun } from './dropped-files';
import { keys, refreshChangedRuns } from './freshness';
import { queryClient } from './query-client';
import { reader } from './reader';
import { listRuns, openInWorker, sourceOf } from './run-sources';
import type { Tokenizer } from './tokenizers';
import { navigate, setParams, useParam } from './url';

export const runsQuery = queryOptions({
  queryKey: keys.runs,
  queryFn: async ({ client }) => {
    const runs = await listRuns();
    refreshChangedRuns(client, client.getQueryData(keys.runs) ?? [], runs);
    return runs;
  },
});

export const FILE_ORDER: RowOrder = { column: 'order', descending: false, grouped: true, filter: '' };

/** The run that the URL names, or else the first. */
export function useCurrentRun(): RunInfo | undefined {
  const id = useParam('run');
  const runs = useQuery(runsQuery).data;
  const run = runs?.find((each) => each.id === id) ?? runs?.[0];
  const unread = run && !run.started ? run.id : undefined;
  useEffect(() => {
    // Asking for a row is what makes the server read a recording.
    if (unread)
      void sourceOf(unread)
        .rows(FILE_ORDER, 0, 1)
        // The table asks too, and shows the cause.
        .catch(() => undefined)
        .then(() => queryClient.invalidateQueries(runsQuery));
  }, [unread]);
  return run;
}

/** Shows the first run that opens, and rejects with the causes if any does not. */
export async function openDroppedRuns(runs: DroppedRun[]): Promise<void> {
  const ids: string[] = [];
  const failures: string[] = [];
  for (const run of runs)
    await openInWorker(run).then(
      (id) => ids.push(id),
      (error: unknown) => failures.push(`${run.name}: ${errorText(error)}`),
    );
  if (ids.length) {
    await queryClient.invalidateQueries(runsQuery);
    navigate(urlOf('runs', { run: ids[0] }));
  }
  if (failures.length) throw new Error(failures.join('; '));
}

export function useRowOrder(): RowOrder {
  const { column: name = 'order', descending = false } = useParam('sort') ?? {};
  const column = name.startsWith('metrics.') || RUN_COLUMNS.some((known) => known === name) ? name : 'order';
  return {
    column,
    descending,
    grouped: !useParam('flat'),
    filter: useParam('filter') ?? '',
  };
}

export function setRowOrder({ column, descending, grouped }: RowOrder): void {
  const isDefault = column === 'order' && !descending;
  setParams({ sort: isDefault ? undefined : { column, descending }, flat: !grouped }, 'replace');
}

export const PAGE_ROWS = 200;

export const rowsQuery = (run: RunInfo, order: RowOrder, page: number) =>
  queryOptions({
    queryKey: keys.run(run.id, 'page', order, page),
    queryFn: () => sourceOf(run.id).rows(order, page * PAGE_ROWS, PAGE_ROWS),
    placeholderData: keepPreviousData,
    gcTime: 10_000,
  });

/** Looks in the named run, or in every open one, so that `/trace/<id>` alone is a working link. */
async function findRecord(runId: string | undefined, traceId: string) {
  const isListed = runId && queryClient.getQueryData(runsQuery.queryKey)?.some(({ id }) => id === runId);
  const listed =
    isListed &&
    (await sourceOf(runId)
      .record(traceId)
      .catch(() => null));
  if (listed) return { runId, record: listed };
  // Fetched afresh, since the trace may be in a recording that began a moment ago.
  const open = await queryClient.fetchQuery({ ...runsQuery, staleTime: 0 });
  const named = open.filter((run) => run.id === runId);
  for (const { id } of named.length ? named : open) {
    const record = await sourceOf(id).record(traceId);
    if (record) return { runId: id, record };
  }
  const hint = runId?.startsWith('dropped-')
    ? ' It came from dropped files, which a reload forgets: drop them again.'
    : '';
  throw new Error(`No open run has a trace "${traceId}".${hint}`);
}

// Traces are large, so they are neither compared deeply nor kept for long.
const LARGE = { structuralSharing: false, gcTime: 30_000 };

/** Undefined if the run cannot tell just now. */
const versionOf = async (runId: string | undefined, traceId: string) =>
  runId &&
  (
    await sourceOf(runId)
      .findRow(traceId, FILE_ORDER)
      .catch(() => null)
  )?.version;

export function traceQuery(runId: string | undefined, traceId: string) {
  const options = queryOptions({
    ...LARGE,
    queryKey: keys.trace(runId, traceId),
    queryFn: async () => {
      // Asked first, so that a change during the read is not missed; not awaited, so that it delays nothing.
      const version = versionOf(runId, traceId);
      const { record, runId: foundIn } = await findRecord(runId, traceId);
      const trace = await reader.loadTrace(transfer(record, [record.bytes.buffer]), traceId);
      return { trace, runId: foundIn, file: record.file, line: record.line, version };
    },
    placeholderData: keepPreviousData,
  });
  async function hasChanged(): Promise<boolean> {
    const shown = queryClient.getQueryData(options.queryKey);
    const now = shown && (await versionOf(runId, traceId));
    return now !== undefined && now !== (await shown?.version);
  }
  return { ...options, meta: { hasChanged } };
}

/** Streams and recordings have prompt ids but no spans. With a tokenizer those can be derived, so they are read again. */
export function useWithDerivedSpans(runId: string, trace: Trace, { status, vocabulary }: Tokenizer): Trace {
  const derive = async () => reader.loadTrace((await findRecord(runId, trace.id)).record, trace.id, vocabulary?.table);
  const queryFn = lacksSpans(trace) && vocabulary ? derive : skipToken;
  return useQuery({ ...LARGE, queryKey: keys.trace(runId, trace.id, 'with spans', status), queryFn }).data ?? trace;
}

export const rawRecordQuery = (runId: string, traceId: string) =>
  queryOptions({
    ...LARGE,
    queryKey: keys.trace(runId, traceId, 'raw'),
    queryFn: async () => reader.formatRecord((await findRecord(runId, traceId)).record),
  });
