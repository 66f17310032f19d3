import type { TraceSummary } from '../trace/summary';
import type { ByteRange } from './files/source';
import type { Cell } from './filter';
import { FLAG_COLUMNS, NUMBER_COLUMNS, TEXT_COLUMNS } from './run-source';

/** Where a row's record is, and how far it has been read. `version` goes up whenever the record changes. */
type Bookkeeping =
  'state' | 'version' | 'file' | 'start' | 'end' | 'line' | 'slot' | 'rank' | 'traceless' | 'notChecked';

export const RowState = {
  /** Its record is gone or cannot be read. The row is kept, so that the rollout has the same id and order if it returns. */
  removed: 0,
  /** A live recording's trace whose first call is still in flight, so it has no record yet. */
  unsaved: 1,
  /** Its token statistics and findings are still to come. */
  unmeasured: 2,
  /** It has its token statistics, in an index that runs no checks. */
  measured: 3,
  /** It has its token statistics and its findings. */
  checked: 4,
  /** It was checked, but its record or the checker has changed. Its old findings show until it is checked again. */
  outdated: 5,
} as const;

export const isChecked = (state: number | undefined) => state === RowState.checked || state === RowState.outdated;

interface RowLocation {
  file: number;
  range: ByteRange;
  line: number;
  slot: number;
  rank?: number;
  traceless?: boolean;
}

export type ColumnName =
  | (typeof TEXT_COLUMNS | typeof NUMBER_COLUMNS | typeof FLAG_COLUMNS)[number]
  | Bookkeeping
  | 'compared'
  | `${'metrics' | 'facts' | 'found' | 'gap'}.${string}`;

/** Codes and flags are exact in half the memory. */
const NARROW = new Set<string>([
  ...TEXT_COLUMNS,
  ...FLAG_COLUMNS,
  'turns',
  'forks',
  'problems',
  'file',
  'slot',
  'rank',
  'state',
  'version',
  'traceless',
]);
/** A metric named after each rollout would otherwise make a column for each. */
const MOST_METRICS = 200;
const METRIC = 'metrics.';

export type Column = Float32Array | Float64Array;
const includes = (names: readonly string[], name: string) => names.includes(name);

/** A text column's code, or -1 for none. Indexing by NaN would take a path that is some fifty times slower. */
export function codeAt(column: Column, row: number): number {
  const code = row < column.length ? (column[row] as number) : -1;
  return code >= 0 ? code | 0 : -1;
}

export const columnType = (name: string) => (NARROW.has(name) ? Float32Array : Float64Array);

/** What of a table can be sent to another thread. */
export type TableData = Pick<RowTable, 'ids' | 'words' | 'metrics' | 'columns'>;

/** One row for each rollout, in typed columns, so that a million cost some tens of megabytes. NaN is no value. */
export class RowTable {
  ids: string[] = [];
  /** The texts that the text columns hold codes of. */
  words: string[] = [];
  readonly columns = new Map<string, Column>();
  readonly metrics: string[] = [];
  /** Changes whenever a row does. */
  revision = 0;
  private rowsById?: Map<string, number>;
  private codes?: Map<string, number>;
  /** Joining a name for every row would cost more than storing the value. */
  private readonly metricColumns = new Map<string, ColumnName>();

  get length(): number {
    return this.ids.length;
  }

  /** Built on first use, so that reopening from the cache need not wait for it. */
  rowOf(id: string): number | undefined {
    this.rowsById ??= new Map(this.ids.map((own, row) => [own, row]));
    return this.rowsById.get(id);
  }

  /** For an empty table. */
  restore({ ids, words, metrics }: Pick<RowTable, 'ids' | 'words' | 'metrics'>): void {
    Object.assign(this, { ids, words, rowsById: undefined, codes: undefined, revision: this.revision + 1 });
    for (const name of metrics) this.addMetric(name);
  }

  add(id: string): number {
    this.rowsById?.set(id, this.length);
    return this.ids.push(id) - 1;
  }

  stateOf = (row: number) => this.number('state', row);
  isPresent = (row: number) => this.stateOf(row) > RowState.removed;
  isDue = (row: number) => this.stateOf(row) === RowState.unmeasured || this.stateOf(row) === RowState.outdated;
  hasFindings = (row: number) => isChecked(this.stateOf(row));

  setState(row: number, state: (typeof RowState)[keyof typeof RowState]): void {
    this.set('state', row, state);
  }

  /** Asks for the row to be measured again. */
  markDue(row: number): void {
    if (this.stateOf(row) === RowState.measured) this.setState(row, RowState.unmeasured);
    if (this.stateOf(row) === RowState.checked) this.setState(row, RowState.outdated);
  }

  recordChanged(row: number): void {
    this.set('version', row, (this.number('version', row) || 0) + 1);
    this.markDue(row);
  }

