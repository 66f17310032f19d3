import { RULES } from '../checks/rules';
import { ShapeError } from '../support/shape-error';
import { naturally } from '../support/words';
import { type Cell, compileFilter, type FilterColumn, READING_TERMS, type RowTest } from './filter';
import { groupedOrder } from './grouped-order';
import { readingTest } from './reading-terms';
import { type Answers, type Question, Readings, type Unread } from './readings';
import type { RunFindings } from './run-findings';
import { type Doubts, type GroupRow, type Row, type RowOrder, RUN_COLUMNS } from './run-source';
import { ascending, sortedPositions } from './sort-rows';
import { type Column, codeAt, RowState, type RowTable } from './table';

const EQUAL = 1;
const MIXED = 2;

/** What a row's group tells of it, whatever the filter. */
function describeGroups(table: RowTable) {
  const groups = table.column('group');
  const rewards = table.column('reward');
  const states = table.column('state');
  const first = new Float64Array(table.words.length).fill(Number.NaN);
  /** By group code. It is `EQUAL` with two scored rollouts or more, all with one reward. */
  const spread = new Uint8Array(table.words.length);
  const sizes = new Int32Array(table.words.length);
  /** By row, its position in its group from 1. */
  const members = new Int32Array(table.length);
  for (let row = 0; row < members.length; row++) {
    const group = codeAt(groups, row);
    if (group < 0 || !((states[row] ?? 0) > RowState.removed)) continue;
    sizes[group] = (sizes[group] ?? 0) + 1;
    members[row] = sizes[group];
    const reward = rewards[row] ?? Number.NaN;
    if (Number.isNaN(reward)) continue;
    if (Number.isNaN(first[group])) first[group] = reward;
    else if (spread[group] !== MIXED) spread[group] = first[group] === reward ? EQUAL : MIXED;
  }
  return { groups, spread, sizes, members };
}

/** By position in `texts`, its place in their sorted order. */
function ranksOf(texts: string[]): Int32Array {
  // Collating a million ids takes many seconds, and their order means nothing.
  const compare = texts.length > 200_000 ? (a: string, b: string) => (a < b ? -1 : 1) : naturally;
  const ranks = new Int32Array(texts.length);
  const sorted = texts.map((_, position) => position).sort((a, b) => compare(texts[a] ?? '', texts[b] ?? ''));
  for (let rank = 0; rank < sorted.length; rank++) ranks[sorted[rank] ?? 0] = rank;
  return ranks;
}

function gather(column: Column, rows: Int32Array): Float64Array {
  const values = new Float64Array(rows.length);
  for (let step = 0; step < rows.length; step++) values[step] = column[rows[step] as number] ?? Number.NaN;
  return values;
}

export interface Selected {
  rows: Int32Array;
  /** Whether these pass is not known until their records are read. */
  unread: Unread;
  /** How many were read, and could not tell. */
  undecided: number;
}

/** The table as it stands at one revision: its rows filtered, sorted and grouped. */
export class TableView {
  readonly revision: number;
  private groups?: ReturnType<typeof describeGroups>;

  constructor(
    readonly table: RowTable,
    readonly findings: () => RunFindings,
    readonly readings = new Readings(table),
  ) {
    this.revision = table.revision;
  }

  /** Its position in its whole group from 1, unless it is alone. */
  memberOf(row: number): number | undefined {
    this.groups ??= describeGroups(this.table);
    const { groups, sizes, members } = this.groups;
    return (sizes[codeAt(groups, row)] !== 1 && members[row]) || undefined;
  }

  hasZeroAdvantage = (row: number): boolean => {
    this.groups ??= describeGroups(this.table);
    const group = codeAt(this.groups.groups, row);
    return group >= 0 && this.groups.spread[group] === EQUAL;
  };

  reader = (name: string): ((row: number) => Cell) | undefined => {
    if (name === 'zeroAdvantage') return this.hasZeroAdvantage;
    if (name !== 'finding' && name !== 'errors' && name !== 'warnings') return this.table.reader(name);
    const findings = this.findings();
    if (name === 'finding') return (row) => findings.rulesOf(row).join(' ') || null;
    return (row) =>
      !this.table.hasFindings(row) ? null : findings.rulesOf(row, name === 'errors' ? 'error' : 'warning').length;
  };

  column = (name: string): FilterColumn | undefined => {
    const read = this.reader(name);
    if (!read) return undefined;
    if (name === 'finding') return { kind: 'text', read, choices: RULES.map(({ id }) => id) };
    if (name === 'zeroAdvantage' || this.table.isFlag(name)) return { kind: 'flag', read };
    return { kind: name === 'id' || this.table.isText(name) ? 'text' : 'number', read };
  };

  /** Adds to `asked` what the test needs of each record. */
  compile(text: string, asked: Answers[] = []): RowTest {
    const { table, readings } = this;
    const ask = <Answer>(question: Question<Answer>) => {
      const answers = readings.answersTo(question);
      asked.push(answers);
      return answers.of;
    };
    return compileFilter(text, {
      rows: table.length,
      names: [...RUN_COLUMNS, ...READING_TERMS, ...table.metrics],
      column: this.column,
      reading: (term, value) => readingTest(term, value, { ask, labelsOf: readings.labelsOf }),
    });
  }

