import { useQuery } from '@tanstack/react-query';
import { useEffect } from 'react';
import type { RunInfo } from '../../../core/runs/run-source';
import { count, integer } from '../../../core/support/words';
import { tokenizerNameOf } from '../../../core/tokenizer/status';
import { hasTokens, type Trace } from '../../../core/trace/trace';
import { Link } from '../../components/Link';
import { WithNavigator } from '../../components/Panes';
import { RolloutTable } from '../../components/rollouts/RolloutTable';
import { IndexProgress, RunName } from '../../components/rollouts/RunHeader';
import { selectAddress } from '../../components/trace/selection';
import { TraceView } from '../../components/trace/TraceView';
import { addressOf, setParams, useParam } from '../../data/location';
import { rawRecordQuery, traceQuery, useCurrentRun, useWithDerivedSpans } from '../../data/runs';
import { useTokenizer } from '../../data/tokenizers';
import { LinkButton } from '../../ui/controls';
import { Contained, ErrorState, Loading, Notice } from '../../ui/feedback';
import { JsonEditor } from '../../ui/JsonEditor';
import { RolloutSummary } from './RolloutSummary';

export function TracePage({ traceId }: { traceId: string }) {
  const runId = useParam('run');
  const run = useCurrentRun();
  const { data, error, refetch, isPlaceholderData } = useQuery(traceQuery(runId, traceId));
  const foundIn = isPlaceholderData ? undefined : data?.runId;
  useEffect(() => {
    if (foundIn && run && foundIn !== run.id) setParams({ run: foundIn }, 'replace');
  }, [foundIn, run]);

  return (
    <WithNavigator width={260} navigator={run && <Navigator run={run} traceId={traceId} />}>
      {error && <ErrorState title="This trace could not be opened" error={error} onRetry={refetch} />}
      {!error && (!data || !run) && <Loading>Reading the trace…</Loading>}
      {!error && data && run && (
        <div className="column" aria-busy={isPlaceholderData}>
          <Contained resetKey={data}>
            <OpenTrace run={run} {...data} />
          </Contained>
        </div>
      )}
    </WithNavigator>
  );
}

function Navigator({ run, traceId }: { run: RunInfo; traceId: string }) {
  return (
    <>
      <div className="toolbar" style={{ minHeight: 29 }}>
        <RunName run={run} />
        <span className="grow" />
        <span className="muted" title={count(run.rollouts, 'rollout')}>
          {integer(run.rollouts)}
        </span>
      </div>
      {(!run.indexed || run.skippedCount > 0) && (
        <div className="toolbar">
          <IndexProgress run={run} />
          {run.skippedCount > 0 && (
            <Link to={addressOf('/runs', { run: run.id })}>{count(run.skippedCount, 'record')} skipped</Link>
          )}
        </div>
      )}
      <RolloutTable key={run.id} run={run} columns={['task', 'reward', 'forks']} openId={traceId} />
    </>
  );
}

interface OpenTraceProps {
  run: RunInfo;
  runId: string;
  trace: Trace;
  file: string;
  line: number;
}

function OpenTrace({ run, runId, trace, file, line }: OpenTraceProps) {
  const tokenizer = useTokenizer(
    hasTokens(trace) ? tokenizerNameOf(trace, run.settings) : undefined,
    run.example !== undefined,
  );
  const failure = trace.ok ? undefined : (trace.errors.at(-1) ?? trace.episode.errors.at(-1));
  const notices = (
    <>
      {failure && (
        <Notice tone="error">
          <strong>This rollout failed.</strong> {failure.type}: {failure.message}
        </Notice>
      )}
      {trace.problems.length > 0 && <Problems trace={trace} />}
    </>
  );
  return (
    <TraceView
      trace={useWithDerivedSpans(runId, trace, tokenizer)}
      tokenizer={tokenizer}
      notices={notices}
      live={trace.calls.some((call) => call.exchange?.outcome === 'pending')}
      summary={<RolloutSummary trace={trace} source={`${file}, line ${line}`} />}
      raw={trace.calls.some((call) => call.exchange) ? undefined : <RawRecord runId={runId} traceId={trace.id} />}
    />
  );
}

const PROBLEMS_LISTED = 100;

function Problems({ trace: { problems } }: { trace: Trace }) {
  return (
    <Notice tone="warning">
      <strong>{count(problems.length, 'problem')} in this record.</strong> Nothing was padded or trimmed to fit.
      <ul>
        {problems.slice(0, PROBLEMS_LISTED).map(({ path, message, node }) => (
          <li key={path}>
            <LinkButton
              className="mono"
              onClick={() =>
                node === undefined ? setParams({ view: 'raw' }) : selectAddress({ node, offset: 0 }, undefined)
              }
            >
              {path}
            </LinkButton>
            : {message}
          </li>
        ))}
      </ul>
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
