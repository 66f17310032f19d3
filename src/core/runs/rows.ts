import { at, groupBy, sum } from '../support/lists';
import type { GroupRow, RolloutRow, Row, RowOrder } from './run-source';

type SortValue = string | number | null;

const naturally = new Intl.Collator('en', { numeric: true }).compare;

/** Missing values go last in either direction. */
function compare(left: SortValue, right: SortValue, descending: boolean): number {
  if (left === null || right === null) return Number(left === null) - Number(right === null);
  const order = typeof left === 'number' && typeof right === 'number' ? left - right : naturally(`${left}`, `${right}`);
  return descending ? -order : order;
}

function mean(values: SortValue[]): number | null {
  const numbers = values.filter((value) => typeof value === 'number');
  return numbers.length ? sum(numbers, (value) => value) / numbers.length : null;
}

/** Groups stay together and are ranked by their mean. A group of one gets no heading. */
export function arrangeRows(rollouts: readonly RolloutRow[], { column, descending, grouped }: RowOrder): Row[] {
  const sorted = [...rollouts].sort((a, b) => compare(a[column], b[column], descending));
  if (!grouped) return sorted;
  const groups = [...groupBy(sorted, (rollout) => rollout.group ?? rollout.order).values()].map((members) => {
    const first = at(members, 0)[column];
    // Arrival order ranks by the first member, so that groups keep their place while a run is being read.
    return { members, rank: column === 'order' ? first : (mean(members.map((member) => member[column])) ?? first) };
  });
  return groups
    .sort((a, b) => compare(a.rank, b.rank, descending))
    .flatMap(({ members }): Row[] =>
      members.length === 1 ? members : [headingOf(members), ...members.map((row, i) => ({ ...row, member: i + 1 }))],
    );
}

function headingOf(members: RolloutRow[]): GroupRow {
  const { group, task, step } = at(members, 0);
  const meanReward = mean(members.map((member) => member.reward));
  return { kind: 'group', id: group ?? '', task, step, size: members.length, meanReward };
}
