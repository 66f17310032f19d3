import { useQuery } from '@tanstack/react-query';
import { type FormEvent, type ReactNode, useState } from 'react';
import { create } from 'zustand';
import { engineOf } from '../../../core/engines';
import type { Engine } from '../../../core/engines/engine';
import type { ReplayOptions } from '../../../core/replay/job';
import { type JsonObject, setIn } from '../../../core/support/json';
import { count, integer } from '../../../core/support/words';
import { runCommand } from '../../components/commands/handlers';
import { ModelField } from '../../components/request/ModelField';
import { aNumber, anObject, aWholeNumber, ParsedField, useFieldProblem } from '../../components/request/ParsedField';
import { useSlots } from '../../components/slots';
import { detectionQuery, RECORDED, upstreamsQuery } from '../../data/upstreams';
import { Button, Field, LinkButton, Select } from '../../ui/controls';
import { Dialog } from '../../ui/Dialog';
import { ErrorState, Notice } from '../../ui/feedback';
import { type RecordText, type ReplayState, useReplay } from './use-replay';
import { VerdictList } from './VerdictList';
import '../../components/request/request.css';
import './replay.css';

interface Props {
  title: string;
  action: string;
  run: string;
  ids(): Promise<string[]>;
  recordText?: RecordText;
  /** The upstream to offer until one is chosen. */
  usualServer?: string;
  options: ReplayOptions;
  /** The fields that say what is replayed. */
  children: ReactNode;
  /** What the job will cost on this kind of server. */
  advice?(engine: Engine): ReactNode;
  /** Why this kind of server cannot do the job, if it cannot. */
  whyNot?(engine: Engine): string | undefined;
  /** Called when the job has ended by itself with some result. */
  onFinished?(state: ReplayState): void;
  onClose(): void;
}

const useChoice = create<{ name?: string; model?: string }>(() => ({}));

const SENDING = [
  ['auto', 'Ids, if its vocabulary fits'],
  ['ids', 'Ids, even if unchecked'],
  ['messages', 'Messages'],
] as const;

export function ReplayDialog({
  title,
  action,
  run,
  ids,
  recordText,
  usualServer,
  options,
  children,
  advice,
  whyNot,
  onFinished,
  onClose,
}: Props) {
  const { UpstreamsDialog } = useSlots();
  const { data: upstreams, error, refetch } = useQuery(upstreamsQuery);
  const choice = useChoice();
  const wanted = choice.name ?? usualServer;
  const upstream = wanted && wanted !== RECORDED ? upstreams?.find((each) => each.name === wanted) : upstreams?.[0];
  // Model names belong to a server.
  const model = upstream?.name === choice.name ? choice.model : undefined;
  const detection = useQuery(detectionQuery(upstream?.name)).data;
  const [send, setSend] = useState<NonNullable<ReplayOptions['send']>>('auto');
  const [sampling, setSampling] = useState<JsonObject>({});
  const [concurrency, setConcurrency] = useState('4');
  const [adding, setAdding] = useState(false);
  const problem = useFieldProblem();
  const { job, state, stop } = useReplay();
  if (!upstreams)
    return (
      error && (
        <Dialog title={title} onClose={onClose}>
          <ErrorState title="The servers could not be listed" error={error} onRetry={refetch} />
        </Dialog>
      )
    );
  if (!upstreams.length || adding)
    return (
      <UpstreamsDialog
        start={{}}
        reason={!adding && <NoServerYet onLeave={onClose} />}
        onSaved={(saved) => useChoice.setState({ name: saved, model: undefined })}
        onClose={adding ? () => setAdding(false) : onClose}
      />
    );

  const start = (event: FormEvent) => {
    event.preventDefault();
    if (!upstream) return;
    const all = { ...options, model, send, sampling };
    job.mutate(
      { upstream: upstream.name, run, ids: ids(), recordText, options: all, concurrency: Number(concurrency) },
      {
        onSuccess: (end) =>
          !end.stopped && (end.verdicts.some(({ error }) => !error) || !end.verdicts.length) && onFinished?.(end),
      },
    );
  };
  const engine = detection && engineOf(upstream?.engine ?? detection.engine);
  // A server that did not answer may be of any kind.
  const obstacle = engine && !detection.problem ? whyNot?.(engine) : undefined;
  const servers = [...upstreams.map((each) => [each.name, each.name] as const), ['', 'Add a server…'] as const];
  return (
    <Dialog title={title} width={640} onClose={onClose}>
      <form className="stack" onSubmit={start}>
        <fieldset className="stack" disabled={job.isPending}>
          {children}
          {!upstream && <Notice tone="warning">"{wanted}" is not among your servers. Choose one below.</Notice>}
          <div className="field-grid replay-server">
            <Field label="Server">
              <Select
                value={upstream?.name ?? wanted ?? ''}
                options={upstream ? servers : [[wanted ?? '', `${wanted} (missing)`], ...servers]}
                onChange={(next) => (next ? useChoice.setState({ name: next, model: undefined }) : setAdding(true))}
              />
            </Field>
            <ModelField
              models={detection?.models ?? []}
              value={model}
              onChange={(typed) => useChoice.setState({ name: upstream?.name, model: typed })}
            />
            <Field label="Send">
              <Select
                value={send}
                options={options.mode === 'resend' ? SENDING : SENDING.slice(0, 2)}
                onChange={setSend}
              />
            </Field>
            <Field label="At a time">
              <Select
                value={concurrency}
                options={['1', '4', '16', '64'].map((each) => [each, each] as const)}
                onChange={setConcurrency}
              />
            </Field>
          </div>
          {options.mode !== 'score' && <SamplingChanges sampling={sampling} onChange={setSampling} />}
        </fieldset>
        {detection?.problem && <Notice tone="warning">{detection.problem}</Notice>}
        {obstacle ? <Notice tone="warning">{obstacle}</Notice> : engine && advice?.(engine)}
        {(problem ?? job.error) && <Notice tone="error">{problem ?? job.error?.message}</Notice>}
        <div className="row">
          {job.isPending ? (
            <Button key="stop" onClick={stop}>
              Cancel
            </Button>
          ) : (
            <Button
              key="start"
              type="submit"
              look="primary"
              disabled={!upstream || problem !== undefined || obstacle !== undefined}
            >
              {action}
            </Button>
          )}
          {job.isPending && (
            <progress
              aria-label="Replaying"
              value={state && state.traces > 1 ? state.tracesDone : undefined}
              max={state?.traces}
            />
          )}
          <span className="small muted" role="status">
            {state && describeProgress(state)}
          </span>
        </div>
      </form>
      {state && state.verdicts.length > 0 && <VerdictList state={state} onOpen={onClose} />}
    </Dialog>
  );
}

