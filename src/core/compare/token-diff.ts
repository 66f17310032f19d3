import { diffArrays } from 'diff';
import { commonPrefixLength } from '../support/bytes';

/** A stretch of both sides: equal, or else replaced, where one of the two may be empty. */
export interface Hunk {
  same: boolean;
  left: [start: number, end: number];
  right: [start: number, end: number];
}

/** The search is quadratic in this, and sequences that differ more have little to align. */
const MOST_EDITS = 1500;

/** Aligns two sequences. Past the edit limit, all between their common start and end is one replaced stretch. */
export function diffSequences<Key>(left: ArrayLike<Key>, right: ArrayLike<Key>): Hunk[] {
  const head = commonPrefixLength(left, right);
  const [ownRest = [], otherRest = []] = [left, right].map((side) => Array.from(side).slice(head));
  const tail = commonPrefixLength(ownRest.toReversed(), otherRest.toReversed());
  const [own = [], other = []] = [ownRest, otherRest].map((rest) => rest.slice(0, rest.length - tail));

  const hunks: Hunk[] = [];
  const extend = (same: boolean, onLeft: number, onRight: number) => {
    if (!onLeft && !onRight) return;
    let last = hunks.at(-1);
    if (last?.same !== same) {
      const [from, to] = [last?.left[1] ?? 0, last?.right[1] ?? 0];
      last = { same, left: [from, from], right: [to, to] };
      hunks.push(last);
    }
    last.left[1] += onLeft;
    last.right[1] += onRight;
  };
  extend(true, head, head);
  const changes = diffArrays(own, other, { maxEditLength: MOST_EDITS });
  for (const { added, removed, count } of changes ?? [])
    extend(!added && !removed, added ? 0 : count, removed ? 0 : count);
  if (!changes) extend(false, own.length, other.length);
  extend(true, tail, tail);
  return hunks;
}
