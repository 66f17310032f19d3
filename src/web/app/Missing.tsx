import { skipToken, useQuery } from '@tanstack/react-query';
import { type ReactNode, useEffect } from 'react';
import { type Params, urlOf } from '../../core/links/url-schema';
import type { RunInfo } from '../../core/runs/run-source';
import { count } from '../../core/support/words';
import { runCommand } from '../components/commands/handlers';
import { Link } from '../components/Link';
import { ManualLink } from '../components/ManualLink';
import { keys } from '../data/freshness';
import { describeMissingRun, runsHolding, runsQuery } from '../data/runs';
import { setParams, urlWith, useParam } from '../data/url';
import { Button } from '../ui/controls';
import { EmptyState, ErrorState, Loading, Notice } from '../ui/feedback';

function RunLinks({ label, runs, urlFor }: { label: string; runs: RunInfo[]; urlFor(params: Params): string }) {
  return (
    <nav className="run-links" aria-label={label}>
      <h3>{label}</h3>
      {runs.map(({ id, name, recording }) => (
        <Link key={id} to={() => urlFor({ run: id })}>
          {recording ? `Recording ${name}` : name}
          {recording?.live && ' (live)'}
        </Link>
      ))}
    </nav>
  );
}

function WaysOut({ title, holders, children }: { title: string; holders?: RunInfo[]; children: ReactNode }) {
  const runs = useQuery(runsQuery).data ?? [];
  const actions = (
    <>
      <Button onClick={() => runCommand('openFiles')}>Open files</Button>
      <Button onClick={() => runCommand('openFolder')}>Open folder</Button>
    </>
  );
  return (
    <EmptyState title={title} actions={actions}>
      <p role="alert">{children}</p>
      <ManualLink to="opening.md">How to open a run</ManualLink>
      {holders?.length ? (
        <RunLinks label="Open runs with a trace of this id" runs={holders} urlFor={urlWith} />
      ) : (
        <RunLinks label="Open runs" runs={runs} urlFor={(params) => urlOf('runs', params)} />
      )}
    </EmptyState>
  );
}

function useHolders(traceId: string | undefined) {
  const open = useQuery(runsQuery).data?.map(({ id }) => id);
  return useQuery({
    queryKey: keys.trace(undefined, traceId ?? '', 'runs', open),
    queryFn: traceId ? () => runsHolding(traceId) : skipToken,
    gcTime: 0,
  });
}

/** In place of a page whose run is not open. The URL stays as it is, so the page appears if the run does. */
export function MissingRun({ runId, traceId }: { runId: string; traceId?: string }) {
  // The list may be older than the run, if that is a recording.
  const { isFetchedAfterMount } = useQuery({ ...runsQuery, refetchOnMount: 'always' });
  const holders = useHolders(traceId).data;
  if (!isFetchedAfterMount) return <Loading>Opening…</Loading>;
  return (
    <WaysOut title="This run is not open" holders={holders}>
      {describeMissingRun(runId)}
    </WaysOut>
  );
}

/** A link that names no run leads to the one that has its trace. */
export function TraceWithoutRun({ traceId }: { traceId: string }) {
  const { data: holders, error, refetch } = useHolders(traceId);
  const only = holders?.length === 1 ? holders[0]?.id : undefined;
  useEffect(() => {
    if (only) setParams({ run: only }, 'replace');
  }, [only]);
  if (error) return <ErrorState title="This trace could not be opened" error={error} onRetry={refetch} />;
  if (!holders || only) return <Loading>Looking for the trace in each open run…</Loading>;
  return holders.length ? (
    <WaysOut title="Which run?" holders={holders}>
      {count(holders.length, 'open run')} have a trace "{traceId}", and the link does not say which it means.
    </WaysOut>
  ) : (
    <WaysOut title="This trace is not open">No open run has a trace "{traceId}".</WaysOut>
  );
}

export function MissingOtherRun() {
  const otherId = useParam('against');
  const runs = useQuery(runsQuery).data;
  if (!otherId || !runs || runs.some(({ id }) => id === otherId)) return null;
  const stop = <Button onClick={() => setParams({ against: undefined, show: undefined })}>Stop comparing</Button>;
  return (
    <Notice tone="warning" actions={stop}>
      <strong>The run to compare with is missing.</strong> {describeMissingRun(otherId)}
    </Notice>
  );
}
