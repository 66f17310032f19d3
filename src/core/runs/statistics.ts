import { ShapeError } from '../support/shape-error';
import { errorText, naturally } from '../support/words';
import { quoted } from './filter';
import type { TableView } from './queries';
import { TOOLS } from './reading-terms';
import type { Answers, Unread } from './readings';
import {
  type Breakdown,
  type Doubts,
  type Plot,
  type RolloutStats,
  RUN_COLUMNS,
  type RunSteps,
  type TaskStats,
  type ValueStats,
} from './run-source';
import { codeAt, RowState, type RowTable } from './table';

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
  keyOf: (row: number) => Key | Key[] | undefined,
  create: (row: number) => Entry,
  add: (entry: Entry, row: number) => void,
) {
  const entries = new Map<Key, Entry>();
  let last: { key: Key; entry: Entry } | undefined;
  const count = (key: Key, row: number) => {
    // Neighbouring rows mostly share their key.
    if (!last || last.key !== key) {
      last = { key, entry: entries.get(key) ?? create(row) };
      entries.set(key, last.entry);
    }
    add(last.entry, row);
  };
  for (let step = 0; step < rows.length; step++) {
    const row = rows[step] ?? 0;
    const keys = keyOf(row);
    if (Array.isArray(keys)) for (const key of keys) count(key, row);
    else if (keys !== undefined) count(keys, row);
  }
  return [...entries];
}

const STRETCHES = 100;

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

interface Plotted {
  plot: Plot;
  /** NaN for no value. */
  read(row: number): number;
  asked: Answers[];
}

function plotted(view: TableView, text: string): Plotted {
  const asked: Answers[] = [];
  const column = view.column(text);
  // A rollout without token ids has no known length, which is not a length of 0.
  const tokens = /^(tokens|sampled)$/.test(text) ? view.table.column('tokens') : undefined;
  const isKnown = (row: number) => !tokens || (tokens[row] ?? 0) > 0;
  try {
    const read = column && column.kind !== 'text' ? column.read : view.compile(text, asked);
    return {
      plot: { text, isMean: column?.kind === 'number' },
      read: (row) => (isKnown(row) ? Number(read(row) ?? Number.NaN) : Number.NaN),
      asked,
    };
  } catch (error) {
    if (!(error instanceof ShapeError)) throw error;
    return { plot: { text, isMean: false, error: errorText(error) }, read: () => Number.NaN, asked: [] };
  }
}

const lacks = (asked: Answers[], row: number) => asked.some((answers) => !answers.has(row));

/** What must be read of the rollouts that pass `filter`, to draw `plots` and to break them down `by` something. */
export function unreadFor(view: TableView, filter: string, plots: string[], by?: string): Unread {
  const asked = plots.flatMap((text) => plotted(view, text).asked);
  if (by === 'tool') asked.push(view.readings.answersTo(TOOLS));
  return { asked, rows: asked.length ? view.filter(filter).filter((row) => lacks(asked, row)) : new Int32Array() };
}

function doubtsOf(rows: Int32Array, asked: Answers[], isKnown: (row: number) => boolean): Doubts {
  const doubtful = asked.length ? rows.filter((row) => !isKnown(row)) : new Int32Array();
  const unread = doubtful.filter((row) => lacks(asked, row)).length;
  return { ...(unread && { unread }), ...(doubtful.length > unread && { undecided: doubtful.length - unread }) };
}

/** The figures of some rows, for each key that they have. Evaluation is counted apart, in a run that has others too. */
function summariser(view: TableView, filter: string, texts: string[]) {
  const { table } = view;
  const plots = texts.map((text) => plotted(view, text));
  const create = () => ({
    rollouts: 0,
    groups: new Set<number>(),
    lastGroup: -1,
    reward: new Mean(),
    sampled: new Mean(),
    truncated: new Mean(),
    forks: new Mean(),
    zeroAdvantage: new Mean(),
    mismatch: new Mean(),
    plots: plots.map((each) => ({ ...each, mean: new Mean() })),
  });
  const groups = table.column('group');
  const rewards = table.column('reward');
  const tokens = table.column('tokens');
  const sampledTokens = table.column('sampled');
  const truncated = table.column('truncated');
  const forks = table.column('forks');
  const mismatch = table.column('mismatch');
  const compared = table.column('compared');
  const sizes = new Int32Array(table.words.length);
  for (let row = 0; row < groups.length; row++) {
    const group = codeAt(groups, row);
    if (group >= 0) sizes[group] = (sizes[group] ?? 0) + 1;
  }

  const add = (entry: ReturnType<typeof create>, row: number) => {
    const reward = rewards[row] ?? Number.NaN;
    const sampled = sampledTokens[row] ?? Number.NaN;
    entry.rollouts++;
    entry.reward.add(reward);
    entry.truncated.add(truncated[row] ?? Number.NaN);
    entry.forks.add(forks[row] ?? Number.NaN);
    if ((tokens[row] ?? 0) > 0) entry.sampled.add(sampled);
    if (row < mismatch.length) entry.mismatch.add(mismatch[row] ?? Number.NaN, compared[row] ?? Number.NaN);
    for (const { mean, read } of entry.plots) mean.add(read(row));
    const group = codeAt(groups, row);
    if (group < 0 || group === entry.lastGroup || (sizes[group] ?? 0) < 2 || Number.isNaN(reward)) return;
    entry.lastGroup = group;
    if (entry.groups.has(group)) return;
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
    ...Object.fromEntries(entry.plots.map(({ plot, mean }) => [`plot:${plot.text}`, mean.value])),
  });
  const all = view.filter(filter);
  const splits = table.column('split');
  const evaluationCode = splits.length ? table.words.indexOf('eval') : -1;
  const isEvaluation = (row: number) => codeAt(splits, row) === evaluationCode;
  const has = (evaluation: boolean) =>
    table.ids.some((_id, row) => isEvaluation(row) === evaluation && table.isPresent(row));
  const hasBoth = evaluationCode >= 0 && has(true) && has(false);
  return {
    all,
    training: hasBoth ? all.filter((row) => !isEvaluation(row)) : all,
    evaluation: hasBoth ? all.filter(isEvaluation) : undefined,
    plots: plots.map(({ plot, read, asked }) => ({
      ...plot,
      ...doubtsOf(all, asked, (row) => !Number.isNaN(read(row))),
    })),
    overall(rows: Int32Array) {
      const entry = create();
      for (let step = 0; step < rows.length; step++) add(entry, rows[step] ?? 0);
      return statsOf(entry);
    },
    by: <Key>(rows: Int32Array, keyOf: (row: number) => Key | Key[] | undefined) =>
      tally(rows, keyOf, create, add).map(([key, entry]) => [key, statsOf(entry)] as const),
  };
}

