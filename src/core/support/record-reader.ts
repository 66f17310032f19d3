import { Column, replaceColumns } from './column';
import { isRewardKey, MAX_JSON_DEPTH, parseJson, parseJsonPart } from './json';

const decoder = new TextDecoder();

/** Unlike `fromUtf8`, this drops a byte order mark. */
export const recordText = (bytes: Uint8Array) => decoder.decode(bytes);

const NEWLINE = 0x0a;
const SPACE = 0x20;
const QUOTE = 0x22;
const COMMA = 0x2c;
const COLON = 0x3a;
const OPEN = 0x5b;
const BACKSLASH = 0x5c;
const CLOSE = 0x5d;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;

export interface ReadOptions {
  /** Lets long arrays and strings go unread, and so unchecked. See `isDeferred`. */
  outline?: boolean;
  /** In bytes. `JSON.parse` is quicker for anything shorter. */
  shortestLifted?: number;
}

type Holder = Record<string | number, unknown>;

/** The first and last byte of an array or a string. */
interface Span {
  first: number;
  last: number;
}

/** The line's length if there is none. A call to `indexOf` costs as much as some twenty steps of a loop. */
function nextQuote(line: Uint8Array, from: number): number {
  const near = Math.min(line.length, from + 20);
  for (let position = from; position < near; position++) if (line[position] === QUOTE) return position;
  const found = line.indexOf(QUOTE, near);
  return found < 0 ? line.length : found;
}

function closingQuote(line: Uint8Array, opening: number): number {
  for (let quote = nextQuote(line, opening + 1); ; quote = nextQuote(line, quote + 1)) {
    let backslashes = 0;
    while (line[quote - 1 - backslashes] === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0 || quote === line.length) return quote;
  }
}

function skipSpace(line: Uint8Array, from: number): number {
  let position = from;
  while ((line[position] ?? Infinity) <= SPACE) position++;
  return position;
}

/** Where an array that holds no string closes, found by going back from the next quote over what may follow a value. */
function closingBracket(line: Uint8Array, open: number, quote: number): number {
  let valueEnd = quote;
  for (let position = quote - 1; position > open; position--) {
    const byte = line[position] as number;
    if (byte === CLOSE_OBJECT) valueEnd = position;
    else if (byte > SPACE && byte !== COMMA && byte !== CLOSE && byte !== OPEN && byte !== OPEN_OBJECT) break;
  }
  let close = valueEnd - 1;
  while ((line[close] as number) <= SPACE || line[close] === COMMA) close--;
  return line[close] === CLOSE ? close : -1;
}

/** A batch of one, `[[1, 2, 3]]`, gives its row. */
function innermost(line: Uint8Array, first: number, last: number): Span {
  const isBatch = line[first + 1] === OPEN && line.indexOf(CLOSE, first) === last - 1;
  return isBatch ? { first: first + 1, last: last - 1 } : { first, last };
}

/** The long values of keys: arrays that hold no string and, if asked, strings. It goes from quote to quote. */
function findSpans(line: Uint8Array, shortest: number, withStrings: boolean): Span[] {
  const spans: Span[] = [];
  let hasArray = false;
  for (let opening = nextQuote(line, 0); opening < line.length; ) {
    const closing = closingQuote(line, opening);
    if (withStrings && closing - opening >= shortest && closing < line.length) {
      const before = line[opening - 1] === SPACE ? opening - 2 : opening - 1;
      if (line[before] === COLON) spans.push({ first: opening, last: closing });
    }
    opening = nextQuote(line, closing + 1);
    if (opening - closing < shortest || line[closing + 1] !== COLON) continue;
    const open = skipSpace(line, closing + 2);
    const close = line[open] === OPEN ? closingBracket(line, open, opening) : -1;
    if (close - open < shortest) continue;
    const span = innermost(line, open, close);
    if (skipSpace(line, span.first + 1) === span.last) continue;
    spans.push(span);
    hasArray = true;
  }
  return hasArray ? spans : [];
}

/** A span's place is held by a string of this character and the span's number. */
const MARK = 0;
const LONGEST_MARK = 20;
const keptScratch = new Uint8Array(2 ** 20);

function textWithout(line: Uint8Array, spans: Span[]): string {
  const size = spans.reduce((total, { first, last }) => total + LONGEST_MARK - (last - first), line.length);
  const scratch = size > keptScratch.length ? new Uint8Array(size) : keptScratch;
  let length = 0;
  const keep = (start: number, end: number) => {
    // Most stretches are a few bytes, for which a view costs more than a loop.
    if (end - start > 128) scratch.set(line.subarray(start, end), length);
    else for (let step = 0; step < end - start; step++) scratch[length + step] = line[start + step] as number;
    length += end - start;
  };
  let from = 0;
  spans.forEach(({ first, last }, number) => {
    keep(from, first);
    const mark = `"\\u0000${number}"`;
    for (let step = 0; step < mark.length; step++) scratch[length++] = mark.charCodeAt(step);
    from = last + 1;
  });
  keep(from, line.length);
  return recordText(scratch.subarray(0, length));
}

