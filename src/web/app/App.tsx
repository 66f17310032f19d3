import './app.css';
import { useQuery } from '@tanstack/react-query';
import { useEffect, useState } from 'react';
import type { RunInfo } from '../../core/runs/run-source';
import { handleKey, useCommands } from '../components/commands/handlers';
import { hasServer } from '../data/environment';
import { addressOf, navigate, traceAddress, traceIdIn, usePath } from '../data/location';
import { useReaderFailure } from '../data/reader';
import { rowsQuery, runsQuery, useCurrentRun, useRowOrder, useRunPolling } from '../data/runs';
import { tokenizerOfExample, useTokenizer } from '../data/tokenizers';
import { TracePage } from '../features/inspector/TracePage';
import { FileDrop } from '../features/runs/FileDrop';
import { Recordings } from '../features/runs/Recordings';
import { Contained, ErrorNotice, ErrorState, Loading, lazyDialog } from '../ui/feedback';
import { reloadIfServed } from '../ui/missing-code';
import { chooseTheme } from '../ui/theme';
import { TopBar } from './TopBar';

const CommandDialog = lazyDialog(() => import('./CommandDialogs'));

export function App() {
  const path = usePath();
  const [dialog, setDialog] = useState<'palette' | 'help'>();
  const { error } = useReaderFailure();
  useRunPolling();
  useCommands({
    palette: () => setDialog('palette'),
    help: () => setDialog('help'),
    lightTheme: () => chooseTheme('light'),
    darkTheme: () => chooseTheme('dark'),
    systemTheme: () => chooseTheme('system'),
  });
  useEffect(() => {
    // In the capture phase, so that Send and the palette also work from inside Monaco.
    addEventListener('keydown', handleKey, true);
    return () => removeEventListener('keydown', handleKey, true);
  }, []);
  return (
    <div className="column">
      <TopBar />
      {error && <ErrorNotice title="No trace can be read" error={error} onRetry={reloadIfServed} />}
      <FileDrop />
      {path === '/runs' && <TokenizerAhead />}
      {hasServer && <Recordings />}
      <main className="column">
        <Contained resetKey={path}>
          <Page path={path} />
        </Contained>
      </main>
      {dialog && <CommandDialog kind={dialog} onClose={() => setDialog(undefined)} />}
    </div>
  );
}

function Page({ path }: { path: string }) {
  const run = useCurrentRun();
  const failed = useQuery(runsQuery).isLoadingError;
  const traceId = traceIdIn(path);
  if (traceId) return <TracePage traceId={traceId} />;
  if (path === '/playground' || path === '/compare' || path === '/runs') return <LoadedPage path={path} />;
  if (failed) return <LoadedPage path="/runs" />;
  return run ? <Landing run={run} wantsTrace={path.startsWith('/trace')} /> : <Loading>Opening…</Loading>;
}

const PAGES = {
  '/runs': () => import('../features/runs/RunsPage'),
  '/playground': () => import('../features/playground/PlaygroundPage'),
  '/compare': () => import('../features/compare/ComparePage'),
};

/** Not `lazy`, because React shows a fallback for at least 300 ms, however soon the code arrives. */
function LoadedPage({ path }: { path: keyof typeof PAGES }) {
  const { data, error, refetch } = useQuery({
    queryKey: ['page', path],
    queryFn: PAGES[path],
    gcTime: Infinity,
    structuralSharing: false,
  });
  if (error) return <ErrorState title="This page could not be loaded" error={error} onRetry={refetch} />;
  return data ? <data.default /> : <Loading>Loading…</Loading>;
}

/** Loads a run's vocabulary while its table is being read, so that the first click need not wait for it. */
function TokenizerAhead() {
  const run = useCurrentRun();
  useTokenizer(run?.tokenizer, run?.example && tokenizerOfExample(run.example));
  return null;
}

/** An example opens on a trace that shows what the tool does, and any other run on its table. */
function Landing({ run, wantsTrace }: { run: RunInfo; wantsTrace: boolean }) {
  const rows = useQuery({ ...rowsQuery(run, useRowOrder(), 0), enabled: wantsTrace });
  const traceId = wantsTrace ? rows.data?.rows.find((row) => row.kind === 'rollout')?.id : run.example?.firstTrace;
  const ready = !wantsTrace || !rows.isPending;
  useEffect(() => {
    if (ready) navigate(traceId ? traceAddress(run.id, traceId) : addressOf('/runs', { run: run.id }), 'replace');
  }, [ready, run.id, traceId]);
  return null;
}
