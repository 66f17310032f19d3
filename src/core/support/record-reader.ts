import { Column, replaceColumns } from './column';
import { isRewardKey, MAX_JSON_DEPTH, parseJsonPart } from './json';
import { defineLazy } from './lazy-property';
import { findSpans, QUOTE, type Span } from './long-values';
import { once } from './once';

const decoder = new TextDecoder();

/** Unlike `fromUtf8`, this drops a byte order mark. */
export const recordText = (bytes: Uint8Array) => decoder.decode(bytes);

const NEWLINE = 0x0a;

export interface ReadOptions {
  /** Lets long arrays and strings go unread, and so unchecked. See `isDeferred`. */
  outline?: boolean;
  /** In bytes. `JSON.parse` is quicker for anything shorter. */
  shortestLifted?: number;
}

type Holder = Record<string | number, unknown>;

/** A span's place is held by a string of this character and the span's number. */
const MARK = 0x7f;
const LONGEST_MARK = 20;
const keptScratch = new Uint8Array(2 ** 20);

function textWithout(line: Uint8Array, spans: Span[]): string {
  if (!spans.length) return recordText(line);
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
    const digits = String(number);
    scratch[length++] = QUOTE;
    scratch[length++] = MARK;
    for (let step = 0; step < digits.length; step++) scratch[length++] = digits.charCodeAt(step);
    scratch[length++] = QUOTE;
    from = last + 1;
  });
  keep(from, line.length);
  return recordText(scratch.subarray(0, length));
}

/** One line, parsed but for its long values. */
class LiftedLine {
  /** It is not what it seemed to be, so only a full parse can say what it is. */
  isInDoubt = false;
  hasDeferred = false;
  readonly value: unknown;
  /** By span, what reads it if nothing has. */
  private readonly readers: (() => unknown)[] = [];
  private placed = 0;
  private readonly view: DataView;

  constructor(
    private readonly bytes: Uint8Array,
    private readonly spans: Span[],
    private readonly isOutline: boolean,
  ) {
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    try {
      // The limit on nesting is kept as the values are placed, which spares a second walk.
      const root = [parseJsonPart(textWithout(bytes, spans), Infinity, false)];
      this.placeIn(root, MAX_JSON_DEPTH, false);
      this.value = root[0];
      // A key that is written twice drops its first value.
      if (this.placed !== spans.length) this.isInDoubt = true;
    } catch {
      this.isInDoubt = true;
    }
  }

  validate(): void {
    for (const read of this.readers) read();
  }

  /** The values in `holder` may nest `levels` deep. */
  private placeIn(holder: object, levels: number, isReward: boolean): void {
    if (levels < 0) throw new RangeError('The line is nested too deeply.');
    if (Array.isArray(holder)) for (let key = 0; key < holder.length; key++) this.place(holder, key, levels, isReward);
    else for (const key in holder) this.place(holder, key, levels, isReward);
  }

  private place(holder: object, key: string | number, levels: number, isReward: boolean): void {
    const value = (holder as Holder)[key];
    if (typeof value === 'object' && value !== null) this.placeIn(value, levels - 1, isReward || isRewardKey(key));
    else if (typeof value === 'string' && value.charCodeAt(0) === MARK)
      this.lift(holder as Holder, key, Number(value.slice(1)), levels, isReward);
  }

  private lift(holder: Holder, key: string | number, number: number, levels: number, isReward: boolean): void {
    const span = this.spans[number];
    if (!span || this.readers[number] || !levels) throw new RangeError('The line holds a mark of its own.');
    this.placed++;
    const { bytes, view, defer } = this;
    const parse = () => this.parse(span, levels, isReward || isRewardKey(key));
    if (bytes[span.first] === QUOTE) {
      const read = once(() => parse() ?? '');
      defineLazy(holder, String(key), read);
      this.readers[number] = read;
    } else {
      const column = new Column({ bytes, view, open: span.first, close: span.last }, { parse, defer });
      holder[key] = column.array;
      this.readers[number] = () => column.validate();
    }
  }

  private parse({ first, last }: Span, levels: number, isReward: boolean): unknown {
    try {
      return parseJsonPart(recordText(this.bytes.subarray(first, last + 1)), levels, isReward);
    } catch {
      this.isInDoubt = true;
      return undefined;
    }
  }

  private readonly defer = () => {
    this.hasDeferred ||= this.isOutline;
    return this.isOutline;
  };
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
  const found = splitLines(bytes).map((line) => ({ line, spans: findSpans(line, shortestLifted, outline) }));
  if (found.every(({ spans }) => !spans.length)) return undefined;
  const lines = found.map(({ line, spans }) => new LiftedLine(line, spans, outline));
  const isInDoubt = () => lines.some((line) => line.isInDoubt);
  if (isInDoubt()) return undefined;
  const result = use(lines.map(({ value }) => value));
  const isOutline = lines.some(({ hasDeferred }) => hasDeferred);
  if (!isOutline) {
    for (const line of lines) line.validate();
    replaceColumns(result);
  }
  return isInDoubt() ? undefined : { result, isOutline };
}
