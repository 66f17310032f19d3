import { canonicalJson, tryParseJson } from '../../../support/json';
import { at, memoised } from '../../../support/lists';
import { markedCalls } from '../../../template/calls';
import { splitReasoning } from '../../../template/recognise';
import { hasBrokenParent } from '../../../trace/fork-cause';
import type { Fork } from '../../../trace/forks';
import { childrenOf, endOf, graphOf, pathTo } from '../../../trace/graph';
import { isRawPrompt, messageText, sameMessage } from '../../../trace/message';
import { countSampled } from '../../../trace/node';
import { Sequence } from '../../../trace/sequence';
import { callOf, type Trace } from '../../../trace/trace';
import type { Input } from '../../not-checked';
import type { RuleInput } from '../../rule-input';
import { hasPromptIds, isCutByMask } from '../masks/sampled-span';

/** Each fork has exactly one kind, so that only one rule reports it. */
export type Classified = { fork: Fork } & (
  | { kind: 'drift' | 'head' | 'call-id' | 'other' }
  | { kind: 'reasoning'; moved: boolean }
  | { kind: 'tool-call'; forms?: [sampled: string, resent: string] }
);

export function lacksPrompts({ lacksIds, replies }: RuleInput): Input | undefined {
  if (lacksIds) return lacksIds;
  if (replies.length > 1 && replies.some(({ node }) => isCutByMask(node))) return 'the prompt ids of each call';
  return replies.some(({ node }) => hasPromptIds(node)) ? undefined : 'prompt ids';
}

/** Whether both sides have their prompt's ids. Otherwise `fork.offset` compares unrelated tokens. */
export const comparesIds = ({ nodes }: Trace, fork: Fork): fork is Fork & { offset: number } =>
  fork.offset !== null && hasPromptIds(at(nodes, fork.lastNode)) && hasPromptIds(at(nodes, fork.closestNode));

/** The trained tokens of the branch that a fork opens, which no other fork counts. */
export function trainedAfter(input: RuleInput, fork: Fork): number {
  let tokens = 0;
  for (let node: number | undefined = fork.node; node !== undefined; node = childrenOf(input.trace, node)[0])
    tokens += input.trained(node);
  return tokens;
}

/** The first token of the new branch that differs, or its first node. */
export function addressOfFork(trace: Trace, fork: Fork): { node: number; offset?: number } {
  const differs = comparesIds(trace, fork) && fork.offset < endOf(trace, fork.lastNode);
  return differs ? new Sequence(trace, fork.lastNode).addressAt(fork.offset) : { node: fork.node };
}

/** The text of positions [start, end) on the path to `last`. */
export const textAlong = (input: RuleInput, last: number, start: number, end: number) =>
  Array.from(new Sequence(input.trace, last).slices(Math.max(0, start), end), ({ span, from, to }) =>
    input.textOf(span.node, from, to),
  ).join('');

/** The same positions for a message, each token on its own. */
export const tokensAlong = (input: RuleInput, last: number, start: number, end: number) =>
  [...new Sequence(input.trace, last).slices(start, end)]
    .flatMap(({ span, from, to }) => Array.from({ length: to - from }, (_, i) => input.quote(span.node, from + i)))
    .join(' ');

/** The earlier reply as it was sampled, and as it was sent back. */
function bothTexts(input: RuleInput, { node, sibling, lastNode }: Fork): [string, string] {
  const { nodes } = input.trace;
  const original = at(nodes, sibling);
  const start = at(graphOf(input.trace).starts, node);
  // Without spans the copy is empty, and its tokens lie in the next reply's node.
  const last = at(nodes, lastNode);
  const length = at(nodes, node).tokenIds.length || Math.max(0, last.mask?.indexOf(1) ?? 0);
  return [input.textOf(original), textAlong(input, lastNode, start, start + length)];
}

/** Anything shorter could be in the answer by chance. */
const SHORTEST_MOVED_REASONING = 24;

function movedReasoning(input: RuleInput, fork: Fork): boolean {
  const original = at(input.trace.nodes, fork.sibling).message;
  const copy = at(input.trace.nodes, fork.node).message;
  const reasoning = original.reasoning?.trim() ?? '';
  if (reasoning.length < SHORTEST_MOVED_REASONING || messageText(original).includes(reasoning)) return false;
  const isUnmarked = (text: string) =>
    text.includes(reasoning) &&
    splitReasoning(text.slice(text.indexOf(reasoning)), input.profile).reasoning === undefined;
  if (!input.vocabulary) return isUnmarked(messageText(copy));
  const [sampled, resent] = bothTexts(input, fork);
  return !isUnmarked(sampled) && isUnmarked(resent);
}

