const DIGIT_BITS = 11;
const DIGIT_MASK = 2 ** DIGIT_BITS - 1;
/** Up to here, insertion is quicker than a call to `sort`. */
const SHORT_RANGE = 128;

/** Keys whose ascending order is the one wanted. Missing values go last in either direction. */
export function ascending(keys: Float64Array, descending: boolean): Float64Array {
  const signed = new Float64Array(keys.length);
  for (let position = 0; position < keys.length; position++) {
    const key = keys[position] as number;
    // Adding 0 turns -0 into 0, whose bits differ.
    signed[position] = Number.isNaN(key) ? Infinity : Math.min(Number.MAX_VALUE, descending ? -key : key) + 0;
  }
  return signed;
}

/** Apart from `sortRange`, where a closure over `keys` would be paid for at every call. */
function sortLong(positions: Int32Array, keys: Float64Array): void {
  positions.sort((a, b) => (keys[a] as number) - (keys[b] as number) || 0);
}

/** Sorts a range of positions by their `ascending` keys. Equal ones keep their order. */
export function sortRange(positions: Int32Array, keys: Float64Array, start: number, end: number): void {
  for (let next = start + 1; next < end; next++) {
    const position = positions[next] as number;
    const key = keys[position] as number;
    let place = next;
    for (; place > start && (keys[positions[place - 1] as number] as number) > key; place--) {
      if (end - start > SHORT_RANGE) {
        sortLong(positions.subarray(start, end), keys);
        return;
      }
      positions[place] = positions[place - 1] as number;
    }
    positions[place] = position;
  }
}

/** Pairs of a position and the upper half of its key, rewritten so that it sorts as an unsigned number. */
function pairsOf(keys: Float64Array): Int32Array {
  const halves = new Int32Array(keys.buffer, keys.byteOffset, 2 * keys.length);
  const pairs = new Int32Array(halves.length);
  for (let pair = 0; pair < pairs.length; pair += 2) {
    const upper = halves[pair + 1] as number;
    pairs[pair] = pair >> 1;
    pairs[pair + 1] = upper ^ ((upper >> 31) | (1 << 31));
  }
  return pairs;
}

function sortByDigit(pairs: Int32Array, shift: number, into: Int32Array): void {
  const places = new Int32Array(DIGIT_MASK + 2);
  for (let pair = 0; pair < pairs.length; pair += 2)
    (places[(((pairs[pair + 1] as number) >>> shift) & DIGIT_MASK) + 1] as number) += 2;
  for (let digit = 1; digit <= DIGIT_MASK; digit++) (places[digit] as number) += places[digit - 1] as number;
  for (let pair = 0; pair < pairs.length; pair += 2) {
    const upper = pairs[pair + 1] as number;
    const digit = (upper >>> shift) & DIGIT_MASK;
    const place = places[digit] as number;
    places[digit] = place + 2;
    into[place] = pairs[pair] as number;
    into[place + 1] = upper;
  }
}

/**
 * The positions of `ascending` keys in sorted order. Equal ones keep their order. `sort` takes over a second for a
 * million, so this is a radix sort of each key's upper half, which leaves only near ties to be compared.
 */
export function sortedPositions(keys: Float64Array): Int32Array {
  const positions = new Int32Array(keys.length);
  let inOrder = 0;
  for (; inOrder < keys.length && !(inOrder && (keys[inOrder - 1] as number) > (keys[inOrder] as number)); inOrder++)
    positions[inOrder] = inOrder;
  if (inOrder === keys.length) return positions;

  const spare = pairsOf(keys);
  const pairs = new Int32Array(spare.length);
  sortByDigit(spare, 0, pairs);
  sortByDigit(pairs, DIGIT_BITS, spare);
  sortByDigit(spare, 2 * DIGIT_BITS, pairs);
  for (let start = 0, next = 1; next <= keys.length; next++) {
    positions[next - 1] = pairs[2 * next - 2] as number;
    if (next < keys.length && pairs[2 * next + 1] === pairs[2 * start + 1]) continue;
    if (next - start > 1) sortRange(positions, keys, start, next);
    start = next;
  }
  return positions;
}
