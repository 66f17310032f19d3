import { ascending, sortedPositions, sortRange } from './sort-rows';
import { codeAt, type RowTable } from './table';

/** Positions among the listed rows, with each group's side by side. A row with no group is a group of one. */
interface Groups {
  members: Int32Array;
  /** By group, where its members start; and last, where they all end. */
  starts: Int32Array;
}

function groupsOf(table: RowTable, rows: Int32Array): Groups {
  const codes = table.column('group');
  const groupOfCode = new Int32Array(table.words.length).fill(-1);
  const groupOf = new Int32Array(rows.length);
  const starts = new Int32Array(rows.length + 1);
  let count = 0;
  for (let position = 0; position < rows.length; position++) {
    const code = codeAt(codes, rows[position] as number);
    if (code >= 0 && groupOfCode[code] === -1) groupOfCode[code] = count++;
    const group = code >= 0 ? (groupOfCode[code] as number) : count++;
    groupOf[position] = group;
    (starts[group + 1] as number)++;
  }
  for (let group = 0; group < count; group++) (starts[group + 1] as number) += starts[group] as number;
  const members = new Int32Array(rows.length);
  const free = starts.slice(0, count);
  for (let position = 0; position < rows.length; position++)
    members[(free[groupOf[position] as number] as number)++] = position;
  return { members, starts: starts.subarray(0, count + 1) };
}

/** Sorts `groups` by a key of each. Equal ones keep their order. */
function sortGroups(groups: Int32Array, keyOf: (group: number) => number, descending: boolean): Int32Array {
  const keys = new Float64Array(groups.length);
  for (let place = 0; place < groups.length; place++) keys[place] = keyOf(groups[place] as number);
  const sorted = sortedPositions(ascending(keys, descending));
  for (let place = 0; place < sorted.length; place++) sorted[place] = groups[sorted[place] as number] as number;
  return sorted;
}

/** In the order in which their first members would be listed without groups. */
function byFirstMember({ members, starts }: Groups, keys: Float64Array, descending: boolean): Int32Array {
  const firstOf = (group: number) => members[starts[group] as number] as number;
  const groups = new Int32Array(starts.length - 1);
  for (let group = 0; group < groups.length; group++) groups[group] = group;
  return sortGroups(sortGroups(groups, firstOf, false), (group) => keys[firstOf(group)] as number, descending);
}

function meanKey({ members, starts }: Groups, keys: Float64Array, group: number): number {
  let total = 0;
  let counted = 0;
  for (let member = starts[group] as number; member < (starts[group + 1] as number); member++) {
    const key = keys[members[member] as number] as number;
    if (Number.isNaN(key)) continue;
    total += key;
    counted++;
  }
  return total / counted;
}

function list(rows: Int32Array, { members, starts }: Groups, order: Int32Array) {
  const entries = new Int32Array(rows.length + order.length);
  const headed = new Uint8Array(entries.length);
  let length = 0;
  for (let rank = 0; rank < order.length; rank++) {
    const start = starts[order[rank] as number] as number;
    const end = starts[(order[rank] as number) + 1] as number;
    const hasHeading = end - start > 1 ? 1 : 0;
    if (hasHeading) entries[length++] = start - end;
    for (let member = start; member < end; member++) {
      headed[length] = hasHeading;
      entries[length++] = rows[members[member] as number] as number;
    }
  }
  return { entries: entries.subarray(0, length), headed };
}

/** An `Arrangement`'s entries with groups kept together. Sorting each group by itself is far quicker than sorting all rows. */
export function groupedOrder(
  table: RowTable,
  rows: Int32Array,
  keys: Float64Array,
  { descending, byMean }: { descending: boolean; byMean: boolean },
) {
  const groups = groupsOf(table, rows);
  const { members, starts } = groups;
  const signed = ascending(keys, descending);
  for (let group = 1; group < starts.length; group++)
    sortRange(members, signed, starts[group - 1] as number, starts[group] as number);
  const order = byFirstMember(groups, keys, descending);
  return list(rows, groups, byMean ? sortGroups(order, (group) => meanKey(groups, keys, group), descending) : order);
}
