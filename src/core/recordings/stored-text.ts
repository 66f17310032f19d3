import { at, lastAtMost } from '../support/lists';
import type { Delta } from './delta';

/** A text kept as a file keeps it, so that a long chain of them costs only what each adds. Plain data. */
export interface StoredText {
  length: number;
  delta: Delta;
  base?: StoredText;
  /** By part of the delta, where it starts in this text. */
  starts: number[];
  /** The delta with its short copies written out, as each would otherwise cost a walk down the chain. */
  parts: Delta;
  /** Its first characters, written out for the same reason. */
  opening: string;
}

const LONGEST_TEXT = 256 * 2 ** 20;
const LONGEST_WRITTEN_COPY = 1024;
const OPENING_LENGTH = 256;

export function storeText(delta: Delta, base?: StoredText): StoredText {
  const starts: number[] = [];
  let length = 0;
  for (const part of delta) {
    starts.push(length);
    length += typeof part === 'string' ? part.length : part[1];
    if (length > LONGEST_TEXT) throw new RangeError('it expands to over the limit of 256 MiB');
    if (typeof part !== 'string' && part[0] + part[1] > (base?.length ?? 0))
      throw new RangeError('it copies from beyond the end of an earlier text');
  }
  const parts = delta.map((part) =>
    base && typeof part !== 'string' && part[1] <= LONGEST_WRITTEN_COPY
      ? readText(base, part[0], part[0] + part[1])
      : part,
  );
  const text = { length, delta, base, starts, parts, opening: '' };
  return { ...text, opening: readText(text, 0, OPENING_LENGTH) };
}

export function readText(whole: StoredText, from = 0, to = whole.length): string {
  const pieces: string[] = [];
  // A stack, since a chain can be longer than the call stack allows.
  const waiting = [{ text: whole, start: from, end: Math.min(to, whole.length) }];
  for (let range = waiting.pop(); range; range = waiting.pop()) {
    let { text, start, end } = range;
    while (start < end) {
      if (end <= text.opening.length) {
        pieces.push(text.opening.slice(start, end));
        break;
      }
      const position = lastAtMost(text.starts, start);
      const part = at(text.parts, position);
      const offset = start - at(text.starts, position);
      const taken = Math.min(end, text.starts[position + 1] ?? end) - start;
      if (typeof part === 'string' || !text.base) {
        pieces.push(String(part).slice(offset, offset + taken));
        start += taken;
        continue;
      }
      if (start + taken < end) waiting.push({ text, start: start + taken, end });
      text = text.base;
      start = part[0] + offset;
      end = start + taken;
    }
  }
  return pieces.join('');
}

/** Where `text` has copied, in one piece, a range of a text that it builds on. */
export function copiesOf(text: StoredText, earlier: StoredText, from: number, length: number): number[] {
  if (text === earlier) return [from];
  const inBase = text.base ? copiesOf(text.base, earlier, from, length) : [];
  const found = inBase.flatMap((start) =>
    text.delta.flatMap((part, position) =>
      typeof part !== 'string' && part[0] <= start && start + length <= part[0] + part[1]
        ? at(text.starts, position) + start - part[0]
        : [],
    ),
  );
  return [...new Set(found)];
}
