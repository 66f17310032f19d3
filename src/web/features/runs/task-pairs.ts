import type { TaskStats } from '../../../core/runs/run-source';
import { groupBy } from '../../../core/support/lists';

/** One task, in either run or both. */
export interface TaskPair {
  task: string;
  env: string | null;
  split?: string;
  own?: TaskStats;
  other?: TaskStats;
  /** This run's mean reward minus the other's. */
  difference: number | null;
}

function pairOf({ task, env, split }: TaskStats, own: TaskStats | undefined, other: TaskStats | undefined): TaskPair {
  // Rounded, so that equal means summed in another order are equal.
  const difference =
    own?.reward == null || other?.reward == null ? null : Math.round((own.reward - other.reward) * 1e9) / 1e9;
  return { task, env: env ?? other?.env ?? null, split: split ?? other?.split, own, other, difference };
}

const agree = (a?: string | null, b?: string | null) => a == null || b == null || a === b;

/** Environments and splits must agree where both runs name one, as task numbers start again in each. */
export function pairTasks(own: TaskStats[], other: TaskStats[]): TaskPair[] {
  const unpaired = groupBy(other, ({ task }) => task);
  const take = ({ task }: TaskStats, fits: (candidate: TaskStats) => boolean) => {
    const candidates = unpaired.get(task) ?? [];
    const found = candidates.findIndex(fits);
    return found < 0 ? undefined : candidates.splice(found, 1)[0];
  };
  const exact = own.map((stats) => take(stats, ({ env, split }) => env === stats.env && split === stats.split));
  const pairs = own.map((stats, i) =>
    pairOf(
      stats,
      stats,
      exact[i] ?? take(stats, ({ env, split }) => agree(env, stats.env) && agree(split, stats.split)),
    ),
  );
  return pairs.concat([...unpaired.values()].flat().map((stats) => pairOf(stats, undefined, stats)));
}

export type SortValue = string | number | null | undefined;
const naturally = new Intl.Collator('en', { numeric: true }).compare;

/** Missing values go last in either direction. */
export function sortPairs(pairs: TaskPair[], read: (pair: TaskPair) => SortValue, descending: boolean): TaskPair[] {
  return pairs.toSorted((a, b) => {
    const left = read(a);
    const right = read(b);
    if (left == null || right == null) return Number(left == null) - Number(right == null);
    const order =
      typeof left === 'number' && typeof right === 'number' ? left - right : naturally(`${left}`, `${right}`);
    return descending ? -order : order;
  });
}
