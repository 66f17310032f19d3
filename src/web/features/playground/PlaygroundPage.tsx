import { HISTORY_RUN } from '../../../core/replay/replays';
import { ManualLink } from '../../components/ManualLink';
import './playground.css';
import { useQuery } from '@tanstack/react-query';
import { use, useEffect } from 'react';
import { recordOf } from '../../../core/recordings/history';
import { canonicalJson } from '../../../core/support/json';
import { callOf } from '../../../core/trace/trace';
import { runCommand } from '../../components/commands/handlers';
import { keyLabel } from '../../components/commands/table';
import { WithNavigator } from '../../components/Panes';
import { typosOf } from '../../components/request/typos';
import { useSlots } from '../../components/slots';
import { TraceView } from '../../components/trace/TraceView';
import { hasServer } from '../../data/environment';
import { recordedQuery } from '../../data/recorded';
import { BUNDLED } from '../../data/tokenizer-choices';
import { type Tokenizer, useTokenizer } from '../../data/tokenizers';
import { RECORDED } from '../../data/upstreams';
import { useParam } from '../../data/url';
import { Button } from '../../ui/controls';
import { EmptyState } from '../../ui/feedback';
import { CallNotice, CallSummary } from './CallReport';
import { Composer } from './Composer';
import { isRecorded, readWith, restored, useConversation } from './conversation';
import { blankDraft, changeDraft, FORM, useDraft } from './draft';
import { loadPreset } from './ServerPicker';
import { send } from './send';
import { type Target, useTarget } from './target';

export default function PlaygroundPage() {
  use(restored());
  const target = useTarget();
  // The graph keeps the tokenizer of the call it shows, whatever the form is changed to afterwards.
  const shown = useConversation((state) => (state.inFlight ? undefined : state.current));
  const isSending = useConversation((state) => state.inFlight !== undefined);
  const recorded = shown ? isRecorded(shown) : target.name === RECORDED && !target.pending;
  // A half-typed model name is not looked up: only a listed one, or one that was sent.
  const isSettled = isSending || target.upstream?.tokenizer || target.models.some(({ id }) => id === target.body.model);
  const named = shown ? shown.line.proxy.tokenizer : isSettled ? target.tokenizerName : undefined;
  const server = shown ? shown.line.proxy.upstream : target.upstream?.name;
  // With no model named, a choice can only be meant for this server.
  const tokenizer = useTokenizer(named, recorded ? BUNDLED : undefined, named ? undefined : `server:${server}`);
  const { vocabulary } = tokenizer;
  useEffect(() => vocabulary && readWith(vocabulary), [vocabulary]);
  useFirstPreset(target);
  const onSend = () => {
    // The first server stands in only until something is sent to it.
    if (target.upstream && !target.draft.upstream) changeDraft({ upstream: target.name });
    void send(target);
  };
  return (
    <WithNavigator width={360} navigator={<Composer target={target} onSend={onSend} />}>
      <Result target={target} tokenizer={tokenizer} />
    </WithNavigator>
  );
}

/** With no server and nothing typed, there is a request ready to send. */
function useFirstPreset({ upstream, pending }: Target): void {
  const first = useQuery({ ...recordedQuery, enabled: !upstream && !pending }).data?.[0];
  useEffect(() => {
    const { draft, typed } = useDraft.getState();
    const isBlank =
      typed === undefined && !typosOf(FORM).length && canonicalJson(draft.body) === canonicalJson(blankDraft().body);
    if (first && !upstream && !pending && !draft.upstream && isBlank) loadPreset(first);
  }, [first, upstream, pending]);
}

function Result({ target, tokenizer }: { target: Target; tokenizer: Tokenizer }) {
  const { ReplayActions } = useSlots();
  const { trace: committed, calls, inFlight, current } = useConversation();
  // The server cannot read calls that this browser holds, so they go with a replay as a dropped file does.
  const recordText = calls.some(({ entry }) => entry.line)
    ? async () => recordOf(calls.map(({ line }) => line))
    : undefined;
  const trace = inFlight?.preview ?? committed;
  const selectedNode = useParam('node');
  const currentCall = inFlight ? trace.calls.at(-1) : current?.call;
  if (!currentCall) {
    return (
      <EmptyState
        title="Nothing sent yet"
        actions={
          !target.upstream &&
          !target.pending && (
            <>
              {hasServer && (
                <Button look="primary" onClick={() => runCommand('localModel')}>
                  Run a local model
                </Button>
              )}
              <Button onClick={() => runCommand('editUpstreams')}>Add a server</Button>
            </>
          )
        }
      >
        {target.name === RECORDED ? 'Pick a recorded preset' : 'Write a message'} and press{' '}
        <kbd>{keyLabel('send')}</kbd>. The reply is drawn here token by token, and each call joins one graph.{' '}
        <ManualLink to="playground.md">More about the playground</ManualLink>
      </EmptyState>
    );
  }
  const selectedCall = (typeof selectedNode === 'number' ? callOf(trace, selectedNode) : undefined) ?? currentCall;
  return (
    <TraceView
      trace={trace}
      tokenizer={tokenizer}
      live={inFlight !== undefined}
      actions={(view) =>
        hasServer &&
        !inFlight && (
          <ReplayActions
            view={view}
            run={HISTORY_RUN}
            usualServer={target.name}
            recordText={recordText}
            tokenizerName={current?.line.proxy.tokenizer}
          />
        )
      }
      notices={current && !inFlight && <CallNotice trace={trace} call={currentCall} draft={current.draft} />}
      summary={<CallSummary trace={trace} call={selectedCall} />}
    />
  );
}
