import { useQuery } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { formatUrl } from '../../../core/links/url-schema';
import { tokenizerNameOf } from '../../../core/runs/tokenizer-name';
import type { Trace } from '../../../core/trace/trace';
import { runCommand } from '../../components/commands/handlers';
import { COMMANDS } from '../../components/commands/table';
import { Link } from '../../components/Link';
import { ManualLink } from '../../components/ManualLink';
import { hasServer } from '../../data/environment';
import { serverQuery } from '../../data/query-client';
import { traceQuery, useCurrentRun, useWithDerivedSpans } from '../../data/runs';
import { tokenizerOfExample, useTokenizer } from '../../data/tokenizers';
import { useParam } from '../../data/url';
import { Button } from '../../ui/controls';
import { EmptyState, ErrorState, Loading, Notice } from '../../ui/feedback';
import { useDraft, useSide } from './draft';
import { InputChoice, Results } from './Results';

interface Props {
  onOpenModel(name: string): void;
}

function Waiting({ children }: { children: ReactNode }) {
  return (
    <>
      <div className="toolbar tab-bar">
        <span className="grow" />
        <InputChoice />
      </div>
      {children}
    </>
  );
}

/** The results for the rollout that the URL names. */
export function RolloutResults(props: Props) {
  const [run, id] = [useParam('run'), useParam('rollout')];
  const read = useQuery({ ...traceQuery(run, id ?? ''), enabled: id !== undefined, placeholderData: undefined });
  if (read.data) return <Opened {...props} runId={read.data.runId} stored={read.data.trace} />;
  return (
    <Waiting>
      {id === undefined ? (
        <EmptyState
          title="No rollout chosen"
          actions={<Button onClick={() => runCommand('goToTrace')}>Go to Trace</Button>}
        >
          Open a rollout, and choose “{COMMANDS.tryInTemplate.title}” at the end of its tabs.{' '}
          <ManualLink to="guides/template.md">How to audit a template</ManualLink>
        </EmptyState>
      ) : read.error ? (
        <ErrorState title="The rollout could not be opened" error={read.error} onRetry={read.refetch} />
      ) : (
        <Loading>Reading the rollout…</Loading>
      )}
    </Waiting>
  );
}

function Opened({ runId, stored, onOpenModel }: Props & { runId: string; stored: Trace }) {
  const run = useCurrentRun();
  const named = tokenizerNameOf(stored, run?.settings);
  const tokenizer = useTokenizer(named, run?.example && tokenizerOfExample(run.example), runId);
  const trace = useWithDerivedSpans(runId, stored, tokenizer);
  const leaf = useParam('leaf') ?? trace.nodes.length - 1;
  const model = useQuery(serverQuery).data?.tokenizer ?? named;
  const side = useSide();
  const template = useDraft((draft) => draft[side]);
  if (!trace.nodes[leaf])
    return (
      <Waiting>
        <EmptyState title="No such message">The rollout has no node {leaf}.</EmptyState>
      </Waiting>
    );
  const isOffered = hasServer && model !== undefined && model !== template?.name;
  return (
    <>
      <Notice
        tone={template?.isExample ? 'warning' : 'info'}
        actions={
          isOffered && (
            <Button once onClick={() => onOpenModel(model)}>
              Open its template
            </Button>
          )
        }
      >
        Rollout{' '}
        <Link to={formatUrl({ page: 'trace', traceId: trace.id, params: { run: runId, node: leaf } })}>{trace.id}</Link>
        {model && ` of ${model}`}. Its ids are compared on every branch, and its messages are tried up to node {leaf}.{' '}
        {template?.isExample && <strong>The open template is the example, not this model’s.</strong>}
      </Notice>
      <Results input={{ run: runId, trace, leaf, vocabulary: tokenizer.vocabulary }} />
    </>
  );
}
