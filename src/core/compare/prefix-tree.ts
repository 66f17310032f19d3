import { commonPrefixLength } from '../support/bytes';
import { at, groupBy } from '../support/lists';

/** The stretch [start, end) that all of `members` have in common. Members are positions in the list of sequences. */
export interface PrefixNode {
  start: number;
  end: number;
  members: number[];
  /** The members that end here. */
  ending: number[];
  /** The largest first. */
  children: PrefixNode[];
}

/** The root is empty if the sequences differ from their first item. */
export function prefixTree<Key>(sequences: Key[][], members = [...sequences.keys()], start = 0): PrefixNode {
  const [first = [], ...others] = members.map((member) => at(sequences, member).slice(start));
  const end = start + Math.min(first.length, ...others.map((keys) => commonPrefixLength(first, keys)));
  const ends = (member: number) => at(sequences, member).length === end;
  const groups = groupBy(
    members.filter((member) => !ends(member)),
    (member) => at(sequences, member)[end],
  );
  const children = [...groups.values()]
    .sort((a, b) => b.length - a.length)
    .map((group) => prefixTree(sequences, group, end));
  return { start, end, members, ending: members.filter(ends), children };
}
