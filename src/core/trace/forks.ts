import { canonicalJson } from '../support/json';
import { at, groupBy, memoised, sum } from '../support/lists';
import type { Vocabulary } from '../tokenizer/vocabulary';
import { type Alignment, alignReplies, type Difference } from './align';
import { EarlierPaths } from './earlier-paths';
import { diagnoseFork, type ForkCause } from './fork-cause';
import { branchThrough, childrenOf, endOf, graphOf } from './graph';
import { isRawPrompt, messageKey, sameMessage } from './message';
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
  if (!countForks(trace)) return [];
  const earlier = new EarlierPaths(trace);
  return trace.nodes.flatMap(({ parent, hypothetical }, node) => {
    if (childrenOf(trace, parent)[0] === node) return [];
    const site = locateFork(trace, node, earlier);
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

const hasPromptIds = ({ provenance }: TraceNode) => provenance?.promptIds !== 'unknown';

/** Whole paths can be compared id by id only if neither lacks anything. */
const isWhole = (node: TraceNode) =>
  hasPromptIds(node) && !node.missing && node.tokenIds.length > 0 && !node.tokenIds.includes(UNKNOWN_ID);

const hasOnlyWholeReplies = memoised(({ nodes }: Trace) => nodes.every((node) => !node.sampled || isWhole(node)));
const firstWithIds = memoised(({ nodes }: Trace) => nodes.findIndex(({ tokenIds }) => tokenIds.length > 0));

function locateFork(trace: Trace, node: number, earlier: EarlierPaths): ForkSite {
  let lastNode = node;
  while (!at(trace.nodes, lastNode).sampled && trace.nodes[lastNode + 1]?.parent === lastNode) lastNode++;
  const hasIds = endOf(trace, lastNode) > 0;
  const reply = at(trace.nodes, lastNode);
  const startOfReply = (id: number) => at(graphOf(trace).starts, id) + replyStart(at(trace.nodes, id));
  const hasPrompt = (id: number) => hasPromptIds(at(trace.nodes, id));
  const sharedTokens = hasPrompt(lastNode) ? at(graphOf(trace).starts, node) : null;

  const earlierReplies = hasOnlyWholeReplies(trace) ? [] : earlierRepliesToSamePrompt(trace, lastNode, node);
  if (earlierReplies.length && ![lastNode, ...earlierReplies].every((id) => isWhole(at(trace.nodes, id)))) {
    const agreement = ({ same, shared }: Alignment) => (same ? Infinity : shared.length);
    const { earlierReply, alignment } = earlierReplies
      .map((id) => ({ earlierReply: id, alignment: alignReplies(replyOf(at(trace.nodes, id)), replyOf(reply)) }))
      .reduce((best, each) => (agreement(each.alignment) > agreement(best.alignment) ? each : best));
    const { same, difference, shared } = alignment;
    const end = (id: number) => (same && shared.length ? endOf(trace, id) : null);
    return {
      node,
      lastNode,
      sibling: closestSibling(trace, node, earlierReply),
      sharedTokens: hasIds ? sharedTokens : null,
      offset: difference ? startOfReply(lastNode) + difference.right : end(lastNode),
      otherOffset: difference ? startOfReply(earlierReply) + difference.left : end(earlierReply),
      difference,
      closestNode: earlierReply,
      isRetry: true,
    };
  }

  const closest = earlier.closestTo(node, lastNode);
  const sibling = closestSibling(trace, node, closest.node);
  const comparable = hasIds && hasPrompt(lastNode) && hasPrompt(closest.node) && firstWithIds(trace) < node;
  const offset = comparable ? closest.length : null;
  return {
    node,
    lastNode,
    sibling,
    sharedTokens: comparable ? sharedTokens : null,
    offset,
    otherOffset: offset,
    difference: answerSamePrompt(trace, lastNode, closest.node)
      ? alignReplies(replyOf(at(trace.nodes, closest.node)), replyOf(reply)).difference
      : undefined,
    closestNode: comparable ? closest.node : sibling,
  };
}

/** By node, a number that is the same for the paths that hold the same messages and tools. */
const conversationsOf = memoised(({ nodes }: Trace): number[] => {
  const numbers = new Map<string, number>();
  const conversations: number[] = [];
  for (const { parent, message, tools = [] } of nodes) {
    const key = `${conversations[parent ?? -1]} ${canonicalJson(tools)} ${messageKey(message)}`;
    if (!numbers.has(key)) numbers.set(key, numbers.size);
    conversations.push(numbers.get(key) ?? 0);
  }
  return conversations;
});

const askedBefore = (trace: Trace, node: number) => conversationsOf(trace)[at(trace.nodes, node).parent ?? -1];

const repliesByConversation = memoised((trace: Trace) =>
  groupBy(
    trace.nodes.flatMap(({ sampled }, id) => (sampled ? id : [])),
    (id) => askedBefore(trace, id),
  ),
);

/** Whether both are replies to the same messages and, where both have them, the same ids. */
function answerSamePrompt(trace: Trace, reply: number, other: number): boolean {
  const both = [at(trace.nodes, reply), at(trace.nodes, other)];
  if (!both.every(({ sampled }) => sampled) || askedBefore(trace, reply) !== askedBefore(trace, other)) return false;
  if (both.some((each) => !hasPromptIds(each) || !each.tokenIds.length)) return true;
  const { starts } = graphOf(trace);
  const endOfPrompt = (id: number) => at(starts, id) + replyStart(at(trace.nodes, id));
  const promptLength = endOfPrompt(reply);
  if (endOfPrompt(other) !== promptLength) return false;
  const sequence = new Sequence(trace, reply);
  // It goes up only to where the two paths meet, since they share all before that.
  for (let id: number | null = other; id !== null && !sequence.spanOf(id); id = at(trace.nodes, id).parent) {
    const start = at(starts, id);
    const end = Math.min(endOf(trace, id), promptLength);
    if (start + matchLength(at(trace.nodes, id).tokenIds, sequence, start) < end) return false;
  }
  return true;
}

const earlierRepliesToSamePrompt = (trace: Trace, reply: number, firstNew: number) =>
  repliesByConversation(trace)
    .get(askedBefore(trace, reply))
    ?.filter((id) => id < firstNew && answerSamePrompt(trace, reply, id)) ?? [];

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

/** By node, its newest earlier sibling, and the newest with an equal message. */
const siblingsBefore = memoised((trace: Trace) => {
  const { roots, children } = graphOf(trace);
  const before = new Map<number, { newest?: number; equal?: number }>();
  for (const siblings of [roots, ...children].filter(({ length }) => length > 1)) {
    const byMessage = new Map<string, number>();
    siblings.forEach((node, position) => {
      const { message } = at(trace.nodes, node);
      // Prompts that were given as ids have no text, and so all look equal.
      const equal = isRawPrompt(message) ? undefined : byMessage.get(messageKey(message));
      before.set(node, { newest: siblings[position - 1], equal });
      byMessage.set(messageKey(message), node);
    });
  }
  return before;
});

/** An equal message says most about the cause; failing that, the most similar tokens; failing that, the newest. */
function closestSibling(trace: Trace, node: number, closest: number): number {
  const { nodes } = trace;
  const { parent, message } = at(nodes, node);
  const { newest = node, equal } = siblingsBefore(trace).get(node) ?? {};
  const { depths } = graphOf(trace);
  let similar = closest;
  while (at(depths, similar) > at(depths, node)) similar = at(nodes, similar).parent ?? similar;
  const isSibling = at(nodes, similar).parent === parent;
  if (isSibling && (equal === undefined || sameMessage(at(nodes, similar).message, message))) return similar;
  return equal ?? newest;
}

function countCopiedTokens(trace: Trace, { node, lastNode, sibling, offset, sharedTokens }: ForkSite): number {
  if (isRawPrompt(at(trace.nodes, node).message)) return Math.max(0, (offset ?? 0) - (sharedTokens ?? 0));
  const earlier: TraceNode[] = [];
  for (let old = sibling; old < node; old = childrenOf(trace, old)[0] ?? node) earlier.push(at(trace.nodes, old));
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
