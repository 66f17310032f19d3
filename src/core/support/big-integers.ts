const MARK = 'tokenloupe-integer:';
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const MARKED = new RegExp(`\\\\*"${MARK}(-?\\d+)\\\\*"`, 'g');

const isRounded = (token: string) => /^-?\d{16,}$/.test(token) && !Number.isSafeInteger(Number(token));

/** The first whole number in JSON text that JavaScript would round, as a 64-bit seed would be. */
export function findBigInteger(json: string): string | undefined {
  return /\d{16}/.test(json) ? json.match(STRING_OR_NUMBER)?.find(isRounded) : undefined;
}

/** Turns such numbers into marked strings, so that the text can be parsed, changed and written again without harm. */
export const protectIntegers = (json: string) =>
  /\d{16}/.test(json)
    ? json.replace(STRING_OR_NUMBER, (token) => (isRounded(token) ? `"${MARK}${token}"` : token))
    : json;

export const restoreIntegers = (json: string) => json.replace(MARKED, '$1');
