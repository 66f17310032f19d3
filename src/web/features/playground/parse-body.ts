import { parseExactly } from '../../../core/support/big-integers';
import { isObject, type JsonObject } from '../../../core/support/json';

export function parseBody(text: string): JsonObject {
  const body = parseExactly(text);
  if (!isObject(body)) throw new Error('a request is a JSON object');
  return body;
}