  /** A row that the other terms settle is never unread, so `step:3 text:wait` reads one step. */
  select(text = ''): Selected {
    const { table } = this;
    const asked: Answers[] = [];
    const passes = this.compile(text, asked);
    const states = table.column('state');
    const rows = new Int32Array(table.length);
    const unread = new Int32Array(asked.length && table.length);
    const counts = { found: 0, unread: 0, undecided: 0 };
    for (let row = 0; row < rows.length; row++) {
      const holds = (states[row] ?? 0) > RowState.removed && passes(row);
      if (holds) rows[counts.found++] = row;
      if (holds !== undefined) continue;
      if (asked.every((answers) => answers.has(row))) counts.undecided++;
      else unread[counts.unread++] = row;
    }
    return {
      rows: rows.subarray(0, counts.found),
      unread: { rows: unread.subarray(0, counts.unread), asked },
      undecided: counts.undecided,
    };
  }

  /** The rows that are known to pass. `RunIndex.select` first reads what the filter needs. */
  filter = (text = '') => this.select(text).rows;

  /** For each of `rows`, a number that sorts as the column does; NaN where it has no value. */
  sortKeys(name: string, rows: Int32Array): Float64Array {
    const read = this.reader(name);
    if (!read) throw new ShapeError('', `There is no column "${name}" to sort by`);
    const isWorkedOut = /^(id|order|zeroAdvantage|finding|errors|warnings)$/.test(name);
    const numbers = isWorkedOut || this.table.isText(name) ? undefined : this.table.columnNamed(name);
    if (numbers) return gather(numbers, rows);
    const keys = new Float64Array(rows.length);
    if (name !== 'id' && name !== 'finding' && !this.table.isText(name)) {
      for (let step = 0; step < rows.length; step++) keys[step] = Number(read(rows[step] ?? 0) ?? Number.NaN);
      return keys;
    }
    if (name === 'id') return Float64Array.from(ranksOf(Array.from(rows, (row) => this.table.ids[row] ?? '')));
    const positions = new Map<string, number>();
    let last: Cell;
    let position = Number.NaN;
    for (let step = 0; step < rows.length; step++) {
      const cell = read(rows[step] ?? 0);
      if (cell !== last) {
        if (typeof cell === 'string' && !positions.has(cell)) positions.set(cell, positions.size);
        position = positions.get(cell as string) ?? Number.NaN;
        last = cell;
      }
      keys[step] = position;
    }
    const ranks = ranksOf([...positions.keys()]);
    for (let step = 0; step < rows.length; step++) {
      const own = keys[step] ?? Number.NaN;
      if (own >= 0) keys[step] = ranks[own] ?? 0;
    }
    return keys;
  }
}

/** Rows in their listed order. Groups stay together and are ranked by their mean, and a group of one gets no heading. */
export class Arrangement {
  readonly matching: number;
  readonly doubts: Doubts;
  /** A row of the table, or minus the size of the group that follows. */
  readonly entries: Int32Array;
  /** By entry, 1 for a rollout under a heading. */
  private readonly headed: Uint8Array;

  constructor(
    private readonly view: TableView,
    { column, descending, grouped, filter }: RowOrder,
  ) {
    const { rows, unread, undecided } = view.select(filter);
    this.doubts = { ...(unread.rows.length && { unread: unread.rows.length }), ...(undecided && { undecided }) };
    this.matching = rows.length;
    const keys = view.sortKeys(column, rows);
    if (!grouped) {
      this.entries = sortedPositions(ascending(keys, descending));
      for (let place = 0; place < rows.length; place++) this.entries[place] = rows[this.entries[place] ?? 0] ?? 0;
      this.headed = new Uint8Array();
      return;
    }
    // Arrival order and text rank by the first member, so that groups keep their place while a run is being read.
    const byMean = column !== 'order' && column !== 'id' && !view.table.isText(column);
    const { entries, headed } = groupedOrder(view.table, rows, keys, { descending, byMean });
    this.entries = entries;
    this.headed = headed;
  }

  page(offset: number, limit: number): Row[] {
    const { table, hasZeroAdvantage } = this.view;
    const findings = this.view.findings();
    return Array.from(this.entries.subarray(offset, offset + limit), (entry, step): Row => {
      if (entry < 0) return this.headingOf(this.entries.subarray(offset + step + 1, offset + step + 1 - entry));
      return {
        ...table.summaryOf(entry),
        kind: 'rollout',
        order: entry + 1,
        member: this.view.memberOf(entry),
        hasHeading: this.headed[offset + step] === 1,
        zeroAdvantage: hasZeroAdvantage(entry),
        labels: this.view.readings.labelsOf(entry),
        errors: findings.rulesOf(entry, 'error'),
        warnings: findings.rulesOf(entry, 'warning'),
      };
    });
  }

  private headingOf(members: Int32Array): GroupRow {
    const { table } = this.view;
    const { id: first, group, task, step } = table.summaryOf(members[0] ?? 0);
    const rewards = Array.from(members, (row) => table.number('reward', row)).filter((reward) => !Number.isNaN(reward));
    const meanReward = rewards.length ? rewards.reduce((total, reward) => total + reward) / rewards.length : null;
    return { kind: 'group', id: group ?? '', first, task, step, size: members.length, meanReward };
  }
}
