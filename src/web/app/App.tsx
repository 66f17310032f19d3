import './app.css';
import { useQuery } from '@tanstack/react-query';
import { useEffect, useState } from 'react';
import { type Page, urlOf } from '../../core/links/url-schema';
import type { RunInfo } from '../../core/runs/run-source';
import { handleKey, runCommand, useCommands } from '../components/commands/handlers';
import { MessagesView } from '../components/trace/TracePanes';
import { followChanges } from '../data/changes';
import { hasServer } from '../data/environment';
import { rowsQuery, runsQuery, useCurrentRun, useRowOrder } from '../data/runs';
import { tokenizerOfExample, useTokenizer } from '../data/tokenizers';
import { navigate, setParams, traceUrl, usePage, useParam, useTraceId } from '../data/url';
import { TracePage } from '../features/inspector/TracePage';
import { FileDrop } from '../features/runs/FileDrop';
import { Recordings } from '../features/runs/Recordings';
import { Contained, ErrorState, Loading, lazyDialog } from '../ui/feedback';
import { MissingOtherRun, MissingRun, TraceWithoutRun } from './Missing';
import { TopBar } from './TopBar';

const CommandDialog = lazyDialog(() => import('./CommandDialogs'));
const LocalModelDialog = lazyDialog(() => import('../features/playground/LocalModel'));

export function App() {
  const page = usePage();
  const traceId = useTraceId();
  const [dialog, setDialog] = useState<'palette' | 'help' | 'localModel'>();
  const close = () => setDialog(undefined);
  useEffect(followChanges, []);
  useCommands({
    palette: () => setDialog('palette'),
    help: () => setDialog('help'),
    localModel:
      hasServer &&
      (() => {
        if (page !== 'playground') runCommand('goToPlayground');
        setDialog('localModel');
      }),
  });
  useEffect(() => {
    // In the capture phase, so that Send and the palette also work from inside Monaco.
    addEventListener('keydown', handleKey, true);
    return () => removeEventListener('keydown', handleKey, true);
  }, []);
  return (
    <div className="column">
      <TopBar />
      <FileDrop />
      {page === 'runs' && <LoadAhead />}
      {page === 'runs' && <MissingOtherRun />}
      {hasServer && <Recordings />}
      <main className="column">
        <Contained resetKey={traceId ?? page}>
          <CurrentPage page={page} traceId={traceId} />
        </Contained>
      </main>
      {dialog === 'localModel' && <LocalModelDialog onClose={close} />}
      {dialog && dialog !== 'localModel' && <CommandDialog kind={dialog} onClose={close} />}
    </div>
  );
}

function CurrentPage({ page, traceId }: { page?: Page; traceId?: string }) {
  const run = useCurrentRun();
  const runId = useParam('run');
  const { data: runs, isLoadingError } = useQuery(runsQuery);
  if (page === 'playground' || page === 'compare' || page === 'template' || page === 'manual')
    return <LoadedPage page={page} />;
  if (isLoadingError) return <LoadedPage page="runs" />;
  if (!runId && traceId) return <TraceWithoutRun traceId={traceId} />;
  if (!runId) return <FirstRun id={runs?.[0]?.id} />;
  if (runs && !run) return <MissingRun key={runId} runId={runId} traceId={traceId} />;
  if (traceId) return <TracePage traceId={traceId} />;
  if (page === 'runs') return <LoadedPage page={page} />;
  return run ? <Landing run={run} wantsTrace={page === 'trace'} /> : <Loading>Opening…</Loading>;
}

/** Writes the run into a URL that names none, so that a copy of the URL cannot come to mean another. */
function FirstRun({ id }: { id: string | undefined }) {
  useEffect(() => {
    if (id) setParams({ run: id }, 'replace');
  }, [id]);
  return <Loading>Opening…</Loading>;
}

const PAGES = {
  runs: () => import('../features/runs/RunsPage'),
  playground: () => import('../features/playground/PlaygroundPage'),
  compare: () => import('../features/compare/ComparePage'),
  template: () => import('../features/template/TemplatePage'),
  manual: () => import('../features/manual/ManualPage'),
};

/** Not `lazy`, because React shows a fallback for at least 300 ms, however soon the code arrives. */
function LoadedPage({ page }: { page: keyof typeof PAGES }) {
  const { data, error, refetch } = useQuery({
    queryKey: ['page', page],
    queryFn: PAGES[page],
    gcTime: Infinity,
    structuralSharing: false,
  });
  if (error) return <ErrorState title="This page could not be loaded" error={error} onRetry={refetch} />;
  return data ? <data.default /> : <Loading>Loading…</Loading>;
}

/** Loads a run's vocabulary, or else the view of messages, while its table is being read, so that the first click need not wait. */
function LoadAhead() {
  const run = useCurrentRun();
  useTokenizer(run?.tokenizer, run?.example && tokenizerOfExample(run.example), run?.id);
  const opensOnMessages = run !== undefined && run.rollouts > 0 && !run.tokenizer;
  useEffect(() => {
    if (opensOnMessages) MessagesView.preload();
  }, [opensOnMessages]);
  return null;
}

/** An example opens on a trace that shows what the tool does, and any other run on its table. */
function Landing({ run, wantsTrace }: { run: RunInfo; wantsTrace: boolean }) {
  const rows = useQuery({ ...rowsQuery(run, useRowOrder(), 0), enabled: wantsTrace });
  const traceId = wantsTrace ? rows.data?.rows.find((row) => row.kind === 'rollout')?.id : run.example?.firstTrace;
  const ready = !wantsTrace || !rows.isPending;
  useEffect(() => {
    if (ready) navigate(traceId ? traceUrl(run.id, traceId) : urlOf('runs', { run: run.id }), 'replace');
  }, [ready, run.id, traceId]);
  return null;
}
