import type { TableView } from './queries';
import type { RolloutStats, RunSteps, TaskStats } from './run-source';
import type { RowTable } from './table';

/** A mean that leaves out NaN, and is null without any value. */
class Mean {
  private total = 0;
  private weight = 0;

  add(value: number, weight = 1): void {
    if (!Number.isFinite(value * weight)) return;
    this.total += value * weight;
    this.weight += weight;
  }

  get value(): number | null {
    return this.weight ? this.total / this.weight : null;
  }
}

function tally<Key, Entry>(
  rows: Int32Array,
  keyOf: (row: number) => Key | undefined,
  create: (row: number) => Entry,
  add: (entry: Entry, row: number) => void,
) {
  const entries = new Map<Key, Entry>();
  for (const row of rows) {
    const key = keyOf(row);
    if (key === undefined) continue;
    const entry = entries.get(key) ?? create(row);
    entries.set(key, entry);
    add(entry, row);
  }
  return [...entries];
}

const STRETCHES = 100;
const PLAIN_MEANS = ['reward', 'sampled', 'truncated', 'forks'] as const;

/** What a run's charts are drawn against, and where each row lies on it. */
export function axisOf(table: RowTable) {
  const steps = table.column('step');
  const first = steps.find((step) => !Number.isNaN(step));
  const hasSteps = steps.some((step) => !Number.isNaN(step) && step !== first);
  const width = hasSteps ? 1 : Math.max(1, Math.ceil(table.length / STRETCHES));
  const keyOf = (row: number) =>
    hasSteps ? (Number.isNaN(steps[row]) ? undefined : steps[row]) : row - (row % width) + 1;
  return { axis: hasSteps ? ('step' as const) : ('order' as const), width, keyOf };
}

export function stepsOf(view: TableView, filter: string): RunSteps {
  const { table } = view;
  const { axis, width, keyOf } = axisOf(table);
  const create = () => ({
    rollouts: 0,
    groups: new Set<number>(),
    reward: new Mean(),
    sampled: new Mean(),
    truncated: new Mean(),
    forks: new Mean(),
    zeroAdvantage: new Mean(),
    mismatch: new Mean(),
  });
  const sizes = new Int32Array(table.words.length);
  for (const group of table.column('group')) sizes[group] = (sizes[group] ?? 0) + 1;

  const add = (entry: ReturnType<typeof create>, row: number) => {
    entry.rollouts++;
    // A rollout without token ids has no known length, which is not a length of 0.
    for (const name of PLAIN_MEANS)
      if (name !== 'sampled' || table.number('tokens', row) > 0) entry[name].add(table.number(name, row));
    entry.mismatch.add(table.number('mismatch', row), table.number('sampled', row));
    const group = table.number('group', row);
    if ((sizes[group] ?? 0) < 2 || entry.groups.has(group) || Number.isNaN(table.number('reward', row))) return;
    entry.groups.add(group);
    entry.zeroAdvantage.add(Number(view.hasZeroAdvantage(row)));
  };
  const statsOf = (entry: ReturnType<typeof create>): RolloutStats => ({
    rollouts: entry.rollouts,
    reward: entry.reward.value,
    sampled: entry.sampled.value,
    truncated: entry.truncated.value,
    forks: entry.forks.value,
    zeroAdvantage: entry.zeroAdvantage.value,
    mismatch: entry.mismatch.value,
  });
  const seriesOf = (rows: Int32Array) => {
    const overall = create();
    for (const row of rows) add(overall, row);
    return {
      steps: tally(rows, keyOf, create, add)
        .sort(([a], [b]) => a - b)
        .map(([step, entry]) => ({ step, ...statsOf(entry) })),
      overall: statsOf(overall),
    };
  };
  const rows = view.filter(filter);
  const splits = table.column('split');
  const isEvaluation = (row: number) => table.words[splits[row] ?? -1] === 'eval';
  const has = (evaluation: boolean) =>
    table.ids.some((_id, row) => isEvaluation(row) === evaluation && table.isPresent(row));
  if (!splits.length || !has(true) || !has(false)) return { axis, width, ...seriesOf(rows) };
  return {
    axis,
    width,
    ...seriesOf(rows.filter((row) => !isEvaluation(row))),
    evaluation: seriesOf(rows.filter(isEvaluation)),
  };
}

export function tasksOf(view: TableView, filter: string): TaskStats[] {
  const { table } = view;
  const keyOf = (row: number) =>
    Number.isNaN(table.number('task', row))
      ? undefined
      : `${table.number('env', row)} ${table.number('split', row)} ${table.number('task', row)}`;
  const create = (best: number) => ({ best, rollouts: 0, reward: new Mean(), sampled: new Mean() });
  return tally(view.filter(filter), keyOf, create, (entry, row) => {
    entry.rollouts++;
    entry.reward.add(table.number('reward', row));
    if (table.number('tokens', row) > 0) entry.sampled.add(table.number('sampled', row));
    const own = table.number('reward', row);
    const best = table.number('reward', entry.best);
    if (own > best || (Number.isNaN(best) && !Number.isNaN(own))) entry.best = row;
  }).map(([, { best, rollouts, reward, sampled }]) => {
    const text = (name: 'task' | 'env' | 'split') => table.words[table.number(name, best)];
    return {
      task: text('task') ?? '',
      env: text('env') ?? null,
      split: text('split'),
      rollouts,
      reward: reward.value,
      sampled: sampled.value,
      trace: table.ids[best] ?? '',
    };
  });
}

function valuesOf(table: RowTable, name: 'run' | 'split'): string[] {
  const codes = new Set<number>();
  table.column(name).forEach((code, row) => {
    if (code >= 0 && !codes.has(code) && table.isPresent(row)) codes.add(code);
  });
  return [...codes].flatMap((code) => table.words[code] ?? []);
}

export function countRows(table: RowTable) {
  const groups = table.column('group');
  const slots = table.column('slot');
  const traceless = table.column('traceless');
  const seen = new Uint8Array(table.words.length);
  const counts = { rollouts: 0, groups: 0, episodes: 0, traces: 0, unmeasured: 0 };
  for (let row = 0; row < table.length; row++) {
    if (!table.isPresent(row)) continue;
    const group = groups[row] ?? Number.NaN;
    counts.rollouts++;
    if (!seen[group]) counts.groups++;
    seen[group] = 1;
    if (!slots[row]) counts.episodes++;
    if (!traceless[row]) counts.traces++;
    if (table.isDue(row)) counts.unmeasured++;
  }
  return {
    ...counts,
    runs: valuesOf(table, 'run'),
    splits: valuesOf(table, 'split'),
    hasTokens: table.column('tokens').some((tokens) => tokens > 0),
  };
}
