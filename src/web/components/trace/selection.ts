import { useMemo } from 'react';
import { create } from 'zustand';
import { NO_SELECTION, type Params } from '../../../core/links/url-schema';
import { at, clamp } from '../../../core/support/lists';
import type { TokenRange } from '../../../core/text/sequence-text';
import { branchThrough, graphOf } from '../../../core/trace/graph';
import { Sequence, type Span } from '../../../core/trace/sequence';
import type { TokenAddress, Trace } from '../../../core/trace/trace';
import { setParams, useParam } from '../../data/url';

/** What the graph, tokens, minimap and details all show. It lives in the URL. */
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
}

type History = 'push' | 'replace';

/** A trace opens on its first problem, or else on its first sampled token. */
function openingAddress(trace: Trace, sequence: Sequence | undefined): TokenAddress {
  const troubled = sequence ? undefined : trace.problems.find((problem) => problem.node !== undefined)?.node;
  if (troubled !== undefined) return { node: troubled, offset: 0 };
  const candidates = sequence?.spans.map((span) => span.nodeId) ?? [...trace.nodes.keys()];
  return startOfReply(trace, candidates.find((node) => at(trace.nodes, node).sampled) ?? at(candidates, 0));
}

export const startOfReply = (trace: Trace, node: number): TokenAddress => ({
  node,
  offset: Math.max(0, at(trace.nodes, node).mask?.indexOf(1) ?? 0),
});

/** Values in the URL that do not fit the trace are ignored. `trace` must have a node. */
export function useSelection(trace: Trace): Selection {
  const wanted = {
    branch: useParam('branch'),
    node: useParam('node'),
    offset: useParam('offset'),
  };
  const anchorParam = useParam('from');
  const deselected = wanted.node === 'none';

  const namedBranch =
    wanted.branch !== undefined && wanted.branch < graphOf(trace).leaves.length ? wanted.branch : undefined;
  const named = useMemo(
    () => (namedBranch === undefined ? undefined : Sequence.ofBranch(trace, namedBranch)),
    [trace, namedBranch],
  );
  const address =
    typeof wanted.node === 'number' && trace.nodes[wanted.node]
      ? { node: wanted.node, offset: wanted.offset ?? 0 }
      : openingAddress(trace, named);
  const branch =
    namedBranch !== undefined && named?.spanOf(address.node) ? namedBranch : branchThrough(trace, address.node);
  const sequence = useMemo(() => Sequence.ofBranch(trace, branch), [trace, branch]);

  const span = deselected ? undefined : sequence.spanOf(address.node);
  const position = span && span.end > span.start ? Math.min(span.start + address.offset, span.end - 1) : undefined;
  return useMemo(() => {
    if (position === undefined) return { branch, sequence, span };
    const anchor = clamp(anchorParam ?? position, 0, sequence.length - 1);
    return {
      branch,
      sequence,
      span,
      position,
      anchor,
      range: { start: Math.min(anchor, position), end: Math.max(anchor, position) + 1 },
    };
  }, [branch, sequence, span, position, anchorParam]);
}

export function selectAddress(
  { node, offset }: TokenAddress,
  branch: number | undefined,
  how: History = 'push',
  view?: Params['view'],
): void {
  setParams({ ...NO_SELECTION, branch, node, offset, ...(view && { view }) }, how);
}

export function selectPosition({ sequence, branch }: Selection, position: number, how: History, anchor?: number): void {
  const cursor = clamp(position, 0, sequence.length - 1);
  setParams({ branch, ...sequence.addressAt(cursor), from: anchor === cursor ? undefined : anchor }, how);
}

export function deselect(branch: number | undefined): void {
  setParams({ ...NO_SELECTION, branch, node: 'none' }, 'replace');
}

/** The position under the pointer, which the details preview. */
export const useHover = create<{ position?: number }>(() => ({}));
