import { ShapeError } from '../support/shape-error';
import { type Filter, parseFilter, refuse, requiredParts, type Term, termsIn, type Value } from './filter-syntax';

export type Cell = string | number | boolean | null | undefined;

export interface FilterColumn {
  kind: 'number' | 'flag' | 'text';
  read(row: number): Cell;
  /** Every word that a text column can hold. Its cells list some of them, separated by spaces. */
  choices?: string[];
}

/** What a filter is asked about. Anything that `column` answers to can be a term's name. */
export interface FilterTable {
  rows: number;
  names: string[];
  column(name: string): FilterColumn | undefined;
  /** The test for one value of a term in `READING_TERMS`. */
  reading(term: Term, value: Value): RowTest;
}

/** Undefined is "cannot tell", which `not` leaves as it is. */
export type RowTest = (row: number) => boolean | undefined;
type CellTest = (cell: Cell) => boolean;

const WORD_COLUMNS = ['task', 'id', 'outcome', 'env'];

/** They ask about what the table does not hold. */
export const READING_TERMS = ['text', 'tool', 'label'];

export function anyOf<T>(items: readonly T[], test: (item: T) => boolean | undefined): boolean | undefined {
  let result: false | undefined = false;
  for (const item of items) {
    const holds = test(item);
    if (holds) return true;
    if (holds === undefined) result = undefined;
  }
  return result;
}

const not = (holds: boolean | undefined) => (holds === undefined ? undefined : !holds);

/** `anyOf` for tests that are run on every row, so it makes no function for each. */
function either(tests: RowTest[]): RowTest {
  const [only] = tests;
  if (only && tests.length === 1) return only;
  return (row) => {
    let result: false | undefined = false;
    for (const test of tests) {
      const holds = test(row);
      if (holds) return true;
      if (holds === undefined) result = undefined;
    }
    return result;
  };
}

function negated(test: RowTest): RowTest {
  return (row) => not(test(row));
}

function onCells(read: FilterColumn['read'], test: CellTest): RowTest {
  return (row) => test(read(row));
}

/** The rollouts of `filter` for which `term` holds too. */
export const narrowed = (filter: string, term: string) =>
  [...(requiredParts(filter)?.map(({ kind, text }) => (kind === 'or' ? `(${text})` : text)) ?? [filter]), term]
    .filter((part, place, all) => all.indexOf(part) === place)
    .join(' ');

export const quoted = (value: string) =>
  /^(?!(none|and|or|not)$|.*\.\.)\w[\w./@-]*$/i.test(value) ? value : `"${value.replace(/["\\]/g, '\\$&')}"`;

/** `filter` with `term` in place of the parts that are about the column `name` alone. */
export function withTerm(filter: string, name: string, term: string | undefined): string {
  const kept = requiredParts(filter)
    ?.filter((part) => termsIn(part).some((each) => each.name !== name))
    .map(({ kind, text }) => (kind === 'or' && term ? `(${text})` : text));
  return [...(kept ?? [filter]), ...(term ? [term] : [])].join(' ');
}

const COMPARISONS: Record<string, (cell: number, limit: number) => boolean> = {
  '<': (cell, limit) => cell < limit,
  '<=': (cell, limit) => cell <= limit,
  '>': (cell, limit) => cell > limit,
  '>=': (cell, limit) => cell >= limit,
};

const isMissing: CellTest = (cell) => cell == null;

/** A missing value passes no comparison, since absent is not zero. `none` asks for it. */
function numberTest({ text, operator, values }: Term, value: string): CellTest {
  const numberIn = (written: string) => {
    const number = written.trim() ? Number(written.replaceAll('−', '-')) : Number.NaN;
    return Number.isNaN(number) ? refuse(text, `needs a number after ${operator}, not "${written}"`) : number;
  };
  const compare = COMPARISONS[operator];
  if (values.length > 1 && (compare || /^0\d\d$/.test(value))) refuse(text, 'needs a number without commas');
  if (compare) {
    const limit = numberIn(value);
    return (cell) => typeof cell === 'number' && compare(cell, limit);
  }
  if (value === 'none') return isMissing;
  const [, from = value, to = value] = /^(.*?)\.\.(.*)$/.exec(value) ?? [];
  const low = from ? numberIn(from) : -Infinity;
  const high = to ? numberIn(to) : Infinity;
  if (low > high) refuse(text, `has a range that runs backwards: write ${to}..${from}`);
  return (cell) => typeof cell === 'number' && cell >= low && cell <= high;
}

function flagTest({ text }: Term, value: string): CellTest {
  const wanted = /^(true|yes|1)$/i.test(value);
  if (!wanted && !/^(false|no|0)$/i.test(value)) refuse(text, `needs true or false, not "${value}"`);
  return (cell) => cell === wanted;
}

/** Neighbouring rows mostly share their texts. */
function rememberingLast(test: CellTest): CellTest {
  let last: Cell = null;
  let held = test(last);
  return (cell) => {
    if (cell !== last) held = test(cell);
    last = cell;
    return held;
  };
}

