import { toByteString } from '../support/bytes';
import { messageKey } from '../trace/message';
import type { Sequence, Span } from '../trace/sequence';
import { diffSequences } from './token-diff';

/** A message of each side, or of only one. */
export interface MessagePair {
  left?: Span;
  right?: Span;
  same: boolean;
}

/** Equal messages are matched first; what lies between them is matched by role. */
export function alignMessages(left: Sequence, right: Sequence): MessagePair[] {
  const byIds = left.length > 0 && right.length > 0;
  const keyOf = ({ node: { message, tokenIds } }: Span) =>
    byIds && tokenIds.length && !tokenIds.includes(-1)
      ? toByteString(new Uint8Array(tokenIds.slice().buffer))
      : messageKey(message);
  const pairUp = (own: Span[], other: Span[], same: boolean): MessagePair[] =>
    own.map((span, step) => ({ left: span, right: other[step], same }));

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
