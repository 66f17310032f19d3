import { keepPreviousData, queryOptions, skipToken, useQuery } from '@tanstack/react-query';
import { transfer } from 'comlink';
import { useEffect } from 'react';
import { type RowOrder, RUN_COLUMNS, type RunInfo } from '../../core/runs/run-source';
import type { Trace } from '../../core/trace/trace';
import { queryClient } from './query-client';
import { reader } from './reader';
import type { NamedFile } from './reader.worker';
import { listRuns, openInWorker, sourceOf } from './run-sources';
import type { Tokenizer } from './tokenizers';
import { navigate, setParams, useParam } from './url';
import { urlOf } from './url-schema';

const isBusy = (run: RunInfo) => run.started && (!run.indexed || run.unmeasured > 0);

export const runsQuery = queryOptions({
  queryKey: ['runs'],
  queryFn: listRuns,
});

/** Asking is what makes the server look for changes. One caller is enough, as each keeps a timer; a hidden tab skips its turns. */
export function useRunPolling(): void {
  useQuery({
    ...runsQuery,
    notifyOnChangeProps: [],
    refetchInterval: ({ state }) => (state.data?.some(isBusy) ? 400 : 2000),
  });
}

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

export async function openFiles(files: NamedFile[]): Promise<void> {
  if (!files.length) return;
  const run = await openInWorker(files);
  await queryClient.invalidateQueries(runsQuery);
  navigate(urlOf('runs', { run }));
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

// The revision is part of each key, so that rows are fetched again as a run is read.
export const rowsQuery = (run: RunInfo, order: RowOrder, page: number) =>
  queryOptions({
    queryKey: ['rows', run.id, run.revision, order, page],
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

export const traceQuery = (runId: string | undefined, traceId: string) =>
  queryOptions({
    ...LARGE,
    queryKey: ['trace', runId, traceId],
    queryFn: async () => {
      const { record, runId: foundIn } = await findRecord(runId, traceId);
      const trace = await reader.loadTrace(transfer(record, [record.bytes.buffer]), traceId);
      return { trace, runId: foundIn, file: record.file, line: record.line };
    },
    placeholderData: keepPreviousData,
  });

/** Streams and recordings have prompt ids but no spans. With a tokenizer those can be derived, so they are read again. */
export function useWithDerivedSpans(runId: string, trace: Trace, { status, vocabulary }: Tokenizer): Trace {
  const lacksSpans = trace.nodes.some(
    ({ provenance }) => provenance?.promptIds === 'recorded' && provenance.spans === 'unknown',
  );
  const derive = async () => reader.loadTrace((await findRecord(runId, trace.id)).record, trace.id, vocabulary?.table);
  const queryFn = lacksSpans && vocabulary ? derive : skipToken;
  return useQuery({ ...LARGE, queryKey: ['trace', runId, trace.id, 'with spans', status], queryFn }).data ?? trace;
}

export const rawRecordQuery = (runId: string, traceId: string) =>
  queryOptions({
    ...LARGE,
    queryKey: ['raw', runId, traceId],
    queryFn: async () => reader.formatRecord((await findRecord(runId, traceId)).record),
  });
