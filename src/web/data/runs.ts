import { keepPreviousData, queryOptions, skipToken, useQuery } from '@tanstack/react-query';
import { transfer } from 'comlink';
import { useEffect } from 'react';
import { urlOf } from '../../core/links/url-schema';
import { unpackTrace } from '../../core/recordings/lazy-wire';
import { type RowOrder, RUN_COLUMNS, type RunInfo } from '../../core/runs/run-source';
import type { SentTrace } from '../../core/runs/sent-trace';
import { decodePlainData } from '../../core/support/plain-data';
import { errorText } from '../../core/support/words';
import { lacksSpans, type Trace } from '../../core/trace/trace';
import type { DroppedRun } from './dropped-files';
import { keys, refreshChangedRuns } from './freshness';
import { queryClient } from './query-client';
import { reader } from './reader';
import { listRuns, openInWorker, recordUrl, sourceOf, withTokenizer } from './run-sources';
import type { Tokenizer } from './tokenizers';
import { currentUrl, navigate, setParams, useParam } from './url';

export const runsQuery = queryOptions({
  queryKey: keys.runs,
  queryFn: async ({ client }) => {
    const runs = await listRuns();
    refreshChangedRuns(client, client.getQueryData(keys.runs) ?? [], runs);
    return runs;
  },
});

const listed = (runId: string) => queryClient.getQueryData(runsQuery.queryKey)?.find(({ id }) => id === runId);

export function describeMissingRun(id: string): string {
  if (id.startsWith('dropped-')) return 'It came from dropped files, which a reload forgets: drop them again.';
  if (id.startsWith('recording-'))
    return `The recording first named "${id.slice('recording-'.length)}" was deleted, or is in another data folder.`;
  return `No open run has the id "${id}". Start Tokenloupe with that run's path, and this link will work.`;
}

export const FILE_ORDER: RowOrder = { column: 'order', descending: false, grouped: true, filter: '' };

