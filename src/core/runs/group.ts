import { quoted } from './filter';
import type { RolloutRow, Row, RunSource } from './run-source';

/** A larger group is a whole run's worth of one task, which the table lists better. */
export const MEMBERS_LISTED = 1000;

/** All but `members` is of the whole group, however large. */
export interface Group {
  /** In file order: the first `MEMBERS_LISTED`, and the best and worst wherever they are. */
  members: RolloutRow[];
  size: number;
  meanReward: number | null;
  /** Both are absent unless two rewards differ. */
  best?: RolloutRow;
  worst?: RolloutRow;
}

const rolloutsIn = (rows: Row[]) => rows.filter((row) => row.kind === 'rollout');

export async function readGroup(source: RunSource, group: string): Promise<Group> {
  const read = (column: string, descending: boolean, offset: number, limit: number) =>
    source.rows({ column, descending, grouped: true, filter: `group=${quoted(group)}` }, offset, limit);
  const [highest, lowest] = await Promise.all([read('reward', true, 0, 2), read('reward', false, 0, 2)]);
  const [best] = rolloutsIn(highest.rows);
  const [worst] = rolloutsIn(lowest.rows);
  const heading = highest.rows.find((row) => row.kind === 'group');
  const first = rolloutsIn((await read('order', false, heading ? 1 : 0, MEMBERS_LISTED)).rows);
  const extremes = best && worst && best.reward !== worst.reward ? { best, worst } : {};
  const later = Object.values(extremes).filter((row) => !first.some(({ id }) => id === row.id));
  return {
    members: [...first, ...later.sort((a, b) => a.order - b.order)],
    size: highest.matching,
    meanReward: (heading ? heading.meanReward : best?.reward) ?? null,
    ...extremes,
  };
}
