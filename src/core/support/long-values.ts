const SPACE = 0x20;
export const QUOTE = 0x22;
const COMMA = 0x2c;
const COLON = 0x3a;
const OPEN = 0x5b;
const BACKSLASH = 0x5c;
const CLOSE = 0x5d;
const OPEN_OBJECT = 0x7b;
const CLOSE_OBJECT = 0x7d;

/** The first and last byte of an array or a string. */
export interface Span {
  first: number;
  last: number;
}

/** The line's length if there is none. A call to `indexOf` costs as much as some twenty steps of a loop. */
function nextQuote(line: Uint8Array, from: number): number {
  const near = Math.min(line.length, from + 20);
  for (let position = from; position < near; position++) if (line[position] === QUOTE) return position;
  const found = line.indexOf(QUOTE, near);
  return found < 0 ? line.length : found;
}

function closingQuote(line: Uint8Array, opening: number): number {
  for (let quote = nextQuote(line, opening + 1); ; quote = nextQuote(line, quote + 1)) {
    let backslashes = 0;
    while (line[quote - 1 - backslashes] === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0 || quote === line.length) return quote;
  }
}

function skipSpace(line: Uint8Array, from: number): number {
  let position = from;
  while ((line[position] ?? Infinity) <= SPACE) position++;
  return position;
}

/** Where an array that holds no string closes, found by going back from the next quote over what may follow a value. */
function closingBracket(line: Uint8Array, open: number, quote: number): number {
  let valueEnd = quote;
  for (let position = quote - 1; position > open; position--) {
    const byte = line[position] as number;
    if (byte === CLOSE_OBJECT) valueEnd = position;
    else if (byte > SPACE && byte !== COMMA && byte !== CLOSE && byte !== OPEN && byte !== OPEN_OBJECT) break;
  }
  let close = valueEnd - 1;
  while ((line[close] as number) <= SPACE || line[close] === COMMA) close--;
  return line[close] === CLOSE ? close : -1;
}

/** A batch of one, `[[1, 2, 3]]`, gives its row. */
function innermost(line: Uint8Array, first: number, last: number): Span {
  const isBatch = line[first + 1] === OPEN && line.indexOf(CLOSE, first) === last - 1;
  return isBatch ? { first: first + 1, last: last - 1 } : { first, last };
}

/** The long values of keys: arrays that hold no string and, if asked, strings. It goes from quote to quote. */
export function findSpans(line: Uint8Array, shortest: number, withStrings: boolean): Span[] {
  const spans: Span[] = [];
  let hasArray = false;
  for (let opening = nextQuote(line, 0); opening < line.length; ) {
    const closing = closingQuote(line, opening);
    if (withStrings && closing - opening >= shortest && closing < line.length) {
      const before = line[opening - 1] === SPACE ? opening - 2 : opening - 1;
      if (line[before] === COLON) spans.push({ first: opening, last: closing });
    }
    opening = nextQuote(line, closing + 1);
    if (opening - closing < shortest || line[closing + 1] !== COLON) continue;
    const open = skipSpace(line, closing + 2);
    const close = line[open] === OPEN ? closingBracket(line, open, opening) : -1;
    if (close - open < shortest) continue;
    const span = innermost(line, open, close);
    if (skipSpace(line, span.first + 1) === span.last) continue;
    spans.push(span);
    hasArray = true;
  }
  return hasArray ? spans : [];
}
