import type { Vocabulary } from '../tokenizer/vocabulary';
import type { Sequence } from '../trace/sequence';
import { clusterAt, clustersOf } from './clusters';
import type { TokenRange } from './sequence-text';

const strict = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true });

/** Undefined where decoding would have to make up a U+FFFD. */
export function exactText(bytes: Uint8Array | undefined): string | undefined {
  try {
    return bytes && strict.decode(bytes);
  } catch {
    return undefined;
  }
}

export interface RangeText {
  /** Of the tokens that have text. */
  text: string;
  /** How many tokens were left out because nothing decodes their ids. */
  undecoded: number;
  /** How many were left out because their bytes make no whole character. */
  broken: number;
}

/** The tokens' own text. A character that the range cuts is taken whole, as it is drawn. */
export function textOfRange(sequence: Sequence, { start, end }: TokenRange, vocabulary?: Vocabulary): RangeText {
  const found = { text: '', undecoded: 0, broken: 0 };
  for (const { span, from, to } of sequence.slices(start, end)) {
    const first = clusterAt(span.node, from, vocabulary);
    const last = clusterAt(span.node, to - 1, vocabulary);
    for (const cluster of clustersOf(span.node, first.from, last.to, vocabulary)) {
      const text = exactText(cluster.bytes);
      if (text !== undefined) found.text += text;
      else found[cluster.bytes ? 'broken' : 'undecoded'] += Math.min(to, cluster.to) - Math.max(from, cluster.from);
    }
  }
  return found;
}
