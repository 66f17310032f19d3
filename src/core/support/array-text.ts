/**
 * Reads the text of a flat JSON array straight into a typed array. `open` and `close` are the offsets of its brackets.
 * Each reader knows only the usual spellings, and gives undefined for any other text, valid or not.
 */
export interface ArrayText {
  bytes: Uint8Array;
  view: DataView;
  open: number;
  close: number;
}

const SPACE = 0x20;
const PLUS = 0x2b;
const COMMA = 0x2c;
const MINUS = 0x2d;
const POINT = 0x2e;
const ZERO = 0x30;
const NINE = 0x39;
const LOWER_CASE = 0x20;
const LETTER_E = 0x65;

/** The number of items in a flat array that is not empty. It looks at four bytes at a time. */
export function countItems({ bytes, view, open, close }: ArrayText): number {
  let items = 1;
  let position = open;
  for (const whole = open + ((close - open) % 4); position < whole; position++) if (bytes[position] === COMMA) items++;
  while (position < close) {
    // Each byte of `sums` counts the commas in its own lane, so it is emptied before a lane can overflow.
    const last = Math.min(close - 4, position + 4 * 62);
    let sums = 0;
    for (; position <= last; position += 4) {
      const word = view.getInt32(position, true) ^ 0x2c2c2c2c;
      sums = (sums + ((~(((word & 0x7f7f7f7f) + 0x7f7f7f7f) | word) >>> 7) & 0x01010101)) | 0;
    }
    items += Math.imul(sums, 0x01010101) >>> 24;
  }
  return items;
}

/** Items are gathered here and then copied out, which is quicker than counting them first. */
const keptScratch = new ArrayBuffer(2 ** 23);

/** An item takes two bytes of text at least. */
function scratchFor({ open, close }: ArrayText, bytesPerItem: number): ArrayBuffer {
  const size = ((close - open) >> 1) * bytesPerItem;
  return size > keptScratch.byteLength ? new ArrayBuffer(size) : keptScratch;
}

export function readIntegers(text: ArrayText, most: number): Int32Array | undefined {
  const { bytes, open, close } = text;
  const integers = new Int32Array(scratchFor(text, 4));
  let item = 0;
  for (let position = open; position < close && item < most; item++) {
    let byte = bytes[++position] as number;
    if (byte === SPACE) byte = bytes[++position] as number;
    const isNegative = byte === MINUS;
    if (isNegative) byte = bytes[++position] as number;
    const first = position;
    let value = 0;
    for (; byte >= ZERO && byte <= NINE; byte = bytes[++position] as number) value = (value * 10 + byte - ZERO) | 0;
    const digits = position - first;
    if (digits === 0 || digits > 9 || (bytes[first] === ZERO && digits > 1)) return undefined;
    if (byte !== COMMA && position !== close) return undefined;
    integers[item] = isNegative ? -value : value;
  }
  return integers.slice(0, item);
}

function spells(bytes: Uint8Array, start: number, end: number, word: string): boolean {
  if (end - start !== word.length) return false;
  for (let step = 0; step < word.length; step++) if (bytes[start + step] !== word.charCodeAt(step)) return false;
  return true;
}

function wordAt(bytes: Uint8Array, start: number, end: number, words: [string, number][]): number | undefined {
  for (const [word, value] of words) if (spells(bytes, start, end, word)) return value;
  return undefined;
}

function endOfItem({ bytes, close }: ArrayText, start: number): number {
  let end = start;
  while (end < close && bytes[end] !== COMMA) end++;
  return end;
}

/** How many times in a row the `period` bytes at `start` occur, or a few less. It compares eight bytes at a time. */
function countRepeats({ view, close }: ArrayText, start: number, period: number): number {
  let end = start + period;
  while (end + 8 <= close && view.getFloat64(end, true) === view.getFloat64(end - period, true)) end += 8;
  return Math.floor((end - start) / period);
}

const FLAGS = Object.entries({ 0: 0, 1: 1, false: 0, true: 1, '0.0': 0, '1.0': 1 });

export function readFlags(text: ArrayText): Uint8Array | undefined {
  const { bytes, open, close } = text;
  const changes: number[] = [];
  let length = 0;
  for (let start = open + 1; start <= close; ) {
    const end = endOfItem(text, start);
    const flag = wordAt(bytes, bytes[start] === SPACE ? start + 1 : start, end, FLAGS);
    if (flag === undefined) return undefined;
    if (flag !== changes.length % 2) changes.push(length);
    const period = end + 1 - start;
    const repeats = countRepeats(text, start, period);
    length += repeats;
    start += repeats * period;
  }
  const flags = new Uint8Array(length);
  for (let change = 0; change < changes.length; change += 2) flags.fill(1, changes[change], changes[change + 1]);
  return flags;
}

const NOT_FINITE = Object.entries({ null: Number.NaN, NaN: Number.NaN, '-Infinity': -Infinity, Infinity });

