import * as z from 'zod/mini';
import { fromByteString } from './bytes';
import { columnOf } from './column';
import { isObject, type JsonObject } from './json';
import { ShapeError } from './shape-error';

export function joinPath(base: string, ...keys: PropertyKey[]): string {
  return keys.reduce<string>(
    (path, key) => (typeof key === 'number' ? `${path}[${key}]` : `${path}${path && '.'}${String(key)}`),
    base,
  );
}

export const wholeNumber = z.int().check(z.gte(0));

export function decodeBase64(text: string, path: string): Uint8Array {
  try {
    return fromByteString(atob(text));
  } catch {
    throw new ShapeError(path, 'the data is not valid base64');
  }
}

const TYPE_NAMES: Record<string, string> = {
  array: 'an array',
  boolean: 'true or false',
  int: 'an integer',
  object: 'an object',
  null: 'null',
  record: 'an object',
  tuple: 'an array',
};

export function decode<T>(schema: z.ZodMiniType<T>, value: unknown, base = ''): T {
  const result = z.safeParse(schema, value);
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  if (!issue) throw new ShapeError(base, 'invalid value');
  throw errorOf(issue, value, base);
}

type Issue = z.core.$ZodIssue;

function errorOf(issue: Issue, parent: unknown, base: string): ShapeError {
  const path = joinPath(base, ...issue.path);
  const found = valueIn(parent, issue.path);
  switch (issue.code) {
    case 'unrecognized_keys':
      return new ShapeError(path, `unknown key "${issue.keys[0]}"`);
    // The type is right, so naming it would say nothing. Each check says what it accepts in its own `error` text.
    case 'invalid_format':
    case 'custom':
      return new ShapeError(path, `expected ${issue.message}`);
    case 'too_small':
    case 'too_big':
      if (typeof found !== 'string' && !Array.isArray(found)) break;
      return new ShapeError(path, `expected a length of ${expectation(issue)}, found ${found.length}`);
    case 'invalid_union': {
      // Where the value has the type of only one choice, what is wrong lies inside it.
      const [inner, ...others] = issue.errors.flatMap(([first]) => (first && isInside(first) ? [first] : []));
      if (inner && !others.length) return errorOf(inner, found, path);
    }
  }
  return ShapeError.expected(path, expectation(issue), found);
}

/** Unlike `dig`, it tells a null from a missing key. */
const valueIn = (parent: unknown, path: PropertyKey[]) =>
  path.reduce<unknown>(
    (value, key) => (Object.hasOwn(Object(value), key) ? Reflect.get(Object(value), key) : undefined),
    parent,
  );

const isInside = ({ path, code }: Issue) => path.length > 0 || code === 'unrecognized_keys';

function anyOf(choices: string[]): string {
  const distinct = [...new Set(choices)];
  return [distinct.slice(0, -1).join(', '), distinct.at(-1)].filter(Boolean).join(' or ');
}

/** What zod says where a schema has no `error` text. */
const NO_TEXT = 'Invalid input';

function expectation(issue: Issue): string {
  if (issue.code === 'invalid_type') return TYPE_NAMES[issue.expected] ?? `a ${issue.expected}`;
  if (issue.code === 'invalid_value') return anyOf(issue.values.map((value) => JSON.stringify(value)));
  if (issue.code === 'too_small') return `${issue.inclusive ? 'at least' : 'more than'} ${issue.minimum}`;
  if (issue.code === 'too_big') return `${issue.inclusive ? 'at most' : 'less than'} ${issue.maximum}`;
  if (issue.message !== NO_TEXT) return issue.message;
  const choices = issue.code === 'invalid_union' ? issue.errors.flatMap((issues) => issues.slice(0, 1)) : [];
  return choices.length && !choices.some(isInside) ? anyOf(choices.map(expectation)) : 'a value of a known kind';
}

/** Writers differ on whether they leave a key out or write null; both mean absent. */
export function maybe<T extends z.ZodMiniType>(schema: T) {
  return z.optional(
    z.pipe(
      z.nullable(schema),
      z.transform((value) => value ?? undefined),
    ),
  );
}

export const jsonObject = z.record(z.string(), z.unknown());

/** Unlike `jsonObject`, it makes no copy. */
export function decodeObject(value: unknown, path: string): JsonObject {
  if (!isObject(value)) throw ShapeError.expected(path, 'an object', value);
  return value;
}

function itemsOf(value: unknown, path: string, expected: string): unknown[] {
  if (!Array.isArray(value)) throw ShapeError.expected(path, expected, value);
  return columnOf(value)?.items ?? value;
}

/** Checked by hand: a schema per element would dominate the load time of a long trace. */
export function decodeTokenIds(value: unknown, path: string): Int32Array {
  const lifted = columnOf(value)?.integers();
  if (lifted) return lifted;
  const items = itemsOf(value, path, 'an array of integers');
  const ids = new Int32Array(items.length);
  for (let i = 0; i < items.length; i++) {
    const id = items[i];
    if (typeof id !== 'number' || (id | 0) !== id) throw ShapeError.expected(joinPath(path, i), 'a token id', id);
    ids[i] = id;
  }
  return ids;
}

export function decodeFlags(value: unknown, path: string): Uint8Array {
  const lifted = columnOf(value)?.flags();
  if (lifted) return lifted;
  const items = itemsOf(value, path, 'an array of true and false');
  const flags = new Uint8Array(items.length);
  for (let i = 0; i < items.length; i++) {
    const flag = items[i];
    if (flag === true || flag === 1) flags[i] = 1;
    else if (flag !== false && flag !== 0) throw ShapeError.expected(joinPath(path, i), 'true or false', flag);
  }
  return flags;
}

/** Null, which is how JSON writers spell NaN, becomes NaN. */
export function decodeNumbers(value: unknown, path: string): Float64Array {
  const lifted = columnOf(value)?.numbers();
  if (lifted) return lifted;
  const items = itemsOf(value, path, 'an array of numbers');
  const numbers = new Float64Array(items.length);
  for (let i = 0; i < items.length; i++) {
    const item = items[i] ?? Number.NaN;
    if (typeof item !== 'number') throw ShapeError.expected(joinPath(path, i), 'a number', item);
    numbers[i] = item;
  }
  return numbers;
}