/** The lines of one record, parsed but for their long values. */
class LiftedRecord {
  /** It is not what it seemed to be, so only a full parse can say what it is. */
  isInDoubt = false;
  hasDeferred = false;
  readonly values: unknown[] = [];
  /** Each reads one lifted value, if nothing has. */
  private readonly validators: (() => unknown)[] = [];

  constructor(private readonly isOutline: boolean) {}

  addLine(line: Uint8Array, spans: Span[]): void {
    const view = new DataView(line.buffer, line.byteOffset, line.length);
    const unplaced = new Set(spans);
    const place = (holder: Holder, levels: number, isReward: boolean) => {
      for (const key of Array.isArray(holder) ? holder.keys() : Object.keys(holder)) {
        const value = holder[key];
        if (typeof value === 'object' && value !== null) {
          place(value as Holder, levels - 1, isReward || isRewardKey(key));
        } else if (typeof value === 'string' && value.charCodeAt(0) === MARK) {
          const span = spans[Number(value.slice(1))];
          if (!span || !unplaced.delete(span) || !levels) throw new RangeError('The record holds a mark of its own.');
          const { first, last } = span;
          const parse = <T>(instead: T) =>
            this.orDoubt(instead, () =>
              parseJsonPart(recordText(line.subarray(first, last + 1)), levels, isReward || isRewardKey(key)),
            );
          if (line[first] === QUOTE) this.placeString(holder, key, () => parse(''));
          else {
            const text = { bytes: line, view, open: first, close: last };
            const column = new Column(text, { parse: () => parse([]), defer: this.defer });
            holder[key] = column.array;
            this.validators.push(() => column.validate());
          }
        }
      }
    };
    const parseRest = () => {
      const value = parseJson(textWithout(line, spans));
      if (spans.length) place(value as Holder, MAX_JSON_DEPTH - 1, false);
      return value;
    };
    this.values.push(this.orDoubt(undefined, parseRest));
    // A key that is written twice drops its first value.
    if (unplaced.size) this.isInDoubt = true;
  }

  validate(): void {
    for (const validate of this.validators) validate();
  }

  private placeString(holder: Holder, key: string | number, parse: () => string): void {
    let text: string | undefined;
    const get = () => {
      text ??= parse();
      return text;
    };
    const set = (value: unknown) => Object.defineProperty(holder, key, { value, writable: true });
    Object.defineProperty(holder, key, { get, set });
    this.validators.push(get);
  }

  private readonly defer = () => {
    this.hasDeferred ||= this.isOutline;
    return this.isOutline;
  };

  private orDoubt<T>(instead: T, parse: () => unknown): T {
    try {
      return parse() as T;
    } catch {
      this.isInDoubt = true;
      return instead;
    }
  }
}

function splitLines(bytes: Uint8Array): Uint8Array[] {
  const lines = [];
  let start = 0;
  for (let end = bytes.indexOf(NEWLINE); end >= 0; end = bytes.indexOf(NEWLINE, start)) {
    lines.push(bytes.subarray(start, end));
    start = end + 1;
  }
  return [...lines, bytes.subarray(start)];
}

/**
 * Gives `use` the value of each line, as `parseJson` would, with its long arrays as columns. It knows no format.
 * Undefined where there is nothing to lift or a line is damaged: the caller then parses the text, which names the fault.
 */
export function readRecord<T extends object>(
  bytes: Uint8Array,
  use: (values: unknown[]) => T,
  { outline = false, shortestLifted = 256 }: ReadOptions = {},
): { result: T; isOutline: boolean } | undefined {
  // Zeros are what a file system leaves of a lost write, and nothing else would show them in an array that goes unread.
  if (bytes.length < 4 * shortestLifted || (outline && bytes.includes(0))) return undefined;
  const lines = splitLines(bytes).map((line) => ({ line, spans: findSpans(line, shortestLifted, outline) }));
  if (lines.every(({ spans }) => !spans.length)) return undefined;
  const record = new LiftedRecord(outline);
  for (const { line, spans } of lines) record.addLine(line, spans);
  if (record.isInDoubt) return undefined;
  const result = use(record.values);
  if (!record.hasDeferred) {
    record.validate();
    replaceColumns(result);
  }
  return record.isInDoubt ? undefined : { result, isOutline: record.hasDeferred };
}