  locate(row: number, { file, range, line, slot, rank, traceless }: RowLocation): void {
    this.set('file', row, file);
    this.set('start', row, range[0]);
    this.set('end', row, range[1]);
    this.set('line', row, line);
    this.set('slot', row, slot);
    this.set('rank', row, rank);
    this.set('traceless', row, traceless ? 1 : null);
    this.recordChanged(row);
  }

  number(name: ColumnName, row: number): number {
    return this.columns.get(name)?.[row] ?? Number.NaN;
  }

  /** A column may be shorter than the table, or empty, where the rest has no value. */
  column(name: ColumnName): Column {
    return this.columns.get(name) ?? new Float32Array();
  }

  set(name: ColumnName, row: number, value: number | null | undefined): void {
    let column = this.columns.get(name);
    if (row >= (column?.length ?? 0)) {
      if (value == null) return;
      const larger = new (columnType(name))(Math.ceil(row * 1.5) + 256).fill(Number.NaN);
      larger.set(column ?? []);
      column = larger;
      this.columns.set(name, column);
    }
    if (column) column[row] = value ?? Number.NaN;
    this.revision++;
  }

  describe(row: number, summary: TraceSummary): void {
    for (const name of TEXT_COLUMNS) this.set(name, row, this.codeOf(summary[name]));
    for (const name of NUMBER_COLUMNS) this.set(name, row, summary[name]);
    this.set('compared', row, summary.compared);
    for (const name of FLAG_COLUMNS) this.set(name, row, Number(summary[name]));
    const { metrics } = summary;
    for (const name in metrics) this.addMetric(name);
    for (const [name, column] of this.metricColumns)
      this.set(column, row, Object.hasOwn(metrics, name) ? metrics[name] : null);
  }

  /** Makes a `describe` that takes the summary from a row of `other`. */
  copierFrom(other: TableData): (row: number, from: number) => void {
    for (const name of other.metrics) this.addMetric(name);
    const codes = other.words.map((word) => this.codeOf(word));
    const sourceOf = (name: ColumnName) => ({ name, column: other.columns.get(name) ?? new Float32Array() });
    const texts = TEXT_COLUMNS.map(sourceOf);
    const numbers = [...NUMBER_COLUMNS, 'compared' as const, ...FLAG_COLUMNS, ...this.metricColumns.values()].map(
      sourceOf,
    );
    return (row, from) => {
      for (const { name, column } of texts) {
        const code = codeAt(column, from);
        this.set(name, row, code < 0 ? null : codes[code]);
      }
      for (const { name, column } of numbers) this.set(name, row, from < column.length ? column[from] : null);
    };
  }

  private addMetric(name: string): void {
    if (this.metricColumns.has(name) || this.metrics.length >= MOST_METRICS) return;
    this.metrics.push(name);
    this.metricColumns.set(name, `${METRIC}${name}`);
  }

  summaryOf(row: number): TraceSummary {
    const cells = (names: readonly string[], prefix = '') =>
      names.map((name) => [name, this.reader(prefix + name)?.(row)]);
    const metrics = cells(this.metrics, METRIC).filter(([, value]) => value !== null);
    return {
      ...Object.fromEntries(cells(['id', ...TEXT_COLUMNS, ...NUMBER_COLUMNS, ...FLAG_COLUMNS])),
      metrics: Object.fromEntries(metrics),
    };
  }

  isFlag = (name: string) => includes(FLAG_COLUMNS, name);
  isText = (name: string) => includes(TEXT_COLUMNS, name);

  /** The column that the user knows by `name`. A metric answers to its bare name too. */
  columnNamed(name: string): Column | undefined {
    const metric = name.startsWith(METRIC) ? name.slice(METRIC.length) : name;
    if (this.isText(name) || this.isFlag(name) || includes(NUMBER_COLUMNS, name))
      return this.column(name as ColumnName);
    return this.metrics.includes(metric) ? this.column(`${METRIC}${metric}`) : undefined;
  }

  /** Reads a column's cells as the user knows them. */
  reader(name: string): ((row: number) => Cell) | undefined {
    if (name === 'id') return (row) => this.ids[row];
    if (name === 'order') return (row) => row + 1;
    const column = this.columnNamed(name);
    if (!column) return undefined;
    if (this.isText(name)) {
      return (row) => {
        const code = codeAt(column, row);
        return code < 0 ? null : this.words[code];
      };
    }
    if (includes(FLAG_COLUMNS, name)) return (row) => column[row] === 1;
    return (row) => {
      const value = column[row] ?? Number.NaN;
      return Number.isNaN(value) ? null : value;
    };
  }

  codeOf(text: string | null): number | null {
    if (text === null) return null;
    this.codes ??= new Map(this.words.map((word, code) => [word, code]));
    let code = this.codes.get(text);
    if (code === undefined) {
      // A label cut from a prompt would keep the whole prompt alive.
      const copy: string = JSON.parse(JSON.stringify(text));
      code = this.words.push(copy) - 1;
      this.codes.set(copy, code);
    }
    return code;
  }
}
