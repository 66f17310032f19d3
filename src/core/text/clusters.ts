import { concatBytes } from '../support/bytes';
import { endsMidCharacter, isContinuation } from '../tokenizer/utf8';
import type { Vocabulary } from '../tokenizer/vocabulary';
import type { TraceNode } from '../trace/node';

/** The fewest consecutive tokens of a node that hold whole characters; nearly always one. */
export interface Cluster {
  from: number;
  to: number;
  /** Undefined for an id that nothing can decode. */
  bytes: Uint8Array | undefined;
}

/** The vocabulary wins over a server's own spelling, which is often wrong for parts of characters. */
export function tokenBytes(node: TraceNode, offset: number, vocabulary?: Vocabulary): Uint8Array | undefined {
  return vocabulary?.bytesOf(node.tokenIds[offset] ?? -1) ?? node.pieces?.[offset];
}

/** Bounds the work on garbage, where every token may end inside a character. */
const LONGEST_CLUSTER = 32;

export function* clustersOf(node: TraceNode, from: number, to: number, vocabulary?: Vocabulary): Generator<Cluster> {
  for (let start = from; start < to; ) {
    let bytes = tokenBytes(node, start, vocabulary);
    let end = start + 1;
    while (bytes && end < to && end - start < LONGEST_CLUSTER && endsMidCharacter(bytes)) {
      const next = tokenBytes(node, end, vocabulary);
      if (!next || !isContinuation(next[0])) break;
      bytes = concatBytes([bytes, next]);
      end++;
    }
    yield { from: start, to: end, bytes };
    start = end;
  }
}

/** The nearest offset at or before `offset` where a cut splits no character. */
export function clusterStart(node: TraceNode, offset: number, vocabulary?: Vocabulary): number {
  let start = offset;
  while (start > 0 && offset - start < LONGEST_CLUSTER && isContinuation(tokenBytes(node, start, vocabulary)?.[0])) {
    start--;
  }
  return start;
}

export function clusterAt(node: TraceNode, offset: number, vocabulary?: Vocabulary): Cluster {
  for (const cluster of clustersOf(node, clusterStart(node, offset, vocabulary), node.tokenIds.length, vocabulary)) {
    if (cluster.to > offset) return cluster;
  }
  return { from: offset, to: offset + 1, bytes: undefined };
}
