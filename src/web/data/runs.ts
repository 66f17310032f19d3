import { keepPreviousData, queryOptions, skipToken, useQuery } from '@tanstack/react-query';
import { transfer } from 'comlink';
import { useEffect } from 'react';
import { type RowOrder, type RunInfo, SORT_COLUMNS } from '../../core/runs/run-source';
import type { Trace } from '../../core/trace/trace';
import { addressOf, navigate, setParams, useParam } from './location';
import { queryClient } from './query-client';
import { reader } from './reader';
import type { NamedFile } from './reader.worker';
import { listRuns, openInWorker, sourceOf } from './run-sources';
import type { Tokenizer } from './tokenizers';

export const runsQuery = queryOptions({
  queryKey: ['runs'],
  queryFn: listRuns,
  refetchInterval: ({ state }) => (state.data?.some((run) => run.started && !run.indexed) ? 300 : false),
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
        .finally(() => queryClient.invalidateQueries(runsQuery));
  }, [unread]);
  return run;
}

export async function openFiles(files: NamedFile[]): Promise<void> {
  if (!files.length) return;
  const run = await openInWorker(files);
  await queryClient.invalidateQueries(runsQuery);
  navigate(addressOf('/runs', { run }));
}

export function useRowOrder(): RowOrder {
  const sort = useParam('sort') ?? '';
  const column = SORT_COLUMNS.find((known) => known === sort.replace(/^-/, '')) ?? 'order';
  return {
    column,
    descending: sort.startsWith('-'),
    grouped: useParam('flat') === undefined,
    filter: useParam('filter') ?? '',
  };
}

export function setRowOrder({ column, descending, grouped }: RowOrder): void {
  const sort = `${descending ? '-' : ''}${column}`;
  setParams({ sort: sort === 'order' ? undefined : sort, flat: grouped ? undefined : 1 }, 'replace');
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

export const placeQuery = (run: RunInfo, traceId: string, order: RowOrder) =>
  queryOptions({
    queryKey: ['place', run.id, run.revision, order, traceId],
    queryFn: () => sourceOf(run.id).place(traceId, order),
    gcTime: 10_000,
  });

/** Looks in the named run, or in every open one, so that `/trace/<id>` alone is a working link. */
async function findRecord(runId: string | undefined, traceId: string) {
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
