import { memoised, sum } from '../../../support/lists';
import { count } from '../../../support/words';
import type { Vocabulary } from '../../../tokenizer/vocabulary';
import type { TraceNode } from '../../../trace/node';
import { type Marker, markersOf } from '../../markers';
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

/** Control tokens sit together at one end of most vocabularies, so two comparisons rule out nearly every token. */
const markerRange = memoised((vocabulary: Vocabulary): [number, number] => {
  const ids = [...markersOf(vocabulary).keys()];
  return [Math.min(...ids), Math.max(...ids)];
});

function findControls(input: RuleInput, node: TraceNode): Control[] {
  const { vocabulary } = input;
  const { tokenIds, pieces } = node;
  const controls: Control[] = [];
  if (!vocabulary && !pieces) return controls;
  const [lowest, highest] = vocabulary && !pieces ? markerRange(vocabulary) : [-1, 2 ** 31 - 1];
  for (const [start, end] of sampledRuns(node))
    for (let offset = start; offset < end; offset++) {
      const id = tokenIds[offset] ?? -1;
      if (id < lowest || id > highest) continue;
      const marker = input.markerAt(node, offset);
      if (marker) controls.push({ offset, marker });
    }
  return controls;
}

/** The replies with the control tokens that each sampled, found in one pass for all rules. */
export const repliesWithControls = memoised((input: RuleInput) =>
  input.replies.map((reply) => ({ ...reply, controls: findControls(input, reply.node) })),
);

export const endsText = (marker: Marker | undefined) => marker === 'stop' || marker === 'end';

/** A setting that is wrong in one call is wrong in the rest, and that is one finding. */
export function asOne(all: RawFinding[]): RawFinding[] {
  const [first] = all;
  if (!first || all.length === 1) return all;
  const message = `${first.message} The same goes for ${count(all.length - 1, 'more reply', 'more replies')}.`;
  return [{ ...first, message, tokens: sum(all, ({ tokens }) => tokens) }];
}
