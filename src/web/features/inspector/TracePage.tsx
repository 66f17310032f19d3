import { usePrefetchQuery, useQuery } from '@tanstack/react-query';
import { Braces, Play, Share } from 'lucide-react';
import { startTransition, useState } from 'react';
import { formatUrl, urlOf } from '../../../core/links/url-schema';
import { HISTORY_RUN, type Replays, replaysOf } from '../../../core/replay/replays';
import { EXAMPLES } from '../../../core/runs/examples';
import type { RunInfo } from '../../../core/runs/run-source';
import { tokenizerNameOf } from '../../../core/runs/tokenizer-name';
import { count } from '../../../core/support/words';
import { graphOf } from '../../../core/trace/graph';
import { hasTokens, type Trace } from '../../../core/trace/trace';
import { CommandButton } from '../../components/commands/CommandButton';
import { useCommands } from '../../components/commands/handlers';
import { Link } from '../../components/Link';
import { MarksBar } from '../../components/notes/MarksBar';
import { WithNavigator } from '../../components/Panes';
import { ExampleLine } from '../../components/rollouts/ExampleLine';
import { useSlots } from '../../components/slots';
import { branchOf } from '../../components/trace/named-selection';
import { type ExtraView, TraceView } from '../../components/trace/TraceView';
import { rawRecordQuery, traceQuery, useCurrentRun, useWithDerivedSpans } from '../../data/runs';
import { tokenizerOfExample, useTokenizer } from '../../data/tokenizers';
import { currentUrl, navigate, setParams, useParam } from '../../data/url';
import { LinkButton } from '../../ui/controls';
import { Contained, ErrorState, Loading, Notice } from '../../ui/feedback';
import { useAfterPaint } from '../../ui/hooks';
import { JsonEditor } from '../../ui/JsonEditor';
import { Navigator } from './Navigator';
import { FailureNotice, RolloutSummary } from './RolloutSummary';

export function TracePage({ traceId }: { traceId: string }) {
  const runId = useParam('run');
  const run = useCurrentRun();
  const query = traceQuery(runId, traceId);
  // `useQuery` alone would ask only once the page around the trace has been drawn.
  usePrefetchQuery(query);
  const { data, error, refetch, isPlaceholderData } = useQuery(query);
  // The trace is what the reader waits for, so the list beside it is drawn after it, unless it is slow to come.
  const showsNavigator = useAfterPaint(data !== undefined || error !== null);

  return (
    <>
      {run && <ExampleLine run={run} />}
      <WithNavigator width={260} navigator={run && showsNavigator && <Navigator run={run} traceId={traceId} />}>
        {error && <ErrorState title="This trace could not be opened" error={error} onRetry={refetch} />}
        {!error && (!data || !run) && <Loading>Reading the trace…</Loading>}
        {!error && data && run && (
          <div className="column" aria-busy={isPlaceholderData}>
            <Contained resetKey={data}>
              <OpenTrace run={run} {...data} />
            </Contained>
            <MarksBar run={run} traceId={traceId} />
          </div>
        )}
      </WithNavigator>
    </>
  );
}

interface OpenTraceProps {
  run: RunInfo;
  runId: string;
  trace: Trace;
  source: string;
}

