// Apart from recorded-call.ts, because the first page needs these and should not download the protocols.
import { at } from '../support/lists';
import { type TraceNode, UNKNOWN_ID } from '../trace/node';
import { replyStart } from '../trace/reply';
import { Sequence } from '../trace/sequence';
import type { Trace } from '../trace/trace';

/** How many of a node's first tokens are known to be exactly what the model saw, with none left out between them. */
export function exactLength({ tokenIds, missing }: TraceNode): number {
  const unknown = tokenIds.indexOf(UNKNOWN_ID);
  const gap = missing && (missing.gaps[0]?.offset ?? 0);
  return Math.min(tokenIds.length, unknown < 0 ? Infinity : unknown, gap ?? Infinity);
}

/** The ids before `offset` in `node`, or undefined unless the trace has every one. */
export function idsBefore(trace: Trace, node: number, offset: number): Int32Array | undefined {
  const sequence = new Sequence(trace, node);
  const isExact = sequence.spans.every(({ node: own, nodeId }) => {
    if (own.provenance?.promptIds === 'unknown') return false;
    return nodeId === node ? exactLength(own) >= offset : !own.missing && exactLength(own) === own.tokenIds.length;
  });
  const ids = isExact ? sequence.tokenIds(0, (sequence.spanOf(node)?.start ?? 0) + offset) : undefined;
  return ids?.length ? ids : undefined;
}

/** A reply of which some tokens were left out or have no id. */
export const lacksExactIds = (node: TraceNode) =>
  node.sampled && (node.missing !== undefined || node.tokenIds.includes(UNKNOWN_ID));

/** Why no server could continue from this token, if none could. */
export function whyNoBranch(trace: Trace, nodeId: number, offset: number): string | undefined {
  const node = at(trace.nodes, nodeId);
  // A gap lies before the token at its offset, so that token's prefix is unknown too.
  if (node.missing && offset >= exactLength(node))
    return 'The server left tokens out before this one, so the ids up to here are not known.';
  if (offset > exactLength(node)) return 'The tokens before this one were recorded without ids.';
  // A server can render a reply's whole prompt, but not a part of it.
  const isInReply = node.sampled && offset >= replyStart(node);
  if (isInReply || idsBefore(trace, nodeId, offset)) return undefined;
  return node.parent === null && !offset
    ? 'There is nothing before the first token to continue from.'
    : 'Some ids before this token are not known. Branch within a reply instead.';
}
