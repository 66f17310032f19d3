import { memoised } from '../support/lists';
import type { Message } from './message';
import type { TraceNode } from './node';
import type { CompletionTokens } from './turn';

/** What a model answered. Either part may lack what the other has: a parser drops markup, and a stream drops tokens. */
export interface ModelReply {
  message: Message;
  tokens?: CompletionTokens;
}

/** Where a reply's own tokens begin, after the generation prompt. */
export function replyStart({ mask, tokenIds }: TraceNode): number {
  const first = mask?.indexOf(1) ?? -1;
  return first < 0 ? tokenIds.length : first;
}

export const shiftGaps = (missing: TraceNode['missing'], by: number) =>
  missing && { ...missing, gaps: missing.gaps.map((gap) => ({ ...gap, offset: gap.offset + by })) };

export const completionOf = memoised((node: TraceNode): CompletionTokens => {
  const start = replyStart(node);
  return {
    ids: node.tokenIds.subarray(start),
    logprobs: node.values.logprobs?.subarray(start),
    pieces: node.pieces?.slice(start),
    alternatives: node.alternatives?.slice(start),
    missing: shiftGaps(node.missing, -start),
  };
});

export const replyOf = (node: TraceNode): ModelReply => ({ message: node.message, tokens: completionOf(node) });

/** For a reply that was stored as one text. */
export const textReply = (text: string, tokens?: CompletionTokens): ModelReply => ({
  message: { role: 'assistant', content: text },
  tokens,
});
