/** Finds places in JSON text without parsing it. On text that is not JSON the answers mean nothing, but they come. */

const SPACE_OR_SEPARATOR = /[\s,:]*/y;
const BARE_VALUE = /[^\s,\]}]*/y;
const STRUCTURE = /["[\]{}]/g;

function skip(pattern: RegExp, text: string, from: number): number {
  pattern.lastIndex = from;
  return pattern.test(text) ? pattern.lastIndex : text.length;
}

function endOfString(text: string, start: number): number {
  for (let quote = text.indexOf('"', start + 1); quote >= 0; quote = text.indexOf('"', quote + 1)) {
    let escapes = 0;
    while (text[quote - 1 - escapes] === '\\') escapes++;
    if (escapes % 2 === 0) return quote + 1;
  }
  return text.length;
}

export function endOfValue(text: string, start: number): number {
  if (!'"[{'.includes(text.charAt(start))) return Math.max(start + 1, skip(BARE_VALUE, text, start));
  let depth = 0;
  let position = start;
  do {
    position = skip(STRUCTURE, text, position);
    const found = text.charAt(position - 1);
    if (found === '"') position = endOfString(text, position - 1);
    else depth += '[{'.includes(found) ? 1 : -1;
  } while (depth > 0 && position < text.length);
  return position;
}

/** The values inside the array or object that opens at `start`. An object's keys count as values. */
export function* valuesIn(text: string, start: number): Generator<{ start: number; end: number }> {
  for (let end = start + 1; ; ) {
    const next = skip(SPACE_OR_SEPARATOR, text, end);
    if (next >= text.length || ']}'.includes(text.charAt(next))) return;
    end = endOfValue(text, next);
    yield { start: next, end };
  }
}

/** By key as written, where each value starts in the object that opens at `start`. */
export function membersOf(text: string, start: number): Map<string, number> {
  const members = new Map<string, number>();
  let key: string | undefined;
  for (const value of text[start] === '{' ? valuesIn(text, start) : []) {
    if (key !== undefined) members.set(key, value.start);
    key = key === undefined ? text.slice(value.start + 1, value.end - 1) : undefined;
  }
  return members;
}
