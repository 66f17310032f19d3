import { at, sum } from '../support/lists';
import type { Vocabulary } from '../tokenizer/vocabulary';
import { type Alignment, alignReplies, type Difference } from './align';
import { diagnoseFork, type ForkCause } from './fork-cause';
import { branchThrough, childrenOf, endOf, graphOf } from './graph';
import { isRawPrompt, sameMessage, sameTools } from './message';
import { type TraceNode, UNKNOWN_ID } from './node';
import { replyOf, replyStart } from './reply';
import { Sequence } from './sequence';
import type { Trace } from './trace';

/** Where a turn left the graph that existed before it. */
export interface ForkSite {
  /** The turn's first new node. */
  node: number;
  /** The turn's last node: its reply, unless the request was stopped before inference. */
  lastNode: number;
  /** The earlier node that `node` took the place of. */
  sibling: number;
  /** Tokens in the reused nodes; null without token ids. */
  sharedTokens: number | null;
  /** Position of the first id that differs from every earlier branch; null without token ids. */
  offset: number | null;
  /** The same token's position in the closest earlier branch, which may lack its prompt or have gaps. */
  otherOffset: number | null;
  /** Where two replies to one prompt part, counted within the reply. */
  difference?: Difference;
  /** The earlier node in which the closest earlier branch differs or ends. */
  closestNode: number;
  /** Set where `closestNode` answers the same prompt, although the two paths' ids do not show it. */
  isRetry?: boolean;
}

export interface Fork extends ForkSite {
  cause: ForkCause;
  /** False when the cause is the best reading of the evidence rather than shown by it. */
  certain: boolean;
  /** Set where the rollout itself did not fork, whatever it looks like. */
  hypothetical?: TraceNode['hypothetical'];
  branch: number;
  otherBranch: number;
  /** Tokens of earlier messages that the turn stored a second time. */
  copiedTokens: number;
}

/** Needs nothing but the trace. A vocabulary turns some likely causes into certain ones. */
export function findForks(trace: Trace, vocabulary?: Vocabulary): Fork[] {
  return trace.nodes.flatMap(({ parent, hypothetical }, node) => {
    if (childrenOf(trace, parent)[0] === node) return [];
    const site = locateFork(trace, node);
    return {
      ...site,
      ...diagnoseFork(trace, site, vocabulary),
      hypothetical,
      branch: branchThrough(trace, node),
      otherBranch: branchThrough(trace, site.closestNode),
      copiedTokens: countCopiedTokens(trace, site),
    };
  });
}

export function countForks(trace: Trace): number {
  const isChain = trace.nodes.every(({ parent }, node) => (parent ?? -1) === node - 1);
  return isChain ? 0 : graphOf(trace).leaves.length - 1;
}

/** Each branch is its own training sample, so everything before its new content goes through the model again. */
export const tokensProcessedAgain = (fork: Fork) =>
  fork.sharedTokens === null ? null : Math.max(fork.sharedTokens + fork.copiedTokens, fork.offset ?? 0);

function locateFork(trace: Trace, node: number): ForkSite {
  let lastNode = node;
  while (!at(trace.nodes, lastNode).sampled && trace.nodes[lastNode + 1]?.parent === lastNode) lastNode++;
  const sequence = new Sequence(trace, lastNode);
  const closest = closestEarlierPath(sequence, node);
  const earlierReplies = earlierRepliesToSamePrompt(trace, lastNode, node);
  const reply = at(trace.nodes, lastNode);
  const startOfReply = (id: number) => at(graphOf(trace).starts, id) + replyStart(at(trace.nodes, id));
  const hasPrompt = (id: number) => at(trace.nodes, id).provenance?.promptIds !== 'unknown';
  const sharedTokens = hasPrompt(lastNode) ? at(graphOf(trace).starts, node) : null;

  // Whole paths can be compared id by id only if neither lacks anything.
  const isWhole = (id: number) => {
    const { missing, tokenIds } = at(trace.nodes, id);
    return hasPrompt(id) && !missing && tokenIds.length > 0 && !tokenIds.includes(UNKNOWN_ID);
  };
  if (earlierReplies.length && ![lastNode, ...earlierReplies].every(isWhole)) {
    const agreement = ({ same, shared }: Alignment) => (same ? Infinity : shared.length);
    const { earlierReply, alignment } = earlierReplies
      .map((id) => ({ earlierReply: id, alignment: alignReplies(replyOf(at(trace.nodes, id)), replyOf(reply)) }))
      .reduce((best, each) => (agreement(each.alignment) > agreement(best.alignment) ? each : best));
    const { same, difference, shared } = alignment;
    const end = (id: number) => (same && shared.length ? endOf(trace, id) : null);
    return {
      node,
      lastNode,
      sibling: closestSibling(trace, node, new Sequence(trace, earlierReply)),
      sharedTokens: sequence.length ? sharedTokens : null,
      offset: difference ? startOfReply(lastNode) + difference.right : end(lastNode),
      otherOffset: difference ? startOfReply(earlierReply) + difference.left : end(earlierReply),
      difference,
      closestNode: earlierReply,
      isRetry: true,
    };
  }

  const sibling = closestSibling(trace, node, new Sequence(trace, closest.node));
  const comparable =
    sequence.length > 0 &&
    hasPrompt(lastNode) &&
    hasPrompt(closest.node) &&
    trace.nodes.some((other, id) => id < node && other.tokenIds.length > 0);
  const offset = comparable ? closest.length : null;
  return {
    node,
    lastNode,
    sibling,
    sharedTokens: comparable ? sharedTokens : null,
    offset,
    otherOffset: offset,
    difference: earlierReplies.includes(closest.node)
      ? alignReplies(replyOf(at(trace.nodes, closest.node)), replyOf(reply)).difference
      : undefined,
    closestNode: comparable ? closest.node : sibling,
  };
}

