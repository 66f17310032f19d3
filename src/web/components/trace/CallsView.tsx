import { at } from '../../../core/support/lists';
import { ABSENT, decimal, duration, ellipsis, integer } from '../../../core/support/words';
import type { ModelCall, Trace, Usage } from '../../../core/trace/trace';
import { shownFinishReason } from '../../../core/trace/trace';
import { LinkButton } from '../../ui/controls';
import { EmptyState } from '../../ui/feedback';
import { Facts } from '../../ui/layout';
import { VirtualList } from '../../ui/VirtualList';
import { ErrorLines } from './ErrorLines';
import { selectAddress, startOfReply } from './selection';

export default function CallsView({ trace, selectedNode }: { trace: Trace; selectedNode?: number }) {
  const { calls } = trace;
  if (!calls.length) return <EmptyState title="No calls">This trace records no model call.</EmptyState>;
  const origin = calls.reduce((earliest, call) => Math.min(earliest, call.start ?? Infinity), Infinity);
  const length = calls.reduce((longest, call) => Math.max(longest, (call.end ?? 0) - origin), 0);
  const current = calls.findIndex((call) => call.node !== undefined && call.node === selectedNode);
  return (
    <VirtualList label="Calls" count={calls.length} estimatedHeight={130} current={current}>
      {(item) => {
        const call = at(calls, item);
        const { node, start, end } = call;
        const timed = start !== undefined && end !== undefined;
        return (
          <article className="entry" aria-current={item === current}>
            <header className="row">
              <h2>Call {item + 1}</h2>
              <span className="small muted clip">{[call.model, call.endpoint].filter(Boolean).join(' · ')}</span>
              <span className="grow" />
              {node !== undefined && (
                <LinkButton
                  className="small"
                  onClick={() =>
                    selectAddress(
                      startOfReply(trace, node),
                      undefined,
                      'push',
                      at(trace.nodes, node).tokenIds.length ? 'tokens' : 'messages',
                    )
                  }
                >
                  node {node}
                </LinkButton>
              )}
            </header>
            {timed && length > 0 && (
              <div className="call-timeline" aria-hidden>
                <i
                  data-failed={call.error !== undefined}
                  style={{ left: `${(100 * (start - origin)) / length}%`, width: `${(100 * (end - start)) / length}%` }}
                />
              </div>
            )}
            <Facts
              facts={[
                ['Sampling', describeSampling(call)],
                ['Usage', call.usage ? describeUsage(call.usage) : ABSENT],
                [
                  'Time',
                  timed ? `${duration(end - start)}, from ${duration(start - origin)} after the first call` : ABSENT,
                ],
                ['Finish reason', shownFinishReason(call) ?? ABSENT],
              ]}
            />
            {call.error && <ErrorLines error={call.error} />}
          </article>
        );
      }}
    </VirtualList>
  );
}

function describeSampling({ sampling }: ModelCall) {
  if (!sampling) return 'not recorded';
  const given = Object.entries(sampling).filter(([, value]) => value !== null);
  if (!given.length) return "none sent, so the server's defaults applied";
  return (
    <span className="mono">
      {given.map(([name, value]) => `${name}=${ellipsis(JSON.stringify(value), 200)}`).join(', ')}
    </span>
  );
}

function describeUsage({
  promptTokens,
  cachedTokens,
  completionTokens,
  reasoningTokens,
  cost,
  countedFromIds,
}: Usage): string {
  const part = (total: number | undefined, name: string, within: number | undefined, withinName: string) =>
    `${total === undefined ? ABSENT : integer(total)} ${name}${within ? ` (${integer(within)} ${withinName})` : ''}`;
  const tokens = `${part(promptTokens, 'prompt', cachedTokens, 'cached')}, ${part(completionTokens, 'completion', reasoningTokens, 'reasoning')}`;
  return `${tokens}${cost === undefined ? '' : `, cost ${decimal(cost)}`}${countedFromIds ? ', counted from the ids' : ''}`;
}