function textTest({ text, operator }: Term, value: Value, choices?: string[]): CellTest {
  if (value.text === 'none' && !value.isQuoted) return isMissing;
  const lowered = value.text.toLowerCase();
  const fits = (cell: string) => (operator === ':' ? cell.toLowerCase().includes(lowered) : cell === value.text);
  if (!choices) return rememberingLast((cell) => typeof cell === 'string' && fits(cell));
  if (!choices.some(fits)) refuse(text, `needs one of these, not "${value.text}": ${choices.join(', ')}`);
  return (cell) => typeof cell === 'string' && cell.split(' ').some(fits);
}

function someRow({ rows }: FilterTable, test: RowTest): boolean {
  for (let row = 0; row < rows; row++) if (test(row)) return true;
  return false;
}

/** Operators, ranges and wildcards that the language lacks. Such text is a mistake, unless some rollout has it. */
const looksLikeSyntax = ({ text, isQuoted }: Value) =>
  !isQuoted && /^[^\p{L}\p{N}_-]|[<>=~*&|]|\.\.|["”’),;]$/u.test(text);

function wordTest(term: Term, word: Value, table: FilterTable): RowTest {
  const columns = WORD_COLUMNS.flatMap((name) => table.column(name) ?? []);
  return either(columns.map(({ read }) => onCells(read, textTest({ ...term, operator: ':' }, word))));
}

function compileWord(term: Term, word: Value, table: FilterTable): RowTest {
  const test = wordTest(term, word, table);
  const column = word.isQuoted ? undefined : table.column(word.text);
  if (!(column || looksLikeSyntax(word)) || someRow(table, test)) return test;
  if (word.text.startsWith('text~')) refuse(term.text, 'needs a pattern between slashes, as in text~/wait|hmm/');
  if (!column) refuse(term.text, 'is not a term. Put it in quotes to look for this text');
  const example = { flag: ':true', number: '>0', text: ':word' }[column.kind];
  return refuse(term.text, `is a column, and needs an operator and a value, as in ${term.text}${example}`);
}

function compileTerm(term: Term, table: FilterTable): RowTest {
  const { text, name, operator, values } = term;
  const [first] = values;
  if (!first || values.some((value) => !value.text))
    refuse(text, values.length > 1 ? 'needs a value on each side of a comma, with no space' : 'needs a value');
  if (name === undefined) return compileWord(term, first, table);
  if (operator === '~' && name !== 'text') refuse(text, 'cannot use ~, which only text takes');
  const column = table.column(name);
  // A metric of the same name keeps the terms that give it numbers.
  const isNumeric = values.every((value) => !value.isQuoted && /^(none|[-−+.\d][-−+.\de]*)$/.test(value.text));
  if (READING_TERMS.includes(name) && !(column && isNumeric)) {
    if (operator in COMPARISONS) refuse(text, `cannot use ${operator}, as ${name} is not a number`);
    const test = either(values.map((value) => table.reading(term, value)));
    return operator === '!=' ? negated(test) : test;
  }
  if (!column) {
    // An id or a time can hold a colon.
    const asWord = wordTest(term, { text, isQuoted: true }, table);
    if (someRow(table, asWord)) return asWord;
    throw new ShapeError('', `There is no column "${name}". There are: ${table.names.map(quoted).join(', ')}`);
  }
  const { kind, read, choices } = column;
  const extra = first.isQuoted || kind === 'text' ? undefined : /^[<>=!~:]+/.exec(first.text)?.[0];
  if (extra) refuse(text, `has no operator "${operator}${extra}". There are: <, <=, >, >=, =, != and :`);
  if (kind !== 'number' && operator in COMPARISONS) refuse(text, `cannot use ${operator}, as ${name} is not a number`);

  const rowTest = (wanted: Value[]): RowTest => {
    const tests = wanted.map((value) =>
      kind === 'text' ? textTest(term, value, choices) : (kind === 'flag' ? flagTest : numberTest)(term, value.text),
    );
    return either(tests.map((test) => onCells(read, test)));
  };
  let test = rowTest(values);
  if (kind === 'text' && !choices) {
    // The commas may be part of the text.
    const whole = rowTest([{ text: values.map((value) => value.text).join(), isQuoted: true }]);
    if (values.length > 1 && values.every(({ isQuoted }) => !isQuoted) && someRow(table, whole)) test = whole;
    if (values.some(looksLikeSyntax) && !someRow(table, test))
      refuse(
        text,
        'matches nothing. Text takes no wildcard, range or further operator; quote it to mean it as written',
      );
  }
  return operator === '!=' ? negated(test) : test;
}

function compile(filter: Filter, table: FilterTable): RowTest {
  if (filter.kind === 'term') return compileTerm(filter, table);
  const tests = filter.parts.map((part) => compile(part, table));
  if (filter.kind === 'and') return tests.length > 1 ? negated(either(tests.map(negated))) : (tests[0] ?? (() => true));
  return filter.kind === 'or' ? either(tests) : negated(either(tests));
}

/** Throws a `ShapeError` that quotes the part which cannot be read, or could never hold. */
export const compileFilter = (text: string, table: FilterTable) => compile(parseFilter(text, table.names), table);
