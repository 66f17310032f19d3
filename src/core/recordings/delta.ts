/** A text as literal strings and `[start, length]` copies from an earlier text, counted in UTF-16 code units. */
export type Delta = (string | [start: number, length: number])[];

const BLOCK = 48;
/** A long run is compared this many characters at a time. */
const STRIDE = 4096;
const MULTIPLIER = 31;
const OLDEST_WEIGHT = Array.from({ length: BLOCK }).reduce<number>((weight) => Math.imul(weight, MULTIPLIER), 1);

function hashAt(text: string, start: number): number {
  let hash = 0;
  for (let i = start; i < start + BLOCK; i++) hash = (Math.imul(hash, MULTIPLIER) + text.charCodeAt(i)) | 0;
  return hash;
}

const isLowSurrogate = (text: string, position: number) => (text.charCodeAt(position) & 0xfc00) === 0xdc00;

/** These match themselves at many places. Matching from the key on gives one long copy instead of many short ones. */
const REPETITIVE_LISTS = /"(is_content|isContent|pieces)":/g;

/** Finds the runs that `text` shares with `base`, wherever they have moved to, with a rolling hash. */
export function deltaOf(text: string, base: string): Delta {
  const blocks = new Map<number, number>();
  // Backwards, so that in repetitive text the earliest block wins and its run is the longest.
  for (let start = base.length - (base.length % BLOCK) - BLOCK; start >= 0; start -= BLOCK)
    blocks.set(hashAt(base, start), start);
  for (const { index } of base.matchAll(REPETITIVE_LISTS)) blocks.set(hashAt(base, index), index);
  const delta: Delta = [];
  let written = 0;
  let hash = hashAt(text, 0);
  for (let position = 0; blocks.size && position + BLOCK <= text.length; ) {
    const found = blocks.get(hash);
    let start = position;
    let end = position;
    const shift = (found ?? 0) - position;
    if (found !== undefined) {
      while (
        end + STRIDE <= text.length &&
        text.slice(end, end + STRIDE) === base.slice(end + shift, end + shift + STRIDE)
      )
        end += STRIDE;
      while (end < text.length && text.charCodeAt(end) === base.charCodeAt(end + shift)) end++;
      while (start > written && text.charCodeAt(start - 1) === base.charCodeAt(start - 1 + shift)) start--;
      // Other languages' JSON readers cannot hold half a character.
      if (isLowSurrogate(text, start)) start++;
      if (isLowSurrogate(text, end)) end--;
    }
    if (end - position >= BLOCK - 1) {
      if (start > written) delta.push(text.slice(written, start));
      delta.push([start + shift, end - start]);
      position = written = end;
      hash = hashAt(text, position);
    } else {
      hash =
        (Math.imul(hash, MULTIPLIER) +
          text.charCodeAt(position + BLOCK) -
          Math.imul(text.charCodeAt(position), OLDEST_WEIGHT)) |
        0;
      position++;
    }
  }
  return written < text.length ? [...delta, text.slice(written)] : delta;
}