export function stepsOf(view: TableView, filter: string, texts: string[] = []): RunSteps {
  const { axis, width, keyOf } = axisOf(view.table);
  const { training, evaluation, plots, overall, by } = summariser(view, filter, texts);
  const seriesOf = (rows: Int32Array) => ({
    steps: by(rows, keyOf)
      .sort(([a], [b]) => a - b)
      .map(([step, stats]) => ({ step, ...stats })),
    overall: overall(rows),
  });
  return {
    axis,
    width,
    ...seriesOf(training),
    ...(plots.length && { plots }),
    ...(evaluation && { evaluation: seriesOf(evaluation) }),
  };
}

type Value = ValueStats['value'];

/** Undefined where it cannot be told. */
function valuesReader(view: TableView, by: string | undefined): (row: number) => Value | Value[] | undefined {
  const orNone = (names: string[]) => (names.length ? names : null);
  if (by === undefined) return () => null;
  if (by === 'label') return (row) => orNone(view.readings.labelsOf(row));
  if (by === 'finding') return (row) => orNone(view.findings().rulesOf(row));
  if (by === 'tool') {
    const tools = view.readings.answersTo(TOOLS);
    return (row) => (tools.of(row)?.isWhole ? orNone(tools.of(row)?.names ?? []) : undefined);
  }
  const read = view.reader(by);
  if (read) return (row) => read(row) ?? null;
  const names = [...RUN_COLUMNS, 'tool', 'label', ...view.table.metrics].map(quoted).join(', ');
  throw new ShapeError('', `There is no column "${by}". There are: ${names}`);
}

export function breakdownOf(view: TableView, column: string | undefined, filter: string, texts: string[]): Breakdown {
  const read = valuesReader(view, column);
  const { all, training, evaluation, plots, by } = summariser(view, filter, texts);
  const linesOf = (rows: Int32Array, split?: ValueStats['split']) =>
    by(rows, read).map(([value, stats]): ValueStats => ({ value, ...(split && { split }), ...stats }));
  const values = evaluation ? [...linesOf(training, 'train'), ...linesOf(evaluation, 'eval')] : linesOf(all);
  values.sort(({ value: a }, { value: b }) => {
    if (a === null || b === null) return Number(a === null) - Number(b === null);
    return typeof a === 'string' ? naturally(a, String(b)) : Number(a) - Number(b);
  });
  const asked = column === 'tool' ? [view.readings.answersTo(TOOLS)] : [];
  return { values, plots, ...doubtsOf(all, asked, (row) => read(row) !== undefined) };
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
  const states = table.column('state');
  const seen = new Uint8Array(table.words.length);
  const counts = { rollouts: 0, groups: 0, episodes: 0, traces: 0, unmeasured: 0 };
  for (let row = 0; row < table.length; row++) {
    const state = states[row] ?? RowState.removed;
    if (!(state > RowState.removed)) continue;
    const group = codeAt(groups, row);
    counts.rollouts++;
    if (group < 0 || !seen[group]) counts.groups++;
    if (group >= 0) seen[group] = 1;
    if (!slots[row]) counts.episodes++;
    if (!traceless[row]) counts.traces++;
    if (state === RowState.unmeasured || state === RowState.outdated) counts.unmeasured++;
  }
  return {
    ...counts,
    runs: valuesOf(table, 'run'),
    splits: valuesOf(table, 'split'),
    hasTokens: table.column('tokens').some((tokens) => tokens > 0),
  };
}
