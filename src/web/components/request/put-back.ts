import { dig, isObject, type JsonObject, type JsonPath } from '../../../core/support/json';

/** The edit that returns what was removed from `before` at `path`, and keeps what has been typed since. */
export function putBack(path: JsonPath, before: JsonObject, now: JsonObject): [JsonPath, unknown] {
  const removed = dig(before, ...path);
  const key = path.at(-1);
  const parentPath = path.slice(0, -1);
  const parent = dig(now, ...parentPath);
  if (typeof key === 'number' && Array.isArray(parent))
    return [parentPath, [...parent.slice(0, key), removed, ...parent.slice(key)]];
  if (typeof key === 'string' && isObject(parent) && !parent[key]) return [path, removed];
  throw new Error('Something else has taken its place.');
}