/** The run that the URL names, if it is open. */
export function useCurrentRun(): RunInfo | undefined {
  const id = useParam('run');
  const run = useQuery(runsQuery).data?.find((each) => each.id === id);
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

/** Shows the first run that opens, unless the URL was waiting for one of them. Rejects with the causes if any does not open. */
export async function openDroppedRuns(runs: DroppedRun[]): Promise<void> {
  const ids: string[] = [];
  const failures: string[] = [];
  for (const run of runs)
    await openInWorker(run).then(
      (id) => ids.push(id),
      (error: unknown) => failures.push(`${run.name}: ${errorText(error)}`),
    );
  if (ids.length) {
    const { run, against, againstRun } = currentUrl().params;
    const isAwaited = ids.some((id) => [run, against, againstRun].includes(id) && !listed(id));
    await queryClient.invalidateQueries(runsQuery);
    // Files that were dropped before may have been edited since.
    void queryClient.invalidateQueries({ predicate: ({ queryKey }) => ids.some((id) => id === queryKey[1]) });
    if (!isAwaited) navigate(urlOf('runs', { run: ids[0] }));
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

/** Fetched afresh, since a recording may have begun a moment ago. */
const listAfresh = () => queryClient.fetchQuery({ ...runsQuery, staleTime: 0 });

/** A row is cheaper to ask for, but only asking for the record waits until the run has been read. */
const holds = async (runId: string, traceId: string) =>
  Boolean((await sourceOf(runId).findRow(traceId, FILE_ORDER)) ?? (await sourceOf(runId).record(traceId)));

/** Ids are unique only within a run: two launches of an eval, or of one session, share them. */
export async function runsHolding(traceId: string): Promise<RunInfo[]> {
  const open = await listAfresh();
  const held = await Promise.all(open.map(({ id }) => holds(id, traceId)));
  return open.filter((_run, i) => held[i]);
}

/** The run that an id alone stands for: `nearRun` if it has the trace, or else the only one that does. */
async function findRun(traceId: string, nearRun: string | undefined): Promise<string> {
  if (nearRun && (await holds(nearRun, traceId))) return nearRun;
  const [only, ...others] = await runsHolding(traceId);
  if (!only) throw new Error(`No open run has a trace "${traceId}".`);
  if (!others.length) return only.id;
  const names = [only, ...others].map(({ name }) => name).join(', ');
  throw new Error(`Several open runs have a trace "${traceId}": ${names}. Give its link, which names the run.`);
}

const noTrace = (traceId: string) => new Error(`The run has no trace "${traceId}".`);

async function openRun(runId: string): Promise<RunInfo> {
  const run = listed(runId) ?? (await listAfresh()).find(({ id }) => id === runId);
  if (!run) throw new Error(`Its run is not open. ${describeMissingRun(runId)}`);
  return run;
}

/** The proxy's recordings are parsed here, where a growing session is read on from its last call and the proxy is spared. */
export const isReadInPage = (run: RunInfo) => run.recording !== undefined;

/** For a run that is listed, it asks before it first waits, so that the answer is made while the page draws. */
async function readTrace(runId: string, traceId: string, tokenizer: Partial<Tokenizer> = {}) {
  const sent = isReadInPage(listed(runId) ?? (await openRun(runId)))
    ? await reader().trace(recordUrl(runId, traceId), traceId, tokenizer.vocabulary?.table)
    : await withTokenizer(runId, tokenizer, (source, key) => source.trace(traceId, key)).then(
        (bytes) => bytes && decodePlainData<SentTrace>(bytes.buffer as ArrayBuffer),
      );
  if (!sent) throw noTrace(traceId);
  return { trace: unpackTrace(sent.packed), source: sent.source };
}

// Traces are large, so they are neither compared deeply nor kept for long.
const LARGE = { structuralSharing: false, gcTime: 30_000 };

/** Undefined if the run cannot tell just now. */
const versionOf = async (runId: string, traceId: string) =>
  (
    await sourceOf(runId)
      .findRow(traceId, FILE_ORDER)
      .catch(() => null)
  )?.version;

export function traceQuery(runId: string | undefined, traceId: string, nearRun?: string) {
  const options = queryOptions({
    ...LARGE,
    queryKey: runId ? keys.trace(runId, traceId) : keys.trace(nearRun, traceId, 'or elsewhere'),
    queryFn: async () => {
      const foundIn = runId ?? (await findRun(traceId, nearRun));
      // Asked first, so that a change during the read is not missed; not awaited, so that it delays nothing.
      const version = versionOf(foundIn, traceId);
      return { ...(await readTrace(foundIn, traceId)), runId: foundIn, version };
    },
    placeholderData: keepPreviousData,
  });
  async function hasChanged(): Promise<boolean> {
    const shown = queryClient.getQueryData(options.queryKey);
    const now = shown && (await versionOf(shown.runId, traceId));
    return now !== undefined && now !== (await shown?.version);
  }
  return { ...options, meta: { hasChanged } };
}

/** For the moment a rollout is chosen, so that it is read while the page around it is drawn. */
export const prefetchTrace = (runId: string, traceId: string) =>
  void queryClient.prefetchQuery(traceQuery(runId, traceId));

/** Streams and recordings have prompt ids but no spans. With a tokenizer those can be derived, so they are read again. */
export function useWithDerivedSpans(runId: string, trace: Trace, tokenizer: Tokenizer): Trace {
  const { status, vocabulary } = tokenizer;
  const derive = async () => (await readTrace(runId, trace.id, tokenizer)).trace;
  const queryFn = lacksSpans(trace) && vocabulary ? derive : skipToken;
  return useQuery({ ...LARGE, queryKey: keys.trace(runId, trace.id, 'with spans', status), queryFn }).data ?? trace;
}

export const rawRecordQuery = (runId: string, traceId: string) =>
  queryOptions({
    ...LARGE,
    queryKey: keys.trace(runId, traceId, 'raw'),
    async queryFn() {
      const record = await sourceOf(runId).record(traceId);
      if (!record) throw noTrace(traceId);
      return reader().formatRecord(transfer(record, [record.bytes.buffer]));
    },
  });