/** Enough for the smallest 32-bit float, written with 17 digits. */
const MOST_PLACES = 64;
/** Up to here a power of ten is exact, so one division rounds rightly. */
const EXACT_PLACES = 22;
const POWERS = Float64Array.from({ length: MOST_PLACES + 1 }, (_, places) => Number(10n ** BigInt(places)));
/** What rounding took from each power. */
const POWER_ERRORS = POWERS.map((power, places) => Number(10n ** BigInt(places) - BigInt(power)));

function upperHalf(value: number): number {
  const scaled = value * (2 ** 27 + 1);
  return scaled - (scaled - value);
}

/** What rounding takes from `a * b`, by Dekker's method. */
function productError(a: number, b: number): number {
  const aUpper = upperHalf(a);
  const bUpper = upperHalf(b);
  const aLower = a - aUpper;
  const bLower = b - bUpper;
  return aUpper * bUpper - a * b + aUpper * bLower + aLower * bUpper + aLower * bLower;
}

/** `(head + tail) / 10 ** places`, worked out to 100 bits and rounded once, so that it is the double that was written. */
function scaled(head: number, tail: number, places: number): number {
  const power = POWERS[places] as number;
  const digits = head + tail;
  const quotient = digits / power;
  const remainder = digits - quotient * power - productError(quotient, power) + (tail - (digits - head));
  return quotient + (remainder - quotient * (POWER_ERRORS[places] as number)) / power;
}

/** Under this, four more digits leave a whole number exact. */
const ROOM_FOR_FOUR = 9e11;
const ROOM_FOR_ONE = 9e14;

/** Null and Python's NaN both give NaN. */
export function readNumbers(text: ArrayText): Float64Array | undefined {
  const { bytes, view, open, close } = text;
  const numbers = new Float64Array(scratchFor(text, 8));
  let item = 0;
  for (let position = open; position < close; item++) {
    let byte = bytes[++position] as number;
    if (byte === SPACE) byte = bytes[++position] as number;
    // Most of a trainer's row is filler.
    if (byte === ZERO && bytes[position + 1] === COMMA) {
      numbers[item] = 0;
      position++;
      continue;
    }
    const start = position;
    const isNegative = byte === MINUS;
    if (isNegative) byte = bytes[++position] as number;
    if (byte < ZERO || byte > NINE) {
      position = endOfItem(text, position);
      const value = wordAt(bytes, start, position, NOT_FINITE);
      if (value === undefined) return undefined;
      numbers[item] = value;
      continue;
    }

    // The digits that a double holds exactly go to `head`, and any more to `tail`.
    let head = byte - ZERO;
    let tail = 0;
    let tailDigits = 0;
    let places = 0;
    byte = bytes[++position] as number;
    if (head) for (; byte >= ZERO && byte <= NINE; byte = bytes[++position] as number) head = head * 10 + (byte - ZERO);
    if (head >= ROOM_FOR_ONE) return undefined;
    if (byte === POINT) {
      const first = ++position;
      for (; head < ROOM_FOR_FOUR && position + 4 <= close; position += 4) {
        const word = (view.getInt32(position, true) - 0x30303030) | 0;
        if (((word + 0x76767676) | word) & 0x80808080) break;
        const pairs = (Math.imul(word, 10) + (word >>> 8)) & 0x00ff00ff;
        head = head * 10_000 + ((pairs & 0xff) * 100 + (pairs >>> 16));
      }
      for (byte = bytes[position] as number; byte >= ZERO && byte <= NINE; byte = bytes[++position] as number) {
        if (head < ROOM_FOR_ONE) head = head * 10 + (byte - ZERO);
        else if (++tailDigits > 9) return undefined;
        else tail = tail * 10 + (byte - ZERO);
      }
      places = position - first;
      if (!places) return undefined;
    }
    if ((byte | LOWER_CASE) === LETTER_E) {
      const sign = bytes[++position];
      if (sign === MINUS || sign === PLUS) position++;
      const first = position;
      let exponent = 0;
      for (byte = bytes[position] as number; byte >= ZERO && byte <= NINE; byte = bytes[++position] as number)
        exponent = (exponent * 10 + byte - ZERO) | 0;
      if (position === first || position - first > 3) return undefined;
      places += sign === MINUS ? exponent : -exponent;
    }
    if (byte !== COMMA && position !== close) return undefined;

    let value: number;
    if (places < 0 || places > MOST_PLACES || (!places && tailDigits))
      value = Math.abs(Number(String.fromCharCode(...bytes.subarray(start, position))));
    else if (!tailDigits && places <= EXACT_PLACES) value = places ? head / (POWERS[places] as number) : head;
    else {
      const shift = POWERS[tailDigits] as number;
      value = scaled(head * shift, productError(head, shift) + tail, places);
    }
    numbers[item] = isNegative ? -value : value;
  }
  return numbers.slice(0, item);
}
