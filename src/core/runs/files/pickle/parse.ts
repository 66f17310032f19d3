import { fromUtf8, toByteString } from '../../../support/bytes';
import { integer } from '../../../support/words';
import { viewOf } from '../source';

/** A stretch of the pickle that is decoded only when it is asked for. `numbers` stands for a run of a list's items. */
export interface Span {
  kind: 'text' | 'bytes' | 'numbers';
  bytes: Uint8Array;
}

/** What Python would build, or call, or look up. Here it is only a note of that. */
export interface Composite {
  kind: 'list' | 'dict' | 'name' | 'call' | 'persistent';
  name?: string;
  args?: Pickled;
  state?: Pickled;
  items?: Pickled[];
  /** Keys and values in turn. */
  pairs?: Pickled[];
}

export type Pickled = null | boolean | number | bigint | string | Span | Composite;

/** Runs of numbers, which are nearly all of a dump, count as one. */
const MAX_VALUES = 10_000_000;
const LONGEST_EAGER_TEXT = 256;
const LONGEST_NAME = 1024;
const LONGEST_INTEGER = 64;

// biome-ignore format: a table
const Op = {
  MARK: 0x28, EMPTY_TUPLE: 0x29, STOP: 0x2e, POP: 0x30, POP_MARK: 0x31, BINBYTES: 0x42, SHORT_BINBYTES: 0x43,
  BINFLOAT: 0x47, BININT: 0x4a, BININT1: 0x4b, BININT2: 0x4d, NONE: 0x4e, BINPERSID: 0x51, REDUCE: 0x52,
  BINSTRING: 0x54, SHORT_BINSTRING: 0x55, BINUNICODE: 0x58, EMPTY_LIST: 0x5d, APPEND: 0x61, BUILD: 0x62, GLOBAL: 0x63,
  APPENDS: 0x65, BINGET: 0x68, LONG_BINGET: 0x6a, BINPUT: 0x71, LONG_BINPUT: 0x72, SETITEM: 0x73, TUPLE: 0x74,
  SETITEMS: 0x75, EMPTY_DICT: 0x7d, PROTO: 0x80, NEWOBJ: 0x81, TUPLE1: 0x85, TUPLE2: 0x86, TUPLE3: 0x87, NEWTRUE: 0x88,
  NEWFALSE: 0x89, LONG1: 0x8a, LONG4: 0x8b, SHORT_BINUNICODE: 0x8c, BINUNICODE8: 0x8d, BINBYTES8: 0x8e, EMPTY_SET: 0x8f,
  ADDITEMS: 0x90, FROZENSET: 0x91, NEWOBJ_EX: 0x92, STACK_GLOBAL: 0x93, MEMOIZE: 0x94, FRAME: 0x95, BYTEARRAY8: 0x96,
} as const;

/** With its opcode; 0 for anything but a number. */
const numberSize = (op: number | undefined) =>
  op === Op.BININT1 ? 2 : op === Op.BININT2 ? 3 : op === Op.BININT ? 5 : op === Op.BINFLOAT ? 9 : 0;

function numberAt(view: DataView, position: number): number {
  const op = view.getUint8(position);
  if (op === Op.BININT1) return view.getUint8(position + 1);
  if (op === Op.BININT2) return view.getUint16(position + 1, true);
  return op === Op.BININT ? view.getInt32(position + 1, true) : view.getFloat64(position + 1);
}

export function numbersOf({ bytes }: Span): number[] {
  const view = viewOf(bytes);
  const numbers: number[] = [];
  for (let position = 0; position < bytes.length; position += numberSize(bytes[position]))
    numbers.push(numberAt(view, position));
  return numbers;
}

export const isKind = <K extends (Span | Composite)['kind']>(
  value: Pickled | undefined,
  kind: K,
): value is (K extends Span['kind'] ? Span : Composite) & { kind: K } =>
  typeof value === 'object' && value?.kind === kind;

export const textOf = (value: Pickled | undefined) =>
  typeof value === 'string' ? value : isKind(value, 'text') ? fromUtf8(value.bytes) : undefined;

/** Of a list or tuple; none for anything else. */
export function itemsOf(value: Pickled | undefined): Pickled[] {
  const items: Pickled[] = [];
  for (const item of (isKind(value, 'list') && value.items) || []) {
    items.push(...(isKind(item, 'numbers') ? numbersOf(item) : [item]));
    if (items.length > MAX_VALUES) throw new Error(`this pickle holds a list of over ${integer(MAX_VALUES)} items`);
  }
  return items;
}

