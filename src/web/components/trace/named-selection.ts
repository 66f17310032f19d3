import type { Params } from '../../../core/links/url-schema';
import { at } from '../../../core/support/lists';
import { integer } from '../../../core/support/words';
import type { TokenRange } from '../../../core/text/sequence-text';
import { branchThrough, graphOf } from '../../../core/trace/graph';
import { Sequence, type Span } from '../../../core/trace/sequence';
import type { TokenAddress, Trace } from '../../../core/trace/trace';

/** What the graph, tokens, plot and details all show. It lives in the URL. */
export interface Selection {
  branch: number;
  sequence: Sequence;
  /** The selected message, which may have no tokens. */
  span?: Span;
  /** The token under the cursor. */
  position?: number;
  /** Where a range was started; the range runs from here to the cursor. */
  anchor?: number;
  range?: TokenRange;
  /** What the URL names that the trace lacks. Nothing is then selected. */
  missing?: string;
}

export const startOfReply = (trace: Trace, node: number): TokenAddress => ({
  node,
  offset: Math.max(0, at(trace.nodes, node).mask?.indexOf(1) ?? 0),
});

/** A trace opens on its first problem, or else on its first sampled token. */
function openingAddress(trace: Trace, sequence: Sequence | undefined): TokenAddress {
  const troubled = sequence ? undefined : trace.problems.find((problem) => problem.node !== undefined)?.node;
  if (troubled !== undefined) return { node: troubled, offset: 0 };
  const candidates = sequence?.spans.map((span) => span.nodeId) ?? [...trace.nodes.keys()];
  return startOfReply(trace, candidates.find((node) => at(trace.nodes, node).sampled) ?? at(candidates, 0));
}

/** Why a link's `name` is not one of the `total` that `holder` has, if it is not. */
export function outOfRange(name: string, value: number | undefined, holder: string, total: number): string | undefined {
  if (value === undefined || value < total) return undefined;
  if (Number.isNaN(value)) return `The link's ${name} is not a whole number from 0 up.`;
  const has = total ? `ends at ${name} ${integer(total - 1)}` : 'has none';
  return `The link names ${name} ${integer(value)}, but ${holder} ${has}.`;
}

type Wanted = Pick<Params, 'branch' | 'node' | 'offset' | 'from' | 'finding'>;

/** The branch to show: the named one if it holds the named node, or else one that does. */
export function branchOf(trace: Trace, { branch, node }: Wanted): number {
  const known = typeof node === 'number' && trace.nodes[node] ? node : undefined;
  const exists = branch !== undefined && branch < graphOf(trace).leaves.length;
  if (exists && (known === undefined || Sequence.ofBranch(trace, branch).spanOf(known))) return branch;
  return branchThrough(trace, known ?? openingAddress(trace, undefined).node);
}

function missingFrom(sequence: Sequence, branch: number, wanted: Wanted): string | undefined {
  const { trace } = sequence;
  const { node, offset, from } = wanted;
  const noBranch = outOfRange('branch', wanted.branch, 'this trace', graphOf(trace).leaves.length);
  if (noBranch || node === 'none') return noBranch;
  if (node === undefined)
    return (offset ?? from) === undefined ? undefined : 'The link names a token, but not the node that holds it.';
  const length = trace.nodes[node]?.tokenIds.length ?? 0;
  return (
    outOfRange('node', node, 'this trace', trace.nodes.length) ??
    // Offset 0 also stands for a message that has no tokens.
    (offset === 0 ? undefined : outOfRange('offset', offset, `node ${node}`, length)) ??
    outOfRange('position', from, `branch ${branch}`, sequence.length)
  );
}

/** `sequence` is that of `branch`, as `branchOf` chose it. */
export function selectionIn(sequence: Sequence, branch: number, wanted: Wanted): Selection {
  const { node, offset = 0, from } = wanted;
  const missing = missingFrom(sequence, branch, wanted);
  // A finding's token is known only once the trace has been checked.
  if (missing || node === 'none' || (node === undefined && wanted.finding)) return { branch, sequence, missing };
  const address =
    node === undefined
      ? openingAddress(sequence.trace, wanted.branch === undefined ? undefined : sequence)
      : { node, offset };
  const span = sequence.spanOf(address.node);
  const position = sequence.positionOf(address);
  if (position === undefined) return { branch, sequence, span };
  const anchor = from ?? position;
  const range = { start: Math.min(anchor, position), end: Math.max(anchor, position) + 1 };
  return { branch, sequence, span, position, anchor, range };
}
