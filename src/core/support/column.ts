import { type ArrayText, countItems, readFlags, readIntegers, readNumbers } from './array-text';
import { asArray } from './json';

/** What a column asks of the record that it was lifted from. */
export interface ColumnOwner {
  /** The array as a full parse gives it, or undefined if its text is damaged. */
  parse(): unknown;
  /** Whether the column may go unread for now. */
  defer(): boolean;
}

const COLUMN = Symbol();
const COMMA = 0x2c;
const OPEN = 0x5b;

/**
 * A long JSON array that is still text. Its `array` can stand wherever the parsed array would, and parses it on first
 * use. The decoders in `decode.ts` go round that, from the bytes to a typed array.
 */
export class Column implements ProxyHandler<unknown[]> {
  private readonly target: unknown[] = [];
  readonly array: unknown[] = new Proxy(this.target, this);
  private isParsed = false;
  private isValid = false;
  private counted?: number;

  constructor(
    private readonly text: ArrayText,
    private readonly owner: ColumnOwner,
  ) {}

  /** The plain array. */
  get items(): unknown[] {
    if (!this.isParsed) for (const item of asArray(this.owner.parse())) this.target.push(item);
    this.isParsed = true;
    return this.target;
  }

  get length(): number {
    if (this.isParsed) return this.target.length;
    const { bytes, open, close } = this.text;
    this.counted ??= bytes.lastIndexOf(OPEN, close) === open ? countItems(this.text) : this.items.length;
    return this.counted;
  }

  /** These four give undefined where `items` must be asked instead. */
  integers(): Int32Array | undefined {
    return this.read(() => readIntegers(this.text, 2 ** 30));
  }

  flags(): Uint8Array | undefined {
    return this.read(() => readFlags(this.text));
  }

  numbers(): Float64Array | undefined {
    return this.read(() => readNumbers(this.text));
  }

  firstIntegers(length: number): Int32Array | undefined {
    return readIntegers(this.text, length);
  }

  /** Its first items, still as text where they can be. */
  first(length: number): unknown[] {
    if (!length || length >= this.length || this.isParsed) return this.items.slice(0, length);
    const { bytes } = this.text;
    let close = this.text.close;
    for (let dropped = this.length - length; dropped; ) if (bytes[--close] === COMMA) dropped--;
    const owner = { ...this.owner, parse: () => this.items.slice(0, length) };
    const part = new Column({ ...this.text, close }, owner);
    part.counted = length;
    return part.array;
  }

  defer(): boolean {
    return this.owner.defer();
  }

  /** Reads the text if nothing has, so that the owner learns of any damage in it. */
  validate(): unknown {
    return this.isValid || this.flags() || this.numbers() || this.items;
  }

  private read<T extends { length: number }>(readText: () => T | undefined): T | undefined {
    const values = this.isParsed ? undefined : readText();
    if (!values) return undefined;
    this.isValid = true;
    this.counted = values.length;
    return values;
  }

  get(_target: unknown[], key: string | symbol): unknown {
    if (key === COLUMN) return this;
    if (key === 'length') return this.length;
    const value: unknown = Reflect.get(this.items, key);
    // A method runs on the plain array, which is many times faster than on a proxy.
    return typeof value === 'function' && key !== 'constructor' ? value.bind(this.target) : value;
  }

  has(_target: unknown[], key: string | symbol): boolean {
    return key in this.items;
  }

  ownKeys(): (string | symbol)[] {
    return Reflect.ownKeys(this.items);
  }

  getOwnPropertyDescriptor(_target: unknown[], key: string | symbol): PropertyDescriptor | undefined {
    return Reflect.getOwnPropertyDescriptor(this.items, key);
  }
}

export const columnOf = (value: unknown): Column | undefined =>
  Array.isArray(value) ? (value as { [COLUMN]?: Column })[COLUMN] : undefined;

/**
 * True for a long array in an outline, which the caller then leaves unread. An importer asks this of the arrays that a
 * row of the table does not depend on.
 */
export const isDeferred = (value: unknown) => columnOf(value)?.defer() ?? false;

export const firstItems = (items: unknown[], length: number) =>
  columnOf(items)?.first(length) ?? items.slice(0, length);

/** A column is never empty, so this need not count its items. */
export const isEmptyArray = (value: unknown) => Array.isArray(value) && !columnOf(value) && !value.length;

/** Puts plain arrays in the place of the columns under `value`, since a proxy cannot be sent to another thread. */
export function replaceColumns(value: object): void {
  const holder = value as Record<string, unknown>;
  const visit = (key: string | number) => {
    const child = holder[key];
    if (typeof child !== 'object' || child === null || ArrayBuffer.isView(child)) return;
    const column = columnOf(child);
    if (column) holder[key] = column.items;
    else replaceColumns(child);
  };
  if (Array.isArray(value)) for (let position = 0; position < value.length; position++) visit(position);
  else for (const key in holder) visit(key);
}
