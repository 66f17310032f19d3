import { ShapeError } from '../support/decode';

export type Cell = string | number | boolean | null | undefined;
/** Reads one column of any row, or is undefined if there is no such column. */
export type ColumnReader<Row> = (name: string) => ((row: Row) => Cell) | undefined;

export interface Term {
  /** As written, so that one term can be replaced and the others kept. */
  text: string;
  negated: boolean;
  /** Absent for a bare word. */
  name?: string;
  operator: string;
  value: string;
}

const TERM = /(-(?=\D))?(?:([\p{L}_][\p{L}\p{N}_./-]*)\s*(<=|>=|!=|[<>=:])\s*)?("(?:[^"\\]|\\.)*"|\S*)/gu;
const WORD_COLUMNS = ['task', 'id', 'outcome', 'env'];

export function parseFilter(text: string): Term[] {
  return [...text.matchAll(TERM)]
    .filter(([whole]) => whole)
    .map(([whole, minus, name, operator = ':', value = '']) => ({
      text: whole,
      negated: Boolean(minus) !== (operator === '!='),
      name,
      operator: operator === '!=' ? '=' : operator,
      value: /^".*"$/.test(value) ? value.slice(1, -1).replace(/\\(.)/g, '$1') : value,
    }));
}

export const quoted = (value: string) => (/^[\w./-]+$/.test(value) ? value : `"${value.replace(/["\\]/g, '\\$&')}"`);

/** `filter` with `term` in place of whatever it said of the column `name`. */
export function withTerm(filter: string, name: string, term: string | undefined): string {
  return [
    ...parseFilter(filter).flatMap((each) => (each.name === name ? [] : each.text)),
    ...(term ? [term] : []),
  ].join(' ');
}

const numberIn = (text: string) => (text.trim() ? Number(text.replace('−', '-')) : Number.NaN);
const COMPARISONS: Record<string, (cell: number, limit: number) => boolean> = {
  '<': (cell, limit) => cell < limit,
  '<=': (cell, limit) => cell <= limit,
  '>': (cell, limit) => cell > limit,
  '>=': (cell, limit) => cell >= limit,
};

/** A missing value passes no comparison, since absent is not zero. `none` asks for it. */
function testOf({ text, operator, value }: Term): (cell: Cell) => boolean {
  const compare = COMPARISONS[operator];
  const number = numberIn(value);
  const [low, high] = value.split('..').map((end, side) => (end ? numberIn(end) : side ? Infinity : -Infinity));
  if (!value || (compare && Number.isNaN(number)))
    throw new ShapeError('', `"${text}" needs ${compare ? 'a number' : 'a value'} after ${operator}`);
  if (compare) return (cell) => typeof cell === 'number' && compare(cell, number);
  if (value === 'none') return (cell) => cell == null;
  if (low !== undefined && high !== undefined && low <= high)
    return (cell) => typeof cell === 'number' && cell >= low && cell <= high;
  const lowered = value.toLowerCase();
  return (cell) => {
    if (typeof cell === 'string') return operator === '=' ? cell === value : cell.toLowerCase().includes(lowered);
    return typeof cell === 'boolean' ? (cell ? /^(true|yes|1)$/ : /^(false|no|0)$/).test(lowered) : cell === number;
  };
}

/** Every term must hold. Throws a `ShapeError` that names a term which cannot be read. */
export function compileFilter<Row>(text: string, readerOf: ColumnReader<Row>, names: string[]): (row: Row) => boolean {
  const tests = parseFilter(text).map((term) => {
    const readers = (term.name ? [term.name] : WORD_COLUMNS).flatMap((name) => readerOf(name) ?? []);
    if (!readers.length) throw new ShapeError('', `There is no column "${term.name}". There are: ${names.join(', ')}`);
    const test = testOf(term);
    return (row: Row) => readers.some((read) => test(read(row))) !== term.negated;
  });
  return (row) => tests.every((test) => test(row));
}
