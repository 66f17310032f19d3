import { at, lastAtMost, memoised } from '../support/lists';
import { endOf, graphOf } from './graph';
import type { TraceNode } from './node';
import type { TokenAddress, Trace } from './trace';

/** A node's place in a sequence. */
export interface Span {
  nodeId: number;
  node: TraceNode;
  start: number;
  end: number;
}

/** A node has the same place on every path through it, so the sequences of a trace share its span. */
const spansOf = memoised((trace: Trace): Span[] => {
  const { starts } = graphOf(trace);
  return trace.nodes.map((node, nodeId) => ({ nodeId, node, start: at(starts, nodeId), end: endOf(trace, nodeId) }));
});

/** The tokens from a root down to one node, addressed by position without copying them. */
export class Sequence {
  readonly spans: Span[];
  readonly length: number;
  private readonly starts: number[];

  constructor(
    readonly trace: Trace,
    readonly lastNode: number,
  ) {
    const all = spansOf(trace);
    let depth = at(graphOf(trace).depths, lastNode);
    this.spans = new Array(depth + 1);
    this.starts = new Array(depth + 1);
    for (let span = all[lastNode]; span; span = all[span.node.parent ?? all.length], depth--) {
      this.spans[depth] = span;
      this.starts[depth] = span.start;
    }
    this.length = endOf(trace, lastNode);
  }

  static ofBranch(trace: Trace, branch: number): Sequence {
    return new Sequence(trace, at(graphOf(trace).leaves, branch));
  }

  /** The span holding `position`; never an empty one, unless the position is past the end. */
  spanAt(position: number): Span {
    return at(this.spans, Math.max(0, lastAtMost(this.starts, position)));
  }

  spanOf(nodeId: number): Span | undefined {
    const span = this.spans[graphOf(this.trace).depths[nodeId] ?? -1];
    return span?.nodeId === nodeId ? span : undefined;
  }

  addressAt(position: number): TokenAddress {
    const { nodeId, start } = this.spanAt(position);
    return { node: nodeId, offset: position - start };
  }

  positionOf({ node, offset }: TokenAddress): number | undefined {
    const span = this.spanOf(node);
    return span && offset >= 0 && span.start + offset < span.end ? span.start + offset : undefined;
  }

  /** The part of each node that lies in [start, end), as offsets into that node. */
  *slices(start = 0, end = this.length): Generator<{ span: Span; from: number; to: number }> {
    for (let step = Math.max(0, lastAtMost(this.starts, start)); step < this.spans.length; step++) {
      const span = at(this.spans, step);
      if (span.start >= end) return;
      const from = Math.max(start, span.start) - span.start;
      const to = Math.min(end, span.end) - span.start;
      if (to > from) yield { span, from, to };
    }
  }

  tokenIds(start = 0, end = this.length): Int32Array {
    const ids = new Int32Array(Math.max(0, Math.min(end, this.length) - start));
    for (const { span, from, to } of this.slices(start, end)) {
      ids.set(span.node.tokenIds.subarray(from, to), span.start + from - start);
    }
    return ids;
  }
}
