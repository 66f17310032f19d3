import { sameItems, toByteString } from '../support/bytes';
import { type Alignment, alignReplies } from '../trace/align';
import { messageKey, sameMessage } from '../trace/message';
import { type TraceNode, UNKNOWN_ID } from '../trace/node';
import { replyOf, replyStart } from '../trace/reply';
import type { Sequence, Span } from '../trace/sequence';
import { diffSequences } from './token-diff';

/** A message of each side, or of only one. */
export interface MessagePair {
  left?: Span;
  right?: Span;
  same: boolean;
  /** For two replies, unless their nodes differ before the replies start. */
  replies?: Alignment;
}

const promptPart = (node: TraceNode) => node.tokenIds.subarray(0, replyStart(node));

/** Two messages whose ids are not equal may still be the same: one may lack its ids, its prompt, or have gaps. */
function compareMessages(left: Span, right: Span): MessagePair {
  const nodes = [left.node, right.node];
  if (!nodes.every(({ sampled }) => sampled)) {
    const same = nodes.some(({ tokenIds }) => !tokenIds.length) && sameMessage(left.node.message, right.node.message);
    return { left, right, same };
  }
  const lacksPrompt = nodes.some(({ provenance }) => provenance?.promptIds === 'unknown');
  if (!lacksPrompt && !sameItems(promptPart(left.node), promptPart(right.node))) return { left, right, same: false };
  const replies = alignReplies(replyOf(left.node), replyOf(right.node));
  return { left, right, same: replies.same === true, replies };
}

/** Equal messages are matched first; what lies between them is matched by role. */
export function alignMessages(left: Sequence, right: Sequence): MessagePair[] {
  const byIds = left.length > 0 && right.length > 0;
  const keyOf = ({ node: { message, tokenIds } }: Span) =>
    byIds && tokenIds.length && !tokenIds.includes(UNKNOWN_ID)
      ? toByteString(new Uint8Array(tokenIds.slice().buffer))
      : messageKey(message);
  const pairUp = (own: Span[], other: Span[], same: boolean): MessagePair[] =>
    own.map((span, step) => {
      const partner = other[step];
      return partner && !same ? compareMessages(span, partner) : { left: span, right: partner, same };
    });

  return diffSequences(left.spans.map(keyOf), right.spans.map(keyOf)).flatMap((hunk) => {
    const own = left.spans.slice(...hunk.left);
    const other = right.spans.slice(...hunk.right);
    if (hunk.same) return pairUp(own, other, true);
    const roles = (spans: Span[]) => spans.map(({ node }) => node.message.role);
    // Each side gets its own last item, so that a lone reply pairs with the first of the other's and not with the last.
    return diffSequences([...roles(own), 0], [...roles(other), 1]).flatMap(({ same, left: from, right: to }) =>
      same
        ? pairUp(own.slice(...from), other.slice(...to), false)
        : [
            ...pairUp(own.slice(...from), [], false),
            ...other.slice(...to).map((span) => ({ right: span, same: false })),
          ],
    );
  });
}
