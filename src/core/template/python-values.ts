import { Environment } from '@huggingface/jinja';

/** One of @huggingface/jinja's runtime values, whose classes it does not export. */
export interface Value {
  type: string;
  value: unknown;
  __bool__(): { value: boolean };
}

/** Python would raise here too, so the refusal is the template's and not this renderer's. */
export class PythonError extends Error {}

/** Called with the size of each piece of work, and throws when there has been too much. */
export type Spend = (steps: number) => void;

export const wrap = (plain: unknown): Value => new Environment().set('value', plain);
export const listOf = (items: Value[]): Value => Object.assign(wrap([]), { value: items });
export const textOf = ({ value }: Value) => (typeof value === 'string' ? value : undefined);
export const itemsOf = ({ value }: Value) => (Array.isArray(value) ? (value as Value[]) : undefined);
export const entriesOf = ({ value }: Value) => (value instanceof Map ? (value as Map<string, Value>) : undefined);
export const isUndefined = ({ type }: Value) => type === 'UndefinedValue';
export const isNone = ({ type }: Value) => type === 'NullValue';
export const isTrue = (value: Value | undefined) => value?.__bool__().value ?? false;

const TYPE_NAMES: Record<string, string> = {
  ArrayValue: 'list',
  TupleValue: 'tuple',
  BooleanValue: 'bool',
  FloatValue: 'float',
  IntegerValue: 'int',
  NullValue: 'None',
  ObjectValue: 'dict',
  StringValue: 'str',
  UndefinedValue: 'an undefined value',
};
export const typeName = ({ type }: Value) => TYPE_NAMES[type] ?? type;

export function iterate(value: Value): Value[] {
  const text = textOf(value) ?? entriesOf(value)?.keys();
  const items = itemsOf(value) ?? (text === undefined ? undefined : Array.from(text, wrap));
  if (!items && !isUndefined(value)) throw new PythonError(`${typeName(value)} is not iterable`);
  return items ?? [];
}

export function equal(a: Value, b: Value, spend: Spend): boolean {
  if (typeof a.value !== 'object' || typeof b.value !== 'object') {
    const plain = ({ value }: Value) => (typeof value === 'boolean' ? Number(value) : value);
    return plain(a) === plain(b) && isNone(a) === isNone(b);
  }
  spend(1);
  const [left, right] = [a, b].map((each) => new Map<unknown, Value>((entriesOf(each) ?? itemsOf(each))?.entries()));
  if (a.type !== b.type || !left || left.size !== right?.size) return false;
  return [...left].every(([key, item]) => {
    const other = right.get(key);
    return other !== undefined && equal(item, other, spend);
  });
}

function numberText({ type, value }: Value): string {
  const number = value as number;
  if (type !== 'FloatValue') return String(number);
  const size = Math.abs(number);
  if (size && (size < 1e-4 || size >= 1e16)) return number.toExponential().replace(/([+-])(\d)$/, '$10$2');
  return Number.isInteger(number) ? number.toFixed(1) : String(number);
}

const ESCAPES: Record<string, string> = { '\n': '\\n', '\r': '\\r', '\t': '\\t', '\\': '\\\\', "'": "\\'" };

function quote(text: string): string {
  const mark = text.includes("'") && !text.includes('"') ? '"' : "'";
  const escaped = text.replace(/[\\'\p{C}\p{Z}]/gu, (char) => {
    if (char === ' ' || (char === "'" && mark === '"')) return char;
    const hex = (char.codePointAt(0) ?? 0).toString(16);
    const [letter, digits] = hex.length > 4 ? ['U', 8] : hex.length > 2 ? ['u', 4] : ['x', 2];
    return ESCAPES[char] ?? `\\${letter}${hex.padStart(digits, '0')}`;
  });
  return mark + escaped + mark;
}

