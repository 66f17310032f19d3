import { at } from '../support/lists';
import { childrenOf, endOf, graphOf } from './graph';
import type { Trace } from './trace';

/** A place where ids part or a node ends, with the stretch of ids that leads to it. */
interface Place {
  ids: Int32Array;
  /** By first id. */
  next: Map<number, Place>;
  /** The newest of the nodes that hold `ids`, and of those that touch their end. */
  holder: number;
  toucher: number;
}

const NOBODY = -1;

/** By node, its turn in a walk that takes the newest child first. */
function newestFirst(trace: Trace): Int32Array {
  const turns = new Int32Array(trace.nodes.length);
  const pending = [...childrenOf(trace, null)];
  for (let turn = 0, node = pending.pop(); node !== undefined; node = pending.pop()) {
    turns[node] = turn++;
    for (const child of childrenOf(trace, node)) pending.push(child);
  }
  return turns;
}

/**
 * The ids of a trace's first nodes as a prefix tree, so that a fork need not be compared with every branch before it.
 * It goes by ids alone, because two paths can hold the same ids and still cut them into nodes differently.
 */
export class EarlierPaths {
  private readonly root: Place = { ids: new Int32Array(), next: new Map(), holder: NOBODY, toucher: NOBODY };
  /** By node, for those that have been added. */
  private readonly ends: Place[] = [];
  private readonly turns: Int32Array;

  constructor(private readonly trace: Trace) {
    this.turns = newestFirst(trace);
  }

  /**
   * How many ids the path through the nodes `first` to `last` shares with any path of earlier nodes, and the node in
   * which the newest such path differs or ends. `first` must never go back.
   */
  closestTo(first: number, last: number): { node: number; length: number } {
    const { trace } = this;
    while (this.ends.length < first) this.add(this.ends.length);
    let place = this.startOf(first);
    let length = at(graphOf(trace).starts, first);
    for (let node = first; node <= last && length === graphOf(trace).starts[node]; node++) {
      const { tokenIds } = at(trace.nodes, node);
      const followed = follow(place, tokenIds);
      place = followed.passed.at(-1) ?? place;
      length += followed.length;
    }
    let node = place.toucher;
    while (endOf(trace, node) === length) {
      const child = childrenOf(trace, node).findLast((each) => each < first);
      if (child === undefined) break;
      node = child;
    }
    return { node, length };
  }

  private startOf(node: number): Place {
    const { parent } = at(this.trace.nodes, node);
    return parent === null ? this.root : at(this.ends, parent);
  }

  private add(node: number): void {
    const newest = (other: number) => (at(this.turns, node) < (this.turns[other] ?? Infinity) ? node : other);
    const { tokenIds } = at(this.trace.nodes, node);
    const start = this.startOf(node);
    const { passed, length } = follow(start, tokenIds);
    if (length < tokenIds.length) {
      const rest = { ids: tokenIds.subarray(length), next: new Map(), holder: node, toucher: node };
      (passed.at(-1) ?? start).next.set(at(tokenIds, length), rest);
      passed.push(rest);
    }
    for (const place of passed) place.holder = newest(place.holder);
    for (const place of [start, ...passed]) place.toucher = newest(place.toucher);
    this.ends.push(passed.at(-1) ?? start);
  }
}

/** The places that `ids` pass for as long as they are in the tree. Where they stop inside a stretch, it makes one. */
function follow(start: Place, ids: Int32Array): { passed: Place[]; length: number } {
  const passed: Place[] = [];
  let length = 0;
  for (let from = start; length < ids.length; ) {
    const firstId = at(ids, length);
    let to = from.next.get(firstId);
    if (!to) break;
    const stretch = to.ids;
    let same = 1;
    while (same < stretch.length && stretch[same] === ids[length + same]) same++;
    if (same < stretch.length) {
      to.ids = stretch.subarray(same);
      const next = new Map([[at(stretch, same), to]]);
      to = { ids: stretch.subarray(0, same), next, holder: to.holder, toucher: to.holder };
      from.next.set(firstId, to);
    }
    passed.push(to);
    length += same;
    from = to;
  }
  return { passed, length };
}
