import { RULES } from '../checks/rules';
import { ShapeError } from '../support/decode';
import { type Cell, compileFilter, type FilterColumn, READING_TERMS, type RowTest } from './filter';
import { readingTest } from './reading-terms';
import { type Answers, type Question, Readings, type Unread } from './readings';
import type { RunFindings } from './run-findings';
import { type Doubts, type GroupRow, type Row, type RowOrder, RUN_COLUMNS } from './run-source';
import { RowState, type RowTable } from './table';

/** By group code: whether it has two scored rollouts or more, all with one reward. */
function findZeroAdvantageGroups(table: RowTable): Uint8Array {
  const groups = table.column('group');
  const rewards = table.column('reward');
  const first = new Float64Array(table.words.length).fill(Number.NaN);
  const state = new Uint8Array(table.words.length);
  const EQUAL = 1;
  const MIXED = 2;
  for (let row = 0; row < table.length; row++) {
    const group = groups[row] ?? Number.NaN;
    const reward = rewards[row] ?? Number.NaN;
    if (Number.isNaN(group) || Number.isNaN(reward) || !table.isPresent(row)) continue;
    if (Number.isNaN(first[group])) first[group] = reward;
    else if (state[group] !== MIXED) state[group] = first[group] === reward ? EQUAL : MIXED;
  }
  return state.map((each) => Number(each === EQUAL));
}

/** By row, its position in its whole group from 1, or 0 if it is alone. */
function numberMembers(table: RowTable): Int32Array {
  const groups = table.column('group');
  const sizes = new Int32Array(table.words.length);
  const members = new Int32Array(table.length).map((_, row) => {
    const group = groups[row] ?? Number.NaN;
    if (Number.isNaN(group) || !table.isPresent(row)) return 0;
    sizes[group] = (sizes[group] ?? 0) + 1;
    return sizes[group];
  });
  return members.map((member, row) => (member && sizes[groups[row] ?? 0] === 1 ? 0 : member));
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
  private zeroAdvantage?: Uint8Array;
  private members?: Int32Array;

  constructor(
    readonly table: RowTable,
    readonly findings: () => RunFindings,
    readonly readings = new Readings(table),
  ) {
    this.revision = table.revision;
  }

  memberOf(row: number): number | undefined {
    this.members ??= numberMembers(this.table);
    return this.members[row] || undefined;
  }

  hasZeroAdvantage = (row: number): boolean => {
    this.zeroAdvantage ??= findZeroAdvantageGroups(this.table);
    return this.zeroAdvantage[this.table.number('group', row)] === 1;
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
    for (let row = 0; row < table.length; row++) {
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

  /** By row, a number that sorts as the column does; NaN where it has no value. */
  sortKeys(name: string, rows: Int32Array): Float64Array {
    const read = this.reader(name);
    if (!read) throw new ShapeError('', `There is no column "${name}" to sort by`);
    const keys = new Float64Array(this.table.length);
    const isText = name === 'id' || name === 'finding' || this.table.isText(name);
    const texts = isText ? [...new Set(Array.from(rows, read))].filter((cell) => typeof cell === 'string') : [];
    // Collating a million ids takes many seconds, and their order means nothing.
    texts.sort(texts.length > 200_000 ? undefined : new Intl.Collator('en', { numeric: true }).compare);
    const ranks = new Map<Cell, number>(texts.map((text, rank) => [text, rank]));
    for (const row of rows) keys[row] = Number((isText ? ranks.get(read(row)) : read(row)) ?? Number.NaN);
    return keys;
  }
}

/** Missing values go last in either direction, and equal ones keep their order. */
function sortBy(items: Int32Array, keys: Float64Array, descending: boolean): Int32Array {
  const signed = keys.map((key) =>
    Number.isNaN(key) ? Infinity : Math.min(Number.MAX_VALUE, descending ? -key : key),
  );
  const compare = (a: number, b: number) => (signed[a] ?? 0) - (signed[b] ?? 0) || a - b;
  return items.every((item, step) => !step || compare(items[step - 1] ?? 0, item) < 0) ? items : items.sort(compare);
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
    const { rows: filtered, unread, undecided } = view.select(filter);
    this.doubts = { ...(unread.rows.length && { unread: unread.rows.length }), ...(undecided && { undecided }) };
    const keys = view.sortKeys(column, filtered);
    const rows = sortBy(filtered, keys, descending);
    this.matching = rows.length;
    this.entries = rows;
    this.headed = new Uint8Array();
    if (!grouped) return;

    const codes = view.table.column('group');
    const bucketOfCode = new Int32Array(view.table.words.length).fill(-1);
    const sizes = new Int32Array(rows.length);
    const counted = new Int32Array(rows.length);
    const totals = new Float64Array(rows.length);
    // Arrival order and text rank by the first member, so that groups keep their place while a run is being read.
    const byFirst = column === 'order' || column === 'id' || view.table.isText(column);
    let buckets = 0;
    const bucketOf = rows.map((row) => {
      const code = codes[row] ?? Number.NaN;
      if (bucketOfCode[code] === -1) bucketOfCode[code] = buckets++;
      const bucket = bucketOfCode[code] ?? buckets++;
      sizes[bucket] = (sizes[bucket] ?? 0) + 1;
      if (!Number.isNaN(keys[row]) && !(byFirst && counted[bucket])) {
        totals[bucket] = (totals[bucket] ?? 0) + (keys[row] ?? 0);
        counted[bucket] = (counted[bucket] ?? 0) + 1;
      }
      return bucket;
    });

    const ranks = totals.subarray(0, buckets).map((total, bucket) => total / (counted[bucket] ?? 0));
    const entries = new Int32Array(rows.length + buckets);
    const starts = new Int32Array(buckets);
    const placed = new Int32Array(buckets);
    let length = 0;
    for (const bucket of sortBy(
      starts.map((_, each) => each),
      ranks,
      descending,
    )) {
      const size = sizes[bucket] ?? 0;
      if (size > 1) entries[length++] = -size;
      starts[bucket] = length;
      length += size;
    }
    this.headed = new Uint8Array(length);
    bucketOf.forEach((bucket, step) => {
      const member = placed[bucket] ?? 0;
      placed[bucket] = member + 1;
      entries[(starts[bucket] ?? 0) + member] = rows[step] ?? 0;
      if ((sizes[bucket] ?? 0) > 1) this.headed[(starts[bucket] ?? 0) + member] = 1;
    });
    this.entries = entries.subarray(0, length);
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