function NoServerYet({ onLeave }: { onLeave(): void }) {
  const runLocalModel = () => {
    onLeave();
    runCommand('localModel');
  };
  return (
    <Notice tone="info">
      This needs a model to answer, and there is no server yet. Add one here, or{' '}
      <LinkButton onClick={runLocalModel}>run a small model on this machine</LinkButton>.
    </Notice>
  );
}

function describeProgress({ traces, tracesDone, requests, verdicts, stopped }: ReplayState): string {
  const failed = verdicts.filter(({ error }) => error).length;
  const differing = verdicts.filter(({ same }) => same === false).length;
  const facts = [
    traces > 1 && `${integer(tracesDone)} of ${count(traces, 'rollout')}`,
    count(verdicts.length, 'call'),
    differing > 0 && `${integer(differing)} differ`,
    failed > 0 && `${integer(failed)} failed`,
    count(requests, 'request'),
  ];
  return `${stopped ? 'Cancelled; what had finished is kept. ' : ''}${facts.filter(Boolean).join(' · ')}`;
}

const COMMON = ['temperature', 'seed', 'max_tokens'];

function SamplingChanges({ sampling, onChange }: { sampling: JsonObject; onChange(sampling: JsonObject): void }) {
  const part = (common: boolean) =>
    Object.fromEntries(Object.entries(sampling).filter(([name]) => COMMON.includes(name) === common));
  return (
    <div className="field-grid replay-sampling">
      {COMMON.map((name) => (
        <ParsedField
          key={name}
          label={name}
          placeholder="as recorded"
          value={sampling[name]}
          check={name === 'temperature' ? aNumber : aWholeNumber}
          onChange={(value) => onChange(setIn(sampling, [name], value))}
        />
      ))}
      <ParsedField
        multiline
        label="Other changes"
        placeholder={'none, or {"top_k": 5}'}
        value={Object.keys(part(false)).length ? part(false) : undefined}
        check={anObject}
        onChange={(others) => onChange({ ...part(true), ...(others as JsonObject | undefined) })}
      />
    </div>
  );
}
