import { useMutation } from '@tanstack/react-query';
import { Ellipsis } from 'lucide-react';
import { lazy, Suspense, useState } from 'react';
import { lacksExactIds, whyNoBranch } from '../../../core/replay/exact-ids';
import type { ReplayOptions } from '../../../core/replay/job';
import { runCommand, useCommands } from '../../components/commands/handlers';
import { COMMANDS, tooltipOf } from '../../components/commands/table';
import { type SlotProps, useSlots } from '../../components/slots';
import { Button, IconButton } from '../../ui/controls';
import { ErrorNotice, lazyDialog, Notice } from '../../ui/feedback';
import { Menu } from '../../ui/Menu';
import { explained } from '../../ui/terms';

const FetchExactTokens = lazy(() => import('./FetchExactTokens'));
const TraceReplayDialog = lazyDialog(() => import('./TraceReplayDialog'));

/** The ways from the selected token to a live server. */
export function ReplayActions({
  view,
  run,
  recordText,
  usualServer = view.trace.calls.find((call) => call.exchange?.proxy)?.exchange?.proxy?.upstream,
  tokenizerName,
}: SlotProps['ReplayActions']) {
  const [mode, setMode] = useState<ReplayOptions['mode']>();
  const { trace, selection } = view;
  const replies = selection.sequence.spans.filter(({ node }) => node.sampled);
  // A prompt message belongs to the call that answers it.
  const call = (replies.find(({ nodeId }) => nodeId >= (selection.span?.nodeId ?? Infinity)) ?? replies.at(-1))?.nodeId;
  const hasCall = call !== undefined;
  const { span, position } = selection;
  const address = span && { node: span.nodeId, offset: (position ?? span.start) - span.start };
  const hasToken = address !== undefined && position !== undefined;
  const obstacle = hasToken ? whyNoBranch(trace, address.node, address.offset) : undefined;
  const canBranch = hasToken && !obstacle;
  const canFetch = span && !view.live && lacksExactIds(span.node);
  const slots = useSlots();
  const handOver = useMutation({
    mutationFn: ({ to, node }: { to: 'openInPlayground' | 'sendToCompare'; node: number }) =>
      slots[to]({ trace, node, tokenizerName, label: `${trace.episode.task ?? trace.id}, node ${node}` }),
  });
  useCommands({
    branchHere: canBranch && (() => setMode('branch')),
    resend: hasCall && (() => setMode('resend')),
    score: hasCall && (() => setMode('score')),
    openInPlayground: hasCall && (() => handOver.mutate({ to: 'openInPlayground', node: call })),
    sendToCompare: hasCall && (() => handOver.mutate({ to: 'sendToCompare', node: call })),
  });
  const more = (['openInPlayground', 'sendToCompare'] as const).map((id) => ({
    label: COMMANDS[id].title,
    disabled: !hasCall,
    run: () => runCommand(id),
  }));
  return (
    <>
      <div className="toolbar replay-actions">
        <Button
          {...explained('Branch here', obstacle ?? tooltipOf('branchHere'))}
          disabled={!canBranch}
          onClick={() => setMode('branch')}
        >
          Branch here
        </Button>
        <Button {...explained('Re-send', tooltipOf('resend'))} disabled={!hasCall} onClick={() => setMode('resend')}>
          Re-send
        </Button>
        <Button {...explained('Get logprobs', tooltipOf('score'))} disabled={!hasCall} onClick={() => setMode('score')}>
          Get logprobs
        </Button>
        <Menu trigger={<IconButton icon={Ellipsis} label="More for this call" />} items={more} />
      </div>
      {canFetch && address && (
        <Notice tone="info">
          Branching and recomputing logprobs stop where this reply lacks a token or an id.
          <Suspense>
            <FetchExactTokens
              key={`${trace.id} ${address.node}`}
              trace={trace}
              address={address}
              run={run}
              recordText={recordText}
              usualServer={usualServer}
            />
          </Suspense>
        </Notice>
      )}
      {handOver.isError && (
        <ErrorNotice
          title="The call could not be opened"
          error={handOver.error}
          onRetry={() => handOver.mutate(handOver.variables)}
        />
      )}
      {mode && (
        <TraceReplayDialog
          mode={mode}
          view={view}
          run={run}
          recordText={recordText}
          usualServer={usualServer}
          call={call}
          onClose={() => setMode(undefined)}
        />
      )}
    </>
  );
}