/** Python writes a list in batches of this many. */
const BATCH = 1000;

class Parser {
  private position = 0;
  private values = 0;
  private readonly view: DataView;
  private readonly stack: Pickled[] = [];
  private readonly marks: number[] = [];
  private readonly memo: Pickled[] = [];

  constructor(private readonly bytes: Uint8Array) {
    this.view = viewOf(bytes);
  }

  parse(): Pickled {
    for (let op = this.unsigned(1); op !== Op.STOP; op = this.unsigned(1)) {
      const value = this.step(op);
      if (value === undefined) continue;
      this.count();
      this.stack.push(value);
    }
    return this.pop();
  }

  private fail(cause: string): never {
    throw new Error(`the pickle cannot be read at byte ${integer(this.position)}: ${cause}`);
  }

  private count(values = 1): void {
    this.values += values;
    if (this.values > MAX_VALUES) this.fail(`it holds over ${integer(MAX_VALUES)} objects`);
  }

  /** Gives where the skipped bytes start. */
  private skip(length: number): number {
    if (length > this.bytes.length - this.position) this.fail('it is cut off');
    this.position += length;
    return this.position - length;
  }

  private take = (length: number) => this.bytes.subarray(this.skip(length), this.position);

  private unsigned(size: 1 | 4 | 8): number {
    const start = this.skip(size);
    if (size === 1) return this.view.getUint8(start);
    return size === 4 ? this.view.getUint32(start, true) : Number(this.view.getBigUint64(start, true));
  }

  private line(): string {
    const length = this.bytes.subarray(this.position, this.position + LONGEST_NAME).indexOf(0x0a);
    if (length < 0) this.fail('a name does not end');
    return toByteString(this.take(length + 1).subarray(0, length));
  }

  private text(size: 1 | 4 | 8): Pickled {
    const bytes = this.take(this.unsigned(size));
    return bytes.length > LONGEST_EAGER_TEXT ? { kind: 'text', bytes } : fromUtf8(bytes);
  }

  private long(size: 1 | 4): Pickled {
    const bytes = this.take(this.unsigned(size));
    if (bytes.length > LONGEST_INTEGER) return { kind: 'bytes', bytes };
    const value = BigInt.asIntN(
      8 * bytes.length,
      bytes.reduceRight((high, byte) => (high << 8n) | BigInt(byte), 0n),
    );
    return Number.isSafeInteger(Number(value)) ? Number(value) : value;
  }

  private popLast(length: number): Pickled[] {
    if (this.stack.length - length < (this.marks.at(-1) ?? 0)) this.fail('a value is missing');
    return this.stack.splice(this.stack.length - length);
  }

  private pop = () => this.popLast(1)[0] ?? null;
  private popMarked = () => this.stack.splice(this.marks.pop() ?? this.fail('a mark is missing'));

  private top(): Pickled {
    const value = this.stack.at(-1);
    return value === undefined ? this.fail('a value is missing') : value;
  }

  private extend(part: 'items' | 'pairs', values: Pickled[]): undefined {
    const target = this.top();
    if (!isKind(target, 'call') && !isKind(target, part === 'items' ? 'list' : 'dict'))
      this.fail('items are added to something that cannot hold them');
    if (part === 'pairs' && values.length % 2) this.fail('a key has no value');
    target[part] ??= [];
    for (const value of values) target[part].push(value);
  }

  private remember(index: number): undefined {
    // Python numbers its memo in order, so a leap can only be meant to make it grow.
    if (index > this.memo.length + 1 || index > MAX_VALUES) this.fail(`memo entry ${index} is out of order`);
    this.memo[index] = this.top();
  }

  private recall(index: number): Pickled {
    const value = this.memo[index];
    return value === undefined ? this.fail(`there is no memo entry ${index}`) : value;
  }

  /** A batch of nothing but numbers stays in the file's bytes, which take less memory than an array. */
  private mark(): undefined {
    const { bytes, position: start } = this;
    let end = start;
    for (let taken = 0; taken < BATCH && numberSize(bytes[end]); taken++) end += numberSize(bytes[end]);
    this.count();
    if (end === start || bytes[end] !== Op.APPENDS || !isKind(this.stack.at(-1), 'list'))
      return void this.marks.push(this.stack.length);
    this.position = end + 1;
    this.extend('items', [{ kind: 'numbers', bytes: bytes.subarray(start, end) }]);
  }

