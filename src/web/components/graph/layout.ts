import { at, lastAtMost } from '../../../core/support/lists';
import type { Fork } from '../../../core/trace/forks';
import { endOf, graphOf } from '../../../core/trace/graph';
import { hasTokens, type Trace } from '../../../core/trace/trace';

export interface Bar {
  node: number;
  start: number;
  end: number;
}

/** The nodes that a branch does not share with a lane above it. */
export interface Lane {
  branch: number;
  bars: Bar[];
  /** The lane it leaves; absent for a root. */
  parentLane?: number;
  fork?: Fork;
}

export interface GraphLayout {
  lanes: Lane[];
  /** The right end of the longest lane. */
  extent: number;
  /** Without token ids, the axis counts messages. */
  unit: 'token' | 'message';
}

/** A lane follows each node's first child. Later forks are placed nearer to it, so that no connector crosses a bar. */
export function layOutGraph(trace: Trace, forks: Fork[]): GraphLayout {
  const { roots, children, leaves, starts, depths } = graphOf(trace);
  const unit = hasTokens(trace) ? 'token' : 'message';
  const forkAt = new Map(forks.map((fork) => [fork.node, fork]));
  const lanes: Lane[] = [];
  const pending: { first: number; parentLane?: number }[] = roots.map((first) => ({ first })).reverse();
  let extent = 1;
  for (let next = pending.pop(); next; next = pending.pop()) {
    const bars: Bar[] = [];
    for (let node: number | undefined = next.first; node !== undefined; node = at(children, node)[0]) {
      const depth = at(depths, node);
      bars.push(
        unit === 'token'
          ? { node, start: at(starts, node), end: endOf(trace, node) }
          : { node, start: depth, end: depth + 1 },
      );
      for (const first of at(children, node).slice(1).reverse()) pending.push({ first, parentLane: lanes.length });
    }
    const last = at(bars, bars.length - 1);
    extent = Math.max(extent, last.end);
    lanes.push({
      branch: lastAtMost(leaves, last.node),
      bars,
      parentLane: next.parentLane,
      fork: forkAt.get(next.first),
    });
  }
  return { lanes, extent, unit };
}

/** One bar as drawn: a message, or several that are too narrow to tell apart. */
export interface Shape extends Bar {
  lastNode: number;
  messages: number;
}

/** In multiples of the narrowest bar: room for a label, while a long branch still shows where its messages are dense. */
const WIDEST_MERGE = 32;

/** The bars within [from, to], with neighbours narrower than `narrowest` merged. `kindOf` keeps unlike bars apart. */
export function shapesOf(
  bars: Bar[],
  from: number,
  to: number,
  narrowest: number,
  kindOf: (node: number) => unknown,
): Shape[] {
  const shapes: Shape[] = [];
  const isNarrow = (bar: Bar | undefined) => bar !== undefined && bar.end - bar.start < narrowest;
  let merging = false;
  bars.forEach((bar, step) => {
    if (bar.end < from || bar.start > to) return;
    const last = shapes.at(-1);
    if (
      last &&
      merging &&
      isNarrow(bar) &&
      last.end - last.start < WIDEST_MERGE * narrowest &&
      kindOf(bar.node) === kindOf(last.node)
    ) {
      Object.assign(last, { end: bar.end, lastNode: bar.node, messages: last.messages + 1 });
      return;
    }
    shapes.push({ ...bar, lastNode: bar.node, messages: 1 });
    // A few slivers can be told apart; only a long run of them turns into noise.
    merging = [0, 1, 2, 3].every((ahead) => isNarrow(bars[step + ahead]));
  });
  return shapes;
}
