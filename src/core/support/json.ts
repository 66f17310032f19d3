export type JsonObject = Record<string, unknown>;

export const MAX_JSON_DEPTH = 256;

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Follows `keys` into free-form data, giving undefined wherever the way ends early. */
export function dig(value: unknown, ...keys: (string | number)[]): unknown {
  let current = value;
  for (const key of keys) {
    if (typeof current !== 'object' || current === null) return undefined;
    const next = (current as JsonObject)[key];
    if (next === undefined || !Object.hasOwn(current, key)) return undefined;
    current = next;
  }
  return current ?? undefined;
}

export const asString = (value: unknown) => (typeof value === 'string' ? value : undefined);
export const asNumber = (value: unknown) => (typeof value === 'number' ? value : undefined);
export const asObject = (value: unknown) => (isObject(value) ? value : undefined);
export const asArray = (value: unknown): unknown[] => (Array.isArray(value) ? value : []);

const STRING_OR_NON_FINITE = /"[^"\\]*(?:\\.[^"\\]*)*"|NaN|Infinity/g;

/** Stands for NaN while the text is parsed. */
const NAN_MARK = -1.2345678987654321e-307;
const REWARD_KEY = /^(score|(\w+_)?rewards?)$/;
export const isRewardKey = (key: string | number) => typeof key === 'string' && REWARD_KEY.test(key);

/** NaN becomes null, as other writers spell it, except in a reward, where null means that there is none. */
function restoreNaN(value: unknown, isReward: boolean, levels: number): unknown {
  if (value === NAN_MARK) return isReward ? Number.NaN : null;
  if (!levels) return value;
  if (Array.isArray(value)) return value.map((item) => restoreNaN(item, isReward, levels - 1));
  if (!isObject(value)) return value;
  return Object.fromEntries(
    Object.entries(value).map(([key, item]) => [key, restoreNaN(item, isReward || isRewardKey(key), levels - 1)]),
  );
}

/** Python writes bare `NaN` and `Infinity`, which JSON does not have. */
function parseAllowingPython(text: string, isReward: boolean): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    if (!/[:,[]\s*-?(NaN|Infinity)\s*[,\]}]/.test(text)) throw error;
    const marked = text.replace(STRING_OR_NON_FINITE, (token) =>
      token === 'NaN' ? String(NAN_MARK) : token === 'Infinity' ? '1e999' : token,
    );
    return restoreNaN(JSON.parse(marked), isReward, MAX_JSON_DEPTH);
  }
}

/** `JSON.parse` with the nesting limit, so that no later recursive walk can overflow the stack. */
export const parseJson = (text: string) => parseJsonPart(text, MAX_JSON_DEPTH, false);

/** For a value cut out of a larger text, which leaves it `levels` to nest in, and may have had it under a reward's key. */
export function parseJsonPart(text: string, levels: number, isReward: boolean): unknown {
  const value = parseAllowingPython(text, isReward);
  // Each level takes two characters, so most stream frames are too short to need the walk.
  if (text.length > 2 * levels && nestsDeeperThan(value, levels)) {
    throw new RangeError(`JSON is nested more than ${MAX_JSON_DEPTH} levels deep`);
  }
  return value;
}

export function tryParseJson(text: string): unknown {
  try {
    return parseJson(text);
  } catch {
    return undefined;
  }
}

function nestsDeeperThan(value: unknown, levels: number): boolean {
  if (typeof value !== 'object' || value === null) return false;
  if (levels === 0) return true;
  for (const child of Array.isArray(value) ? value : Object.values(value)) {
    if (typeof child === 'object' && nestsDeeperThan(child, levels - 1)) return true;
  }
  return false;
}

/** The same text for equal values, whatever their key order. */
export function canonicalJson(value: unknown): string {
  return JSON.stringify(value, (_key, item: unknown) =>
    isObject(item) ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1))) : item,
  );
}

export function describeValue(value: unknown): string {
  if (value === undefined) return 'nothing';
  if (value === null) return 'null';
  if (Array.isArray(value)) return 'an array';
  if (typeof value === 'object') return 'an object';
  return typeof value === 'string' ? 'a string' : String(value);
}

/** Sets an own key, even one named `__proto__`. */
export function setKey<T>(object: Record<string, T>, key: string, value: T): void {
  if (key === '__proto__') Object.defineProperty(object, key, { value, enumerable: true, writable: true });
  else object[key] = value;
}

/** Several times quicker than going by way of entries. */
export function mapValues<T>(object: JsonObject, map: (value: unknown, key: string) => T): Record<string, T> {
  const mapped: Record<string, T> = {};
  for (const key in object) setKey(mapped, key, map(object[key], key));
  return mapped;
}

export function withoutUndefined(object: JsonObject): JsonObject {
  return Object.fromEntries(Object.entries(object).filter(([, value]) => value !== undefined));
}

export const pick = (from: unknown, ...keys: string[]): JsonObject =>
  withoutUndefined(Object.fromEntries(keys.map((key) => [key, dig(from, key)])));

export const finiteOrNull = (value: number | null | undefined) =>
  value != null && Number.isFinite(value) ? value : null;

export type JsonPath = (string | number)[];

/** A copy of `root` with `value` at `path` and everything else as it was. Undefined removes the key or item. */
export function setIn<T>(root: T, path: JsonPath, value: unknown): T {
  const [key, ...rest] = path;
  if (key === undefined) return value as T;
  const child = setIn(dig(root, key), rest, value);
  if (typeof key === 'string') return withoutUndefined({ ...(isObject(root) ? root : {}), [key]: child }) as T;
  return asArray(root).toSpliced(key, 1, ...(child === undefined ? [] : [child])) as T;
}