  private named(...parts: (Pickled | undefined)[]): Pickled {
    const name = parts.map((part) => (typeof part === 'string' ? part : '?')).join('.');
    // Unlike a text, a name can be made of parts that the file holds only once.
    this.count(name.length >> 4);
    return { kind: 'name', name: name.slice(0, LONGEST_NAME) };
  }

  private call([callee, args = null]: Pickled[]): Pickled {
    const name = isKind(callee, 'name') ? callee.name : undefined;
    if (isKind(args, 'list') && /^(builtins|__builtin__)\.getattr$/.test(name ?? '')) {
      // How protocol 2 spells a nested class, and some versions of Python a member of an enum.
      const [owner, attribute] = args.items ?? [];
      if (isKind(owner, 'name')) return this.named(owner.name, attribute);
    }
    return { kind: 'call', name, args };
  }

  /** Gives the value that the opcode pushes, if any. */
  private step(op: number): Pickled | undefined {
    if (numberSize(op)) return numberAt(this.view, this.skip(numberSize(op) - 1) - 1);
    // biome-ignore format: a table
    switch (op) {
      case Op.PROTO: return void this.skip(1);
      case Op.FRAME: return void this.skip(8);
      case Op.MARK: return this.mark();
      case Op.POP: return void (this.marks.at(-1) === this.stack.length ? this.popMarked() : this.pop());
      case Op.POP_MARK: return void this.popMarked();
      case Op.NONE: return null;
      case Op.NEWTRUE: case Op.NEWFALSE: return op === Op.NEWTRUE;
      case Op.LONG1: return this.long(1);
      case Op.LONG4: return this.long(4);
      case Op.SHORT_BINUNICODE: case Op.SHORT_BINSTRING: return this.text(1);
      case Op.BINUNICODE: case Op.BINSTRING: return this.text(4);
      case Op.BINUNICODE8: return this.text(8);
      case Op.SHORT_BINBYTES: return { kind: 'bytes', bytes: this.take(this.unsigned(1)) };
      case Op.BINBYTES: return { kind: 'bytes', bytes: this.take(this.unsigned(4)) };
      case Op.BINBYTES8: case Op.BYTEARRAY8: return { kind: 'bytes', bytes: this.take(this.unsigned(8)) };
      case Op.EMPTY_LIST: case Op.EMPTY_TUPLE: case Op.EMPTY_SET: return { kind: 'list' };
      case Op.TUPLE: case Op.FROZENSET: return { kind: 'list', items: this.popMarked() };
      case Op.TUPLE1: case Op.TUPLE2: case Op.TUPLE3: return { kind: 'list', items: this.popLast(op - Op.TUPLE1 + 1) };
      case Op.EMPTY_DICT: return { kind: 'dict' };
      case Op.APPEND: return this.extend('items', this.popLast(1));
      case Op.APPENDS: case Op.ADDITEMS: return this.extend('items', this.popMarked());
      case Op.SETITEM: return this.extend('pairs', this.popLast(2));
      case Op.SETITEMS: return this.extend('pairs', this.popMarked());
      case Op.BINPUT: return this.remember(this.unsigned(1));
      case Op.LONG_BINPUT: return this.remember(this.unsigned(4));
      case Op.MEMOIZE: return this.remember(this.memo.length);
      case Op.BINGET: return this.recall(this.unsigned(1));
      case Op.LONG_BINGET: return this.recall(this.unsigned(4));
      case Op.GLOBAL: return this.named(this.line(), this.line());
      case Op.STACK_GLOBAL: return this.named(...this.popLast(2));
      case Op.REDUCE: case Op.NEWOBJ: return this.call(this.popLast(2));
      case Op.NEWOBJ_EX: return this.call(this.popLast(3));
      case Op.BINPERSID: return { kind: 'persistent', args: this.pop() };
      case Op.BUILD: return this.setState(this.pop());
      default: return this.fail(`opcode 0x${op.toString(16)} is not supported`);
    }
  }

  private setState(state: Pickled): undefined {
    const target = this.top();
    if (!isKind(target, 'call')) this.fail('a state is given to something that is not an object');
    target.state = state;
  }
}

/** Reads a pickle of protocol 2 to 5 as data. Nothing that it names is imported, called or built. */
export const parsePickle = (bytes: Uint8Array): Pickled => new Parser(bytes).parse();