function OpenTrace({ run, runId, trace: stored, source }: OpenTraceProps) {
  const { DiffView, ExportDialog, Playback, ReplayActions, ResultsView } = useSlots();
  const tokenizerName = hasTokens(stored) ? tokenizerNameOf(stored, run.settings) : undefined;
  // A replay can add tokens that an example's own table lacks.
  const example =
    run.example ??
    EXAMPLES.find(({ id, example }) => id === replaysOf(stored)?.origin.run && !example.ownTokens)?.example;
  // A replay's ids are those of its source, so it is read with the tokenizer chosen there.
  const tokenizer = useTokenizer(
    tokenizerName,
    example && tokenizerOfExample(example),
    replaysOf(stored)?.origin.run ?? runId,
  );
  const trace = useWithDerivedSpans(runId, stored, tokenizer);
  const replays = replaysOf(trace);
  const [played, setPlayed] = useState<string>();
  const canPlay = played !== trace.id && trace.nodes.some((node) => node.sampled);
  // As a transition, so that the trace stays on screen while the player's code is fetched.
  useCommands({ play: canPlay && (() => startTransition(() => setPlayed(trace.id))) });
  const tryInTemplate = () => {
    const leaf = graphOf(trace).leaves[branchOf(trace, currentUrl().params)];
    navigate(urlOf('template', { try: 'rollout', run: runId, rollout: trace.id, leaf }));
  };
  useCommands({ tryInTemplate: trace.nodes.length > 0 && tryInTemplate });
  const [exported, setExported] = useState<string>();
  const canExport = run.id === runId && played !== trace.id;
  useCommands({ exportRollout: canExport && (() => setExported(trace.id)) });
  const notices = (
    <>
      <FailureNotice trace={trace} />
      {replays && <ReplayOrigin replays={replays} />}
    </>
  );
  const summary = <RolloutSummary trace={trace} source={source} />;
  if (played === trace.id) {
    return (
      <Playback key={trace.id} trace={trace} onClose={() => setPlayed(undefined)}>
        {(shown) => <TraceView live whole={trace} trace={shown} tokenizer={tokenizer} summary={summary} />}
      </Playback>
    );
  }
  const extraViews: ExtraView[] = [{ id: 'diff', label: 'Diff', draw: (view) => <DiffView view={view} run={run} /> }];
  if (replays) extraViews.push({ id: 'replay', label: 'Replay', draw: (view) => <ResultsView {...view} /> });
  return (
    <TraceView
      trace={trace}
      run={run.id === runId ? run : undefined}
      extraViews={extraViews}
      actions={(view) => <ReplayActions view={view} run={runId} tokenizerName={tokenizerName} />}
      tools={
        <>
          {trace.nodes.length > 0 && <CommandButton id="tryInTemplate" icon={Braces} />}
          {canPlay && <CommandButton id="play" icon={Play} />}
          {canExport && <CommandButton id="exportRollout" icon={Share} />}
          {exported === trace.id && (
            <ExportDialog
              run={run}
              traceId={trace.id}
              vocabulary={tokenizer.vocabulary}
              onClose={() => setExported(undefined)}
            />
          )}
        </>
      }
      tokenizer={tokenizer}
      notices={notices}
      live={trace.calls.some((call) => call.exchange?.outcome === 'pending')}
      summary={summary}
      raw={
        replays || trace.calls.some((call) => call.exchange) ? undefined : (
          <RawRecord runId={runId} traceId={trace.id} />
        )
      }
    />
  );
}

function ReplayOrigin({ replays: { origin, results } }: { replays: Replays }) {
  const servers = new Set(results.map(({ upstream, model }) => (model ? `${upstream} (${model})` : upstream)));
  const failed = results.filter(({ error }) => error).length;
  return (
    <Notice tone={failed ? 'warning' : 'info'}>
      A copy of{' '}
      {origin.run === HISTORY_RUN ? (
        <Link to={urlOf('playground')}>a conversation in the playground</Link>
      ) : (
        <Link to={formatUrl({ page: 'trace', traceId: origin.trace, params: { run: origin.run } })}>its source</Link>
      )}
      , with results from {[...servers].join(', ')}.{' '}
      {failed > 0 && (
        <LinkButton onClick={() => setParams({ view: 'replay' })}>{count(failed, 'call')} failed.</LinkButton>
      )}
    </Notice>
  );
}

function RawRecord({ runId, traceId }: { runId: string; traceId: string }) {
  const { data, error, refetch } = useQuery(rawRecordQuery(runId, traceId));
  if (error) return <ErrorState title="The record could not be read" error={error} onRetry={refetch} />;
  return data === undefined ? (
    <Loading>Reading the record…</Loading>
  ) : (
    <JsonEditor label="The record as written" text={data} />
  );
}
