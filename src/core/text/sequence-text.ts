import { concatBytes, fromUtf8, toByteString, toUtf8 } from '../support/bytes';
import { at, lastAtMost } from '../support/lists';
import { REPLACEMENT, type Vocabulary } from '../tokenizer/vocabulary';
import type { Sequence } from '../trace/sequence';
import { tokenBytes } from './clusters';

export interface TokenRange {
  start: number;
  end: number;
}

function bytesByToken(sequence: Sequence, { start, end }: TokenRange, vocabulary?: Vocabulary): Uint8Array[] {
  const parts: Uint8Array[] = [];
  for (const { span, from, to } of sequence.slices(start, end)) {
    for (let offset = from; offset < to; offset++) parts.push(tokenBytes(span.node, offset, vocabulary) ?? REPLACEMENT);
  }
  return parts;
}

/** The tokens' own text, with no glyphs. */
export function textOf(sequence: Sequence, range: TokenRange, vocabulary?: Vocabulary): string {
  return fromUtf8(concatBytes(bytesByToken(sequence, range, vocabulary)));
}

export const idsInQuery = (query: string) =>
  /^#\d+([\s,]+#?\d+)*[\s,]*$/.test(query) ? query.match(/\d+/g)?.map(Number) : undefined;

export const MAX_MATCHES = 10_000;

/** Finds text, across token boundaries and in any case, or a run of ids written as `#151645 198`. */
export class SequenceFinder {
  private decoded?: { text: string; starts: Int32Array };

  constructor(
    private readonly sequence: Sequence,
    private readonly vocabulary?: Vocabulary,
  ) {}

  find(query: string): TokenRange[] {
    if (!query) return [];
    const ids = idsInQuery(query);
    return ids ? this.findIds(ids) : this.findText(query);
  }

  private findIds(wanted: number[]): TokenRange[] {
    const ids = this.sequence.tokenIds();
    const matches: TokenRange[] = [];
    for (let start = ids.indexOf(at(wanted, 0)); start >= 0 && matches.length < MAX_MATCHES; ) {
      const found = wanted.every((id, step) => ids[start + step] === id);
      if (found) matches.push({ start, end: start + wanted.length });
      start = ids.indexOf(at(wanted, 0), start + (found ? wanted.length : 1));
    }
    return matches;
  }

  private findText(query: string): TokenRange[] {
    this.decoded ??= this.decode();
    const { text, starts } = this.decoded;
    const matches: TokenRange[] = [];
    for (const match of text.matchAll(bytePattern(query))) {
      const last = match.index + match[0].length - 1;
      matches.push({ start: lastAtMost(starts, match.index), end: lastAtMost(starts, last) + 1 });
      if (matches.length === MAX_MATCHES) break;
    }
    return matches;
  }

  private decode() {
    const parts = bytesByToken(this.sequence, { start: 0, end: this.sequence.length }, this.vocabulary);
    const starts = new Int32Array(parts.length);
    for (let token = 1; token < parts.length; token++)
      starts[token] = at(starts, token - 1) + at(parts, token - 1).length;
    return { text: toByteString(concatBytes(parts)), starts };
  }
}

/** Matches the UTF-8 of `query` in a byte string. A one-line box cannot hold a newline or tab, so glyphs stand in. */
function bytePattern(query: string): RegExp {
  const escaped = (text: string) =>
    Array.from(toUtf8(text), (byte) => `\\x${byte.toString(16).padStart(2, '0')}`).join('');
  const standsFor: Record<string, string> = { '↵': '\n', '→': '\t', '·': ' ' };
  const spellings = (character: string) =>
    new Set([character, character.toLowerCase(), character.toUpperCase(), standsFor[character] ?? character]);
  const source = Array.from(query, (character) => `(?:${[...spellings(character)].map(escaped).join('|')})`);
  return new RegExp(source.join(''), 'g');
}
