import type { Params } from '../../../core/links/url-schema';
import { at, clamp } from '../../../core/support/lists';
import type { Fork } from '../../../core/trace/forks';
import { Sequence } from '../../../core/trace/sequence';
import type { Trace } from '../../../core/trace/trace';
import { useCommands } from '../commands/handlers';
import type { GraphLayout, Lane } from '../graph/layout';
import { deselect, type Selection, selectAddress, startOfReply } from './selection';
import type { TraceViewProps } from './view-props';

/** Selects the first differing token, or the fork's first message where no token differs. */
export function selectFork(trace: Trace, fork: Fork, view?: Params['view']): void {
  const sequence = new Sequence(trace, fork.lastNode);
  const differs = fork.offset !== null && fork.offset < sequence.length;
  selectAddress(
    differs ? sequence.addressAt(fork.offset ?? 0) : { node: fork.node, offset: 0 },
    fork.branch,
    'push',
    view,
  );
}

/** From a fork's first differing token to its counterpart in the other branch, whichever of the two is showing. */
function acrossFork(trace: Trace, forks: Fork[], { branch, position }: Selection, to: number) {
  const positionIn = (fork: Fork, each: number) =>
    each === fork.branch ? fork.offset : each === fork.otherBranch ? fork.otherOffset : null;
  const fork = forks.find((each) => positionIn(each, branch) === position && positionIn(each, to) !== null);
  const counterpart = fork ? positionIn(fork, to) : null;
  const other = Sequence.ofBranch(trace, to);
  return counterpart !== null && counterpart < other.length ? other.addressAt(counterpart) : undefined;
}

export function selectLane(trace: Trace, lane: Lane): void {
  const firstReply = lane.bars.find(({ node }) => at(trace.nodes, node).sampled) ?? at(lane.bars, 0);
  if (lane.fork) selectFork(trace, lane.fork);
  else selectAddress(startOfReply(trace, firstReply.node), lane.branch);
}

/** The commands that move through a trace, whichever view is showing. */
export function useTraceNavigation({ trace, selection, forks }: TraceViewProps, { lanes }: GraphLayout): void {
  const { sequence, branch, span } = selection;
  const stepLane = (step: number) => {
    const lane = lanes[lanes.findIndex((each) => each.branch === branch) + step];
    if (!lane) return;
    const counterpart = acrossFork(trace, forks, selection, lane.branch);
    if (counterpart) selectAddress(counterpart, lane.branch);
    else selectLane(trace, lane);
  };
  const stepMessage = (step: number) => {
    const next = span ? clamp(sequence.spans.indexOf(span) + step, 0, sequence.spans.length - 1) : 0;
    selectAddress(startOfReply(trace, at(sequence.spans, next).nodeId), branch, 'replace');
  };
  const stepFork = (step: number) => {
    const current = forks.findIndex((fork) => fork.branch === branch);
    const next = current < 0 ? (step > 0 ? 0 : -1) : current + step;
    selectFork(trace, at(forks, (next + forks.length) % forks.length));
  };
  const forked = forks.length > 0;
  useCommands({
    nextBranch: forked && (() => stepLane(1)),
    previousBranch: forked && (() => stepLane(-1)),
    nextFork: forked && (() => stepFork(1)),
    previousFork: forked && (() => stepFork(-1)),
    nextMessage: () => stepMessage(1),
    previousMessage: () => stepMessage(-1),
    deselect: span && (() => deselect(branch)),
  });
}
