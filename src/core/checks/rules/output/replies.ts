import { memoised, sum } from '../../../support/lists';
import { count } from '../../../support/words';
import type { Marker } from '../../../template/recognise';
import type { TraceNode } from '../../../trace/node';
import type { RawFinding } from '../../rule';
import type { RuleInput } from '../../rule-input';

/** The stretches of sampled tokens. A format that stores a whole rollout as one node has one for each turn. */
export function sampledRuns({ mask }: TraceNode): [start: number, end: number][] {
  const runs: [number, number][] = [];
  if (!mask) return runs;
  for (let start = mask.indexOf(1); start >= 0; ) {
    const next = mask.indexOf(0, start);
    const end = next < 0 ? mask.length : next;
    runs.push([start, end]);
    start = mask.indexOf(1, end);
  }
  return runs;
}

export interface Control {
  offset: number;
  marker: Marker;
}

/** The replies with the known control tokens that each sampled. */
export const repliesWithControls = memoised((input: RuleInput) =>
  input.replies.map((reply) => ({
    ...reply,
    controls: input.controlsOf(reply.node).flatMap((offset): Control | [] => {
      const marker = reply.node.mask?.[offset] ? input.markerAt(reply.node, offset) : undefined;
      return marker ? { offset, marker } : [];
    }),
  })),
);

/** A setting that is wrong in one call is wrong in the rest, and that is one finding. */
export function asOne(all: RawFinding[]): RawFinding[] {
  const [first] = all;
  if (!first || all.length === 1) return all;
  const message = `${first.message} The same goes for ${count(all.length - 1, 'more reply', 'more replies')}.`;
  return [{ ...first, message, tokens: sum(all, ({ tokens }) => tokens) }];
}
