import { diffArrays } from 'diff';
import { commonPrefixLength } from '../support/bytes';

/** A stretch of both sides: equal, or else replaced, where one of the two may be empty. */
export interface Hunk {
  same: boolean;
  left: [start: number, end: number];
  right: [start: number, end: number];
}

/** The search is quadratic in this, and sequences that differ more have little to align. */
const MAX_EDITS = 1500;

/** Aligns two sequences. Past the edit limit, all between their common start and end is one replaced stretch. */
export function diffSequences<Key>(left: ArrayLike<Key>, right: ArrayLike<Key>): Hunk[] {
  const head = commonPrefixLength(left, right);
  const ownRest = Array.from(left).slice(head);
  const otherRest = Array.from(right).slice(head);
  const tail = commonPrefixLength(ownRest.toReversed(), otherRest.toReversed());
  const own = ownRest.slice(0, ownRest.length - tail);
  const other = otherRest.slice(0, otherRest.length - tail);

  const hunks: Hunk[] = [];
  const extend = (same: boolean, onLeft: number, onRight: number) => {
    if (!onLeft && !onRight) return;
    let last = hunks.at(-1);
    if (last?.same !== same) {
      const from = last?.left[1] ?? 0;
      const to = last?.right[1] ?? 0;
      last = { same, left: [from, from], right: [to, to] };
      hunks.push(last);
    }
    last.left[1] += onLeft;
    last.right[1] += onRight;
  };
  extend(true, head, head);
  const changes = diffArrays(own, other, { maxEditLength: MAX_EDITS });
  for (const { added, removed, count } of changes ?? [])
    extend(!added && !removed, added ? 0 : count, removed ? 0 : count);
  if (!changes) extend(false, own.length, other.length);
  extend(true, tail, tail);
  return hunks;
}

/** A digit or a space is found in any text, so a match this short between two changes is chance. */
const MIN_MATCH_LENGTH = 3;

/** The stretches of tokens that differ, as a reader would mark them. */
export function changesBetween<Key>(left: ArrayLike<Key>, right: ArrayLike<Key>): Hunk[] {
  const changes: Hunk[] = [];
  for (const hunk of diffSequences(left, right).filter(({ same }) => !same)) {
    const last = changes.at(-1);
    if (last && hunk.left[0] - last.left[1] < MIN_MATCH_LENGTH) {
      last.left[1] = hunk.left[1];
      last.right[1] = hunk.right[1];
    } else changes.push(hunk);
  }
  return changes.flatMap((change) => aroundLongestMatch(left, right, change));
}

const MAX_SEARCH_CELLS = 1_000_000;

/** The fewest edits can spend a real match on isolated tokens. This finds it again inside a merged change. */
function aroundLongestMatch<Key>(left: ArrayLike<Key>, right: ArrayLike<Key>, change: Hunk): Hunk[] {
  const {
    left: [from, to],
    right: [otherFrom, otherTo],
  } = change;
  if (from === to && otherFrom === otherTo) return [];
  if ((to - from) * (otherTo - otherFrom) > MAX_SEARCH_CELLS) return [change];
  const runs = new Int32Array(otherTo - otherFrom + 1);
  let best = { length: 0, end: 0, otherEnd: 0 };
  for (let own = from; own < to; own++) {
    for (let step = otherTo - otherFrom; step > 0; step--) {
      const length = left[own] === right[otherFrom + step - 1] ? (runs[step - 1] ?? 0) + 1 : 0;
      runs[step] = length;
      if (length > best.length) best = { length, end: own + 1, otherEnd: otherFrom + step };
    }
  }
  const { length, end, otherEnd } = best;
  if (length < MIN_MATCH_LENGTH) return [change];
  const parts: Hunk[] = [
    { same: false, left: [from, end - length], right: [otherFrom, otherEnd - length] },
    { same: false, left: [end, to], right: [otherEnd, otherTo] },
  ];
  return parts.flatMap((part) => aroundLongestMatch(left, right, part));
}

export const changedOffsets = (hunks: Hunk[], side: 'left' | 'right') =>
  new Set(hunks.flatMap(({ [side]: [from, to] }) => Array.from({ length: to - from }, (_, step) => from + step)));
