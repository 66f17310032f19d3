import { at, memoised } from '../support/lists';
import { countSampled, type TraceNode } from './node';
import type { Trace } from './trace';

/** The shape of a trace, derived from its nodes' parents. Every array but `roots` and `leaves` is by node. */
export interface Graph {
  roots: number[];
  children: number[][];
  /** Ascending; branch k ends at `leaves[k]`. */
  leaves: number[];
  /** Position of each node's first token along any path through it. */
  starts: number[];
  depths: number[];
}

const graphOfNodes = memoised((nodes: readonly TraceNode[]): Graph => {
  const graph: Graph = { roots: [], children: [], leaves: [], starts: [], depths: [] };
  nodes.forEach(({ parent }, node) => {
    graph.children.push([]);
    (parent === null ? graph.roots : at(graph.children, parent)).push(node);
    graph.starts.push(parent === null ? 0 : at(graph.starts, parent) + at(nodes, parent).tokenIds.length);
    graph.depths.push(parent === null ? 0 : at(graph.depths, parent) + 1);
  });
  graph.leaves = graph.children.flatMap((children, node) => (children.length ? [] : [node]));
  return graph;
});

export const graphOf = (trace: Trace) => graphOfNodes(trace.nodes);

export function childrenOf(trace: Trace, parent: number | null): number[] {
  const graph = graphOf(trace);
  return parent === null ? graph.roots : at(graph.children, parent);
}

/** Position just past the node's last token. */
export function endOf(trace: Trace, node: number): number {
  return at(graphOf(trace).starts, node) + at(trace.nodes, node).tokenIds.length;
}

/** Nodes from the root down to `node`, inclusive. */
export function pathTo(trace: Trace, node: number): number[] {
  const path: number[] = [];
  for (let current: number | null = node; current !== null; current = at(trace.nodes, current).parent) {
    path.push(current);
  }
  return path.reverse();
}

const branchesThrough = memoised(({ children, leaves }: Graph) => {
  const branches = new Int32Array(children.length);
  for (let node = children.length - 1, leaf = leaves.length; node >= 0; node--) {
    const [first] = at(children, node);
    branches[node] = first === undefined ? --leaf : at(branches, first);
  }
  return branches;
});

/** The branch reached from `node` by always taking the earliest child. */
export const branchThrough = (trace: Trace, node: number) => at(branchesThrough(graphOf(trace)), node);

/** Why a trainer would leave the whole trace out, if it would. */
export function whyUntrained(trace: Trace): string | undefined {
  if (!trace.ok) return 'the rollout failed';
  if (trace.isRemoved) return 'the trainer removed it';
  return trace.trainable ? undefined : 'its agent is not trainable';
}

function isRejectedSummary(trace: Trace, leaf: number): boolean {
  const attempted = at(trace.nodes, leaf).links?.some((link) => link.type === 'compaction_attempt');
  if (!attempted) return false;
  return !trace.nodes.some((node) => node.links?.some((link) => link.type === 'compaction' && link.node === leaf));
}

/** The branch that holds the rollout's last reply. A rejected summary, or what a replay added, is no answer. */
export function finalBranch(trace: Trace): number {
  const reply = trace.nodes.findLastIndex(
    ({ sampled, hypothetical }, node) => sampled && !hypothetical && !isRejectedSummary(trace, node),
  );
  return reply < 0 ? graphOf(trace).leaves.length - 1 : branchThrough(trace, reply);
}

/** By node, the one branch that trains it: the first trainable branch that contains it. */
export const trainingBranches = memoised((trace: Trace): (number | undefined)[] => {
  const owners = new Array<number | undefined>(trace.nodes.length).fill(undefined);
  if (whyUntrained(trace)) return owners;
  graphOf(trace).leaves.forEach((leaf, branch) => {
    if (isRejectedSummary(trace, leaf)) return;
    for (let node: number | null = leaf; node !== null && owners[node] === undefined; ) {
      owners[node] = branch;
      node = at(trace.nodes, node).parent;
    }
  });
  return owners;
});

export interface BranchCounts {
  tokens: number;
  sampled: number;
  trained: number;
}

export const countBranches = memoised((trace: Trace): BranchCounts[] => {
  const owners = trainingBranches(trace);
  const { leaves } = graphOf(trace);
  const sampledSoFar: number[] = [];
  const trained = leaves.map(() => 0);
  trace.nodes.forEach((node, position) => {
    const sampled = countSampled(node);
    sampledSoFar.push(sampled + (node.parent === null ? 0 : at(sampledSoFar, node.parent)));
    const owner = owners[position];
    if (owner !== undefined) trained[owner] = at(trained, owner) + sampled;
  });
  return leaves.map((leaf, branch) => ({
    tokens: endOf(trace, leaf),
    sampled: at(sampledSoFar, leaf),
    trained: at(trained, branch),
  }));
});