/** Python's `str()`. */
export function str(value: Value, spend: Spend): string {
  const text = textOf(value);
  if (text !== undefined) return text;
  if (isUndefined(value)) return '';
  if (isNone(value)) return 'None';
  if (typeof value.value === 'boolean') return value.value ? 'True' : 'False';
  if (typeof value.value === 'number') return numberText(value);
  const repr = (item: Value) => {
    const inner = textOf(item);
    spend(1 + (inner?.length ?? 0));
    return inner === undefined ? (isUndefined(item) ? 'Undefined' : str(item, spend)) : quote(inner);
  };
  const items = itemsOf(value)?.map(repr);
  if (items && value.type === 'TupleValue') return `(${items.join(', ')}${items.length === 1 ? ',' : ''})`;
  if (items) return `[${items.join(', ')}]`;
  const entries = entriesOf(value);
  if (!entries) throw new Error('a function cannot be printed');
  return `{${[...entries].map(([key, item]) => `${quote(key)}: ${repr(item)}`).join(', ')}}`;
}

/** Python's `json.dumps`, with the arguments of the `tojson` that `transformers` gives templates. */
export function dumps(root: Value, [ascii, indent, separators, sortKeys]: (Value | undefined)[], spend: Spend) {
  const width = indent?.value;
  if (typeof width === 'number') spend(Math.abs(width));
  const step = typeof width === 'number' ? ' '.repeat(Math.max(0, width)) : indent && textOf(indent);
  const [comma = step === undefined ? ', ' : ',', colon = ': '] =
    (separators && itemsOf(separators)?.map(textOf)) ?? [];
  const string = (text: string) =>
    isTrue(ascii)
      ? JSON.stringify(text).replace(/[^ -~]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`)
      : JSON.stringify(text);
  const write = (value: Value, margin: string): string => {
    spend(1 + margin.length + comma.length + (textOf(value)?.length ?? 0));
    if (isNone(value)) return 'null';
    if (typeof value.value === 'string') return string(value.value);
    if (typeof value.value === 'number') return numberText(value);
    if (typeof value.value === 'boolean') return String(value.value);
    const inner = margin + (step ?? '');
    const within = ([open, close]: string, parts: string[]) =>
      parts.length ? open + inner + parts.join(comma + inner) + margin + close : `${open}${close}`;
    const items = itemsOf(value)?.map((item) => write(item, inner));
    if (items) return within('[]', items);
    const mapping = entriesOf(value);
    if (!mapping) throw new PythonError(`${typeName(value)} is not JSON serializable`);
    const entries = isTrue(sortKeys) ? [...mapping].sort(([a], [b]) => (a < b ? -1 : 1)) : [...mapping];
    return within(
      '{}',
      entries.map(([key, item]) => string(key) + colon + write(item, inner)),
    );
  };
  return write(root, step === undefined ? '' : '\n');
}

/** Python's `strip`, `lstrip` and `rstrip`. */
export function strip(text: string, method: string, chars: string | undefined): string {
  // biome-ignore lint/suspicious/noControlCharactersInRegex: Python counts these as whitespace
  const goes = (char: string) => chars?.includes(char) ?? /[\p{White_Space}\x1c-\x1f]/u.test(char);
  let [start, end] = [0, text.length];
  if (method !== 'rstrip') while (start < end && goes(text.charAt(start))) start++;
  if (method !== 'lstrip') while (end > start && goes(text.charAt(end - 1))) end--;
  return text.slice(start, end);
}

export function strftime(date: Date, format: string): string {
  const two = (number: number) => String(number).padStart(2, '0');
  const named = (options: Intl.DateTimeFormatOptions) => date.toLocaleString('en-US', options);
  const fields: Record<string, () => string> = {
    Y: () => String(date.getFullYear()),
    y: () => two(date.getFullYear() % 100),
    m: () => two(date.getMonth() + 1),
    d: () => two(date.getDate()),
    H: () => two(date.getHours()),
    M: () => two(date.getMinutes()),
    S: () => two(date.getSeconds()),
    b: () => named({ month: 'short' }),
    B: () => named({ month: 'long' }),
    a: () => named({ weekday: 'short' }),
    A: () => named({ weekday: 'long' }),
    '%': () => '%',
  };
  return format.replace(/%(-?)(.)/g, (whole, bare: string, letter: string) => {
    const text = fields[letter]?.();
    if (text === undefined) throw new Error(`strftime_now has no ${whole}`);
    return bare ? text.replace(/^0/, '') : text;
  });
}
