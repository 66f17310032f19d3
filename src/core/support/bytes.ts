const encoder = new TextEncoder();
// A leading U+FEFF can be a token's real text, so it must survive decoding.
const decoder = new TextDecoder('utf-8', { ignoreBOM: true });

/** For a text as short as a token's, calling the encoder costs several times more than copying. */
const LONGEST_COPIED = 32;

export function toUtf8(text: string): Uint8Array {
  if (text.length > LONGEST_COPIED) return encoder.encode(text);
  const bytes = new Uint8Array(text.length);
  for (let position = 0; position < text.length; position++) {
    const code = text.charCodeAt(position);
    if (code > 0x7f) return encoder.encode(text);
    bytes[position] = code;
  }
  return bytes;
}

export const fromUtf8 = (bytes: Uint8Array): string => decoder.decode(bytes);

/** Uses `into` if it is large enough. */
export function concatBytes(parts: readonly Uint8Array[], into?: Uint8Array): Uint8Array {
  if (parts.length === 1 && parts[0]) return parts[0];
  const length = parts.reduce((total, part) => total + part.length, 0);
  const joined = into && into.length >= length ? into.subarray(0, length) : new Uint8Array(length);
  let offset = 0;
  for (const part of parts) {
    joined.set(part, offset);
    offset += part.length;
  }
  return joined;
}

export function sameItems(left: ArrayLike<number>, right: ArrayLike<number>): boolean {
  return left.length === right.length && commonPrefixLength(left, right) === left.length;
}

export function commonPrefixLength<T>(left: ArrayLike<T>, right: ArrayLike<T>): number {
  const limit = Math.min(left.length, right.length);
  let length = 0;
  while (length < limit && left[length] === right[length]) length++;
  return length;
}

export function hex(bytes: Uint8Array): string {
  return Array.from(bytes, (byte) => byte.toString(16).toUpperCase().padStart(2, '0')).join(' ');
}

/** Tells contents apart, but not against forgery. `crypto.subtle` is missing from pages served over plain HTTP. */
export function digest(bytes: Uint8Array): string {
  let low = 0x811c9dc5;
  let high = bytes.length;
  for (const byte of bytes) {
    low = Math.imul(low ^ byte, 0x01000193);
    high = Math.imul(high ^ (high >>> 15) ^ low, 0x5bd1e995);
  }
  return [high, low].map((half) => (half >>> 0).toString(16).padStart(8, '0')).join('');
}

/** One character per byte, so that string searches and regular expressions work on exact bytes. */
export function toByteString(bytes: Uint8Array): string {
  const parts: string[] = [];
  for (let start = 0; start < bytes.length; start += 8192) {
    parts.push(Reflect.apply(String.fromCharCode, undefined, bytes.subarray(start, start + 8192)));
  }
  return parts.join('');
}

export function fromByteString(text: string): Uint8Array {
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

export function findBytes(haystack: Uint8Array, needle: Uint8Array, from: number): number {
  const [first = 0] = needle;
  let found = haystack.indexOf(first, from);
  while (found >= 0 && !needle.every((byte, step) => haystack[found + step] === byte))
    found = haystack.indexOf(first, found + 1);
  return found;
}
