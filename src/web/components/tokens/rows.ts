import { clusterStart, tokenBytes } from '../../../core/text/clusters';
import type { Vocabulary } from '../../../core/tokenizer/vocabulary';
import type { TraceNode } from '../../../core/trace/node';
import type { Sequence, Span } from '../../../core/trace/sequence';
import type { Trace } from '../../../core/trace/trace';

/** The unit of virtualisation: a run of one node's tokens. A node's first row also carries its heading. */
export interface TokenRow {
  span: Span;
  from: number;
  to: number;
}

const SHORTEST_BLOCK = 64;
const LONGEST_BLOCK = 512;
const NEWLINE = 0x0a;
const SPACE = 0x20;

/** A block always ends a line, so cut where the text does, or failing that before a space, and never inside a character. */
function blockEnd(
  node: TraceNode,
  from: number,
  vocabulary: Vocabulary | undefined,
  media: Trace['mediaTokens'],
): number {
  const ids = node.tokenIds;
  const limit = Math.min(ids.length, from + LONGEST_BLOCK);
  for (let offset = from + SHORTEST_BLOCK; offset < limit; offset++) {
    const lastByte = vocabulary ? vocabulary.lastByteOf(ids[offset] ?? -1) : node.pieces?.[offset]?.at(-1);
    if (lastByte === NEWLINE) return offset + 1;
  }
  if (limit === ids.length) return limit;
  if (media?.[ids[limit] ?? -1]) {
    let end = limit;
    while (ids[end] === ids[limit]) end++;
    return end;
  }
  for (let offset = limit; offset > limit - 16; offset--) {
    if (tokenBytes(node, offset, vocabulary)?.[0] === SPACE) return offset;
  }
  return clusterStart(node, limit, vocabulary);
}

export function layOutRows(sequence: Sequence, vocabulary: Vocabulary | undefined): TokenRow[] {
  const rows: TokenRow[] = [];
  for (const span of sequence.spans) {
    let from = 0;
    do {
      const to = blockEnd(span.node, from, vocabulary, sequence.trace.mediaTokens);
      rows.push({ span, from, to });
      from = to;
    } while (from < span.node.tokenIds.length);
  }
  return rows;
}

export const rowStart = (row: TokenRow) => row.span.start + row.from;
