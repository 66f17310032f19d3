import { parseJson } from './json';

const MARK = 'tokenloupe-integer:';
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const MARKED = new RegExp(`\\\\*"${MARK}(-?\\d+)\\\\*"`, 'g');

const isRounded = (token: string) => /^-?\d{16,}$/.test(token) && !Number.isSafeInteger(Number(token));

/** The first whole number in JSON text that JavaScript would round, as a 64-bit seed would be. */
function findBigInteger(json: string): string | undefined {
  return /\d{16}/.test(json) ? json.match(STRING_OR_NUMBER)?.find(isRounded) : undefined;
}

/** Turns such numbers into marked strings, so that the text can be parsed, changed and written again without harm. */
export const protectIntegers = (json: string) =>
  /\d{16}/.test(json)
    ? json.replace(STRING_OR_NUMBER, (token) => (isRounded(token) ? `"${MARK}${token}"` : token))
    : json;

export const restoreIntegers = (json: string) => json.replace(MARKED, '$1');

/** Refuses whole numbers that JavaScript would round, since a seed that is off by one samples something else. */
export function parseExactly(text: string): unknown {
  const value = parseJson(text);
  const rounded = findBigInteger(text);
  if (rounded) throw new Error(`${rounded} is too large to send exactly; the largest is ${Number.MAX_SAFE_INTEGER}`);
  return value;
}