/** With no text to compare, the later prompt must at least go on to close the reply as the model did. */
function closesAlike({ trace }: RuleInput, { sibling, lastNode, offset }: Fork): boolean {
  const promptEnd = endOf(trace, lastNode) - countSampled(at(trace.nodes, lastNode));
  const closer = at(trace.nodes, sibling).tokenIds.at(-1) ?? -1;
  return new Sequence(trace, lastNode).tokenIds(offset ?? 0, promptEnd).includes(closer);
}

function classifyToolCall(input: RuleInput, fork: Fork): Classified {
  const [sampled = [], resent = []] = input.vocabulary
    ? bothTexts(input, fork).map((text) => markedCalls(text, input.profile).map(({ body }) => body))
    : [];
  if (!sampled.length) return closesAlike(input, fork) ? { fork, kind: 'tool-call' } : { fork, kind: 'other' };
  const changed = sampled.findIndex((call, position) => call !== resent[position]);
  const before = sampled[changed];
  const after = resent[changed];
  if (before === undefined || after === undefined) return { fork, kind: 'other' };
  const meaning = (text: string) => canonicalJson(tryParseJson(text) ?? null);
  return meaning(before) === meaning(after)
    ? { fork, kind: 'tool-call', forms: [before, after] }
    : { fork, kind: 'other' };
}

function classifyResentReply(input: RuleInput, fork: Fork): Classified {
  const { trace } = input;
  const copy = at(trace.nodes, fork.node);
  const isResent =
    at(trace.nodes, fork.sibling).sampled &&
    !copy.sampled &&
    (copy.message.role === 'assistant' || isRawPrompt(copy.message));
  if (fork.cause === 'tool_call_id_rewritten') return { fork, kind: 'call-id' };
  if (!isResent || !comparesIds(trace, fork)) return { fork, kind: 'other' };
  if (fork.cause === 'bpe_drift') return { fork, kind: 'drift' };
  const moved = movedReasoning(input, fork);
  if (moved || fork.cause.startsWith('reasoning_')) return { fork, kind: 'reasoning', moved };
  return fork.cause === 'tool_call_reserialized' ? classifyToolCall(input, fork) : { fork, kind: 'other' };
}

/** The earlier reply whose conversation a call carries on under another head. A sub-agent carries on none. */
export function continuedReply({ trace, replies }: RuleInput, fork: Fork): number | undefined {
  const { message, parent } = at(trace.nodes, fork.node);
  const isHead =
    /^(system|developer)$/.test(message.role) ||
    (parent === null && sameMessage(message, at(trace.nodes, fork.sibling).message));
  if (!isHead) return undefined;
  const { depths } = graphOf(trace);
  const path = pathTo(trace, fork.lastNode);
  const headDepth = at(depths, fork.node);
  const isCarriedOn = (reply: number) => {
    let node = reply;
    for (let depth = at(depths, reply); depth > headDepth; depth--) {
      const old = at(trace.nodes, node);
      const resent = at(trace.nodes, at(path, depth)).message;
      if (old.message.role !== resent.role || messageText(old.message) !== messageText(resent)) return false;
      node = old.parent ?? node;
    }
    return at(trace.nodes, node).parent === parent;
  };
  return replies.findLast(
    ({ id }) => id < fork.node && at(depths, id) > headDepth && at(depths, id) < path.length - 1 && isCarriedOn(id),
  )?.id;
}

/** A fork that another finding explains, or that only separates the choices of one call. */
function isAccountedFor({ trace }: RuleInput, { node, sibling, cause }: Fork): boolean {
  if (cause === 'batched') return true;
  if (hasBrokenParent(trace, node) || (cause === 'unknown' && at(trace.nodes, sibling).missing)) return true;
  const exchange = cause === 'retry' && callOf(trace, node)?.exchange;
  return Boolean(exchange) && exchange === callOf(trace, sibling)?.exchange;
}

const classify = memoised((input: RuleInput): Classified[] => {
  const forks = input.forks.filter((fork) => !isAccountedFor(input, fork));
  const continued = forks.map((fork) => continuedReply(input, fork));
  const changedHeads = new Set(forks.filter((_, each) => continued[each] !== undefined).map((fork) => fork.lastNode));
  return forks.map((fork, each) => {
    const previous = continued[each];
    const keepsChanging = previous !== undefined && (changedHeads.has(previous) || continued.includes(fork.lastNode));
    return keepsChanging ? { fork, kind: 'head' } : classifyResentReply(input, fork);
  });
});

export const forksOfKind = <Kind extends Classified['kind']>(input: RuleInput, kind: Kind) =>
  classify(input).filter((each): each is Classified & { kind: Kind } => each.kind === kind);
