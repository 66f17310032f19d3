import { MAX_RECORD_BYTES } from '../source';
import { arrayJson, arrayOf, isBytes, type NumberArray, product, rangeOf } from './arrays';
import { type Composite, isKind, numbersOf, type Pickled, textOf } from './parse';

/** Where the tensors of a `torch.save` archive keep their numbers. */
export interface Storages {
  isLittleEndian: boolean;
  /** The bytes that any read of it must decompress. */
  costOf(key: string): number;
  /** Gives fewer bytes, or none, if the storage does not reach that far. */
  read(key: string, start: number, end: number): Promise<Uint8Array | undefined>;
}

const MAX_DEPTH = 64;
/** A row has a value for each token. Larger blocks are images and expert routes, which would dwarf the rest. */
const MAX_ELEMENTS = { row: 2 ** 22, block: 2 ** 16 };
/** The least that a part costs to keep, however short its text. */
const PART_COST = 8;
const READ_COST = 256;
const MAPPINGS = /^collections\.(OrderedDict|defaultdict)$/;

const note = (text: string) => JSON.stringify(`<${text}>`);

/**
 * Writes pickled values as JSON. An object becomes its `$class`, its `$args` and its attributes. A pickle can refer
 * to one value any number of times, so all that one writer does is charged to an allowance.
 */
export class JsonWriter {
  private parts: (string | NumberArray)[] = [];
  private size = 0;
  private readonly ancestors = new Set<Composite>();

  constructor(
    private readonly storages: Storages,
    private allowance: number,
  ) {}

  get isSpent(): boolean {
    return this.allowance < 0;
  }

  async write(value: Pickled): Promise<string> {
    this.parts = [];
    this.size = 0;
    this.ancestors.clear();
    this.add(value);
    const texts: string[] = [];
    for (const part of this.parts) texts.push(typeof part === 'string' ? part : await this.writeArray(part));
    return texts.join('');
  }

  private charge(size: number): void {
    this.size += size;
    this.allowance -= size;
    if (this.isSpent) throw new Error('it repeats its shared values too many times to be written out');
    if (this.size > MAX_RECORD_BYTES) throw new Error('the record is over the limit of 256 MiB');
  }

  private put(text: string): void {
    this.charge(text.length + PART_COST);
    this.parts.push(text);
  }

  private async writeArray(array: NumberArray): Promise<string> {
    const { data } = array;
    const [start, end] = rangeOf(array);
    this.charge(end - start + (typeof data === 'string' ? this.storages.costOf(data) : 0));
    const inline = typeof data === 'string' ? undefined : data();
    this.charge(inline?.length ?? 0);
    const bytes = typeof data === 'string' ? await this.storages.read(data, start, end) : inline?.subarray(start, end);
    if (bytes?.length !== end - start) throw new Error(`an array of shape [${array.shape}] reaches beyond its data`);
    const text = arrayJson(array, bytes);
    this.charge(text.length);
    return text;
  }

  private add(value: Pickled): void {
    if (typeof value !== 'object' || !value)
      this.put(typeof value === 'string' ? JSON.stringify(value) : String(value));
    else if (isBytes(value)) this.put(note('bytes'));
    else if ('bytes' in value) {
      this.charge(value.bytes.length);
      this.put(value.kind === 'numbers' ? numbersOf(value).join() : JSON.stringify(textOf(value)));
    } else if (value.kind === 'name') this.put(JSON.stringify(value.name));
    else if (this.ancestors.has(value)) this.put(note('refers to itself'));
    else if (this.ancestors.size >= MAX_DEPTH) this.put(note('nested too deeply'));
    else {
      this.ancestors.add(value);
      if (value.kind === 'list') this.addList(value.items ?? []);
      else if (value.kind === 'dict' || MAPPINGS.test(value.name ?? '')) this.addDict(value.pairs ?? []);
      else this.addObject(value);
      this.ancestors.delete(value);
    }
  }

  private addList(items: Pickled[]): void {
    this.put('[');
    items.forEach((item, position) => {
      if (position) this.put(',');
      this.add(item);
    });
    this.put(']');
  }

  private addDict(pairs: Pickled[]): void {
    this.put('{');
    for (let position = 0; position < pairs.length; position += 2) {
      const key = pairs[position] ?? null;
      const name = textOf(key) ?? (key && typeof key === 'object' ? `<key ${position / 2}>` : String(key));
      this.put(`${position ? ',' : ''}${JSON.stringify(name)}:`);
      this.add(pairs[position + 1] ?? null);
    }
    this.put('}');
  }

  private addArray(array: NumberArray): void {
    const { dtype, shape } = array;
    // An empty axis still leaves a list for each place on the others.
    const elements = product(shape.map((length) => length || 1));
    if (elements > MAX_ELEMENTS[shape.filter((length) => length > 1).length > 1 ? 'block' : 'row']) {
      this.put(note(`${dtype[0]} array of shape [${shape}]`));
      return;
    }
    this.charge(elements * shape.length + READ_COST);
    this.parts.push(array);
  }

  private addObject(object: Composite): void {
    const array = arrayOf(object, this.storages.isLittleEndian);
    if (array) {
      this.addArray(array);
      return;
    }
    const { name = null, args, state, items, pairs = [] } = object;
    this.addDict([
      ...['$class', name],
      ...(args === undefined || (isKind(args, 'list') && !args.items) ? [] : ['$args', args]),
      ...(items ? ['$items', { kind: 'list' as const, items }] : []),
      ...(isKind(state, 'dict') ? (state.pairs ?? []) : state === undefined ? [] : ['$state', state]),
      ...pairs,
    ]);
  }
}