/** The replies before `firstNew` that answer the same messages as `reply` and, where both have them, the same ids. */
function earlierRepliesToSamePrompt(trace: Trace, reply: number, firstNew: number): number[] {
  const own = at(trace.nodes, reply);
  if (!own.sampled) return [];
  const sequence = new Sequence(trace, reply);
  let parents: (number | null)[] = [null];
  for (const { node } of sequence.spans.slice(0, -1)) {
    parents = parents
      .flatMap((parent) => childrenOf(trace, parent))
      .filter((id) => {
        const { message, tools } = at(trace.nodes, id);
        return sameMessage(message, node.message) && sameTools(tools, node.tools);
      });
  }
  const { starts } = graphOf(trace);
  const endOfPrompt = (id: number) => at(starts, id) + replyStart(at(trace.nodes, id));
  const promptLength = endOfPrompt(reply);
  /** It goes up only to where the two paths meet, since they share all before that. */
  const hasSamePrompt = (other: number) => {
    if (endOfPrompt(other) !== promptLength) return false;
    for (let id: number | null = other; id !== null && !sequence.spanOf(id); id = at(trace.nodes, id).parent) {
      const start = at(starts, id);
      const end = Math.min(endOf(trace, id), promptLength);
      if (start + matchLength(at(trace.nodes, id).tokenIds, sequence, start) < end) return false;
    }
    return true;
  };
  return parents
    .flatMap((parent) => childrenOf(trace, parent))
    .filter((id) => {
      const other = at(trace.nodes, id);
      if (id >= firstNew || !other.sampled) return false;
      if ([own, other].some((each) => each.provenance?.promptIds === 'unknown' || !each.tokenIds.length)) return true;
      return hasSamePrompt(id);
    });
}

/** Compares whole paths, because two paths can hold the same ids and still cut them into nodes differently. */
function closestEarlierPath(sequence: Sequence, firstNew: number): { node: number; length: number } {
  const { trace } = sequence;
  const { starts, children, roots } = graphOf(trace);
  const pending = roots.filter((root) => root < firstNew);
  let best = { node: at(pending, 0), length: -1 };
  for (let node = pending.pop(); node !== undefined; node = pending.pop()) {
    const ids = at(trace.nodes, node).tokenIds;
    const start = at(starts, node);
    const ownPath = sequence.spanOf(node) !== undefined;
    const matched = ownPath ? ids.length : matchLength(ids, sequence, start);
    const earlierChildren = matched === ids.length ? at(children, node).filter((child) => child < firstNew) : [];
    for (const child of earlierChildren) pending.push(child);
    if (earlierChildren.length) continue;
    if (start + matched > best.length) best = { node, length: start + matched };
  }
  return best;
}

function matchLength(ids: Int32Array, sequence: Sequence, start: number): number {
  const most = Math.min(ids.length, sequence.length - start);
  let length = 0;
  while (length < most) {
    const { node, start: first, end } = sequence.spanAt(start + length);
    for (const stop = Math.min(most, end - start); length < stop; length++)
      if (ids[length] !== node.tokenIds[start + length - first]) return length;
  }
  return length;
}

/** An equal message says most about the cause; failing that, the most similar tokens; failing that, the newest. */
function closestSibling(trace: Trace, node: number, closestPath: Sequence): number {
  const { parent, message } = at(trace.nodes, node);
  const earlier = childrenOf(trace, parent).filter((sibling) => sibling < node);
  // Prompts that were given as ids have no text, and so all look equal.
  const equal = earlier.filter(
    (sibling) => !isRawPrompt(message) && sameMessage(at(trace.nodes, sibling).message, message),
  );
  const candidates = equal.length ? equal : earlier;
  return candidates.find((sibling) => closestPath.spanOf(sibling)) ?? at(candidates, candidates.length - 1);
}

function countCopiedTokens(trace: Trace, { node, lastNode, sibling, offset, sharedTokens }: ForkSite): number {
  if (isRawPrompt(at(trace.nodes, node).message)) return Math.max(0, (offset ?? 0) - (sharedTokens ?? 0));
  const earlier = new Sequence(trace, at(graphOf(trace).leaves, branchThrough(trace, sibling))).spans
    .filter((span) => span.nodeId >= sibling && span.nodeId < node)
    .map((span) => span.node);
  const copies = trace.nodes
    .slice(node, lastNode + 1)
    .filter(
      ({ sampled, message }, step) =>
        !sampled &&
        ((message.role === 'assistant' && earlier[step]?.message.role === 'assistant') ||
          earlier.some((old) => sameMessage(old.message, message))),
    );
  return sum(copies, (copy) => copy.tokenIds.length);
}
