import { concatBytes, fromUtf8 } from '../support/bytes';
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
