import { commonPrefixLength, fromUtf8, sameItems } from '../support/bytes';
import { at, sum } from '../support/lists';
import type { Profile } from '../template/profile';
import { findProfile, splitReasoning } from '../template/recognise';
import type { Vocabulary } from '../tokenizer/vocabulary';
import { decodeMessage } from './decoded';
import type { ForkSite } from './forks';
import { childrenOf, endOf, graphOf } from './graph';
import { isRawPrompt, type Message, messageText, sameMessage, sameTools } from './message';
import { countSampled, type TraceNode } from './node';
import { Sequence } from './sequence';
import { callOf, type Trace } from './trace';

export type ForkCause =
  | 'reasoning_dropped'
  | 'reasoning_stripped_by_client'
  | 'bpe_drift'
  | 'tool_call_reserialized'
  | 'tool_call_id_rewritten'
  | 'history_compaction'
  | 'history_edited'
  | 'subagent'
  | 'tools_changed'
  | 'retry'
  | 'batched'
  | 'unknown';

interface Diagnosis {
  cause: ForkCause;
  certain: boolean;
}

const certainly = (cause: ForkCause): Diagnosis => ({ cause, certain: true });
const likely = (cause: ForkCause): Diagnosis => ({ cause, certain: false });
const UNEXPLAINED = likely('unknown');

/** Such a node became a root only so that its trace could open. */
export const hasBrokenParent = (trace: Trace, node: number) =>
  trace.problems.some((problem) => problem.node === node && problem.path.endsWith('.parent'));

export function diagnoseFork(trace: Trace, site: ForkSite, vocabulary?: Vocabulary): Diagnosis {
  const added = at(trace.nodes, site.node);
  const earlier = at(trace.nodes, site.sibling);
  const links = at(trace.nodes, site.lastNode).links?.map((link) => link.type) ?? [];

  if (hasBrokenParent(trace, site.node)) return UNEXPLAINED;
  if (added.sampled) return site.isRetry ? certainly('retry') : diagnoseSecondReply(trace, site);
  if (site.isRetry) return likely('retry');
  if (isRawPrompt(added.message)) return diagnoseRawPrompt(trace, site, vocabulary);
  if (sameMessage(added.message, earlier.message)) {
    if (added.parent === null && added.message.role !== 'assistant') return diagnoseEqualRoots(trace, added, earlier);
    return diagnoseRenderedAgain(trace, site, vocabulary);
  }
  if (links.includes('compaction')) return certainly('history_compaction');
  if (links.includes('subagent_call')) return certainly('subagent');
  return (
    diagnoseAlteredReply(earlier.message, added.message, findProfile(vocabulary)) ?? diagnoseOtherHistory(trace, site)
  );
}

/** Without spans a reply's node holds its whole prompt, so equal messages do not prove an equal prompt. */
function diagnoseSecondReply(trace: Trace, { node, offset }: ForkSite): Diagnosis {
  const promptLength = endOf(trace, node) - countSampled(at(trace.nodes, node));
  return offset === null || offset >= promptLength ? certainly('retry') : UNEXPLAINED;
}

/** A token-in call has no messages to compare, so only a change inside an earlier reply can be explained. */
function diagnoseRawPrompt(trace: Trace, site: ForkSite, vocabulary?: Vocabulary): Diagnosis {
  const exchange = callOf(trace, site.lastNode)?.exchange;
  if (exchange && trace.calls.some(({ node = Infinity, exchange: other }) => node < site.node && other === exchange))
    return certainly('batched');
  const original = at(trace.nodes, site.sibling);
  if (site.offset === null) return original.sampled ? likely('history_edited') : UNEXPLAINED;
  const text = decodeMessage(original, vocabulary)?.text;
  const spelled = text ? { ...original, message: { ...original.message, content: text } } : original;
  return diagnoseRenderedAgain(trace, site, vocabulary, spelled);
}

function diagnoseEqualRoots(trace: Trace, added: TraceNode, earlier: TraceNode): Diagnosis {
  if (added.tools && earlier.tools) {
    return sameTools(added.tools, earlier.tools) ? UNEXPLAINED : certainly('tools_changed');
  }
  return trace.tools.length ? likely('tools_changed') : UNEXPLAINED;
}

function diagnoseAlteredReply(earlier: Message, added: Message, profile?: Profile): Diagnosis | undefined {
  if (earlier.role !== 'assistant' || added.role !== 'assistant') return undefined;
  const withoutIds = (message: Message) => ({
    ...message,
    toolCalls: message.toolCalls?.map((call) => ({ ...call, id: '' })),
  });
  const withoutReasoning = (message: Message) => ({
    ...withoutIds(message),
    content: splitReasoning(messageText(message), profile).answer.trim(),
    reasoning: undefined,
    providerState: undefined,
  });
  if (sameMessage(withoutIds(earlier), withoutIds(added))) return certainly('tool_call_id_rewritten');
  const stripped = reasoningOf(earlier, profile) !== undefined && reasoningOf(added, profile) === undefined;
  if (stripped && sameMessage(withoutReasoning(earlier), withoutReasoning(added))) {
    return certainly('reasoning_stripped_by_client');
  }
  return certainly('history_edited');
}

/** Empty for an empty block of reasoning in the text. */
const reasoningOf = (message: Message, profile?: Profile) =>
  message.reasoning || splitReasoning(messageText(message), profile).reasoning;

const SUMMARY_WORDS = /summar|compact|so far|progress|previous (conversation|context|session)|earlier conversation/i;

/** The newest path down from `sibling` when `node` was added. After an earlier fork, the first path is no longer the history. */
function historyLeftBehind(trace: Trace, sibling: number, node: number): number[] {
  const path = [];
  let next: number | undefined = sibling;
  while (next !== undefined) {
    path.push(next);
    next = childrenOf(trace, next).findLast((child) => child < node);
  }
  return path;
}

/** A sampled reply, or the edited copy that took one's place. */
const standsForReply = (trace: Trace, { sampled, message, parent }: TraceNode) =>
  sampled ||
  (message.role === 'assistant' && childrenOf(trace, parent).some((other) => at(trace.nodes, other).sampled));

function diagnoseOtherHistory(trace: Trace, { node, lastNode, sibling }: ForkSite): Diagnosis {
  const inputs = trace.nodes.slice(node, lastNode + 1).filter((input) => !input.sampled);
  const left = historyLeftBehind(trace, sibling, node).map((old) => at(trace.nodes, old));
  const replies = left.filter((old) => standsForReply(trace, old));
  const keepsReply = inputs.some((input) => replies.some((reply) => sameMessage(reply.message, input.message)));
  const isRoot = at(trace.nodes, node).parent === null;

  const text = inputs.map((input) => messageText(input.message)).join('\n');
  const lastReply = replies.map((reply) => messageText(reply.message).trim()).at(-1) ?? '';
  const quotesLastReply = lastReply.length >= 20 && text.includes(lastReply);
  // A sub-agent's own instructions may well mention summaries, so words alone count only below a shared root.
  const soundsLikeSummary = !isRoot && SUMMARY_WORDS.test(text);
  const shrank = replies.length >= 2 && inputs.length < left.length;
  if (shrank && (keepsReply || quotesLastReply || soundsLikeSummary)) return likely('history_compaction');
  return isRoot && !keepsReply ? likely('subagent') : certainly('history_edited');
}

/** The same message under other ids: something between the message and its tokens changed. */
function diagnoseRenderedAgain(
  trace: Trace,
  site: ForkSite,
  vocabulary?: Vocabulary,
  original = at(trace.nodes, site.sibling),
): Diagnosis {
  if (site.offset === null || original.message.role !== 'assistant') return UNEXPLAINED;
  const start = Math.max(site.offset, at(graphOf(trace).starts, site.sibling));
  const before = new Sequence(trace, site.sibling).tokenIds(start);
  const after = new Sequence(trace, site.lastNode).tokenIds(start, start + before.length * 2 + 64);
  if (!before.length) return UNEXPLAINED;

  const promptEnd = endOf(trace, site.sibling) - countSampled(original);
  const change = {
    original,
    before,
    after,
    inGenerationPrompt: original.sampled && start < promptEnd,
    share: 1 - before.length / (countSampled(original) || original.tokenIds.length),
  };
  // A reply with gaps cannot match any later prompt, and that hides most other changes.
  if (original.missing) {
    // Rendered whole, the copy would be the longer, since it has the tokens that were not sent.
    const copyLength = at(trace.nodes, site.node).tokenIds.length;
    const lostReasoning =
      reasoningOf(original.message) !== undefined && copyLength > 0 && copyLength <= original.tokenIds.length;
    return change.inGenerationPrompt || lostReasoning ? likely('reasoning_dropped') : UNEXPLAINED;
  }
  const decodable = vocabulary && before.every((id) => vocabulary.has(id));
  return decodable ? diagnoseByText(change, vocabulary) : diagnoseByShape(change);
}

interface Change {
  original: TraceNode;
  /** The original's ids from the first difference to its end, and what the new prompt has from there on. */
  before: Int32Array;
  after: Int32Array;
  inGenerationPrompt: boolean;
  /** How far into the reply the first difference lies, from 0 to 1. */
  share: number;
}

function diagnoseByText(change: Change, vocabulary: Vocabulary): Diagnosis {
  const before = vocabulary.decode(change.before);
  const after = vocabulary.decode(change.after);
  if (commonPrefixLength(before, after) === before.length) return certainly('bpe_drift');

  const { message } = change.original;
  const oldText = fromUtf8(before);
  const newText = fromUtf8(after);
  const profile = findProfile(vocabulary);
  const reasoning = reasoningOf(message, profile)?.trim();
  const opensEmpty = (text: string) => splitReasoning(text, profile).reasoning === '';
  const lostReasoning = reasoning
    ? oldText.includes(reasoning) && !newText.includes(reasoning)
    : opensEmpty(oldText) && !opensEmpty(newText);
  if (lostReasoning) return certainly('reasoning_dropped');
  const guess = diagnoseByShape(change);
  return guess.cause === 'bpe_drift' ? UNEXPLAINED : guess;
}

/** Tokens of markup around a tool call, counted as characters. */
const TOOL_CALL_FRAMING = 40;
const LONGEST_DRIFT = 12;

/** With no tokenizer, the place and size of the change are the only evidence. */
function diagnoseByShape({ original, before, after, inGenerationPrompt, share }: Change): Diagnosis {
  const { message } = original;
  const reasoningSize = reasoningOf(message)?.length ?? 0;
  const proseSize = (message.reasoning?.length ?? 0) + messageText(message).length;
  const callsSize = sum(
    message.toolCalls ?? [],
    (call) => call.name.length + call.arguments.length + TOOL_CALL_FRAMING,
  );
  const size = Math.max(1, proseSize + callsSize);

  const removed = leadingTokensRemoved(before, after);
  const reasoningTokens = (before.length * reasoningSize) / size;
  if (removed >= Math.max(2, reasoningTokens / 2) && (reasoningSize > 0 || inGenerationPrompt)) {
    return likely('reasoning_dropped');
  }
  if (inGenerationPrompt) return UNEXPLAINED;
  if (callsSize && share >= proseSize / size) return likely('tool_call_reserialized');
  return rejoinsWithin(before, after, LONGEST_DRIFT) ? likely('bpe_drift') : UNEXPLAINED;
}

/** How many tokens must go from the front of `before` for the rest of it to open `after`; 0 if no cut does that. */
function leadingTokensRemoved(before: Int32Array, after: Int32Array): number {
  for (let cut = 1; cut < before.length; cut++) {
    // The first kept token may have merged with, or split from, the whitespace before it.
    for (const skip of before.length - cut > 1 ? [0, 1] : [0]) {
      if (before[cut] !== after[skip]) continue;
      const kept = before.subarray(cut);
      if (sameItems(kept, after.subarray(skip, skip + kept.length))) return cut - skip;
    }
  }
  return 0;
}

function rejoinsWithin(before: Int32Array, after: Int32Array, reach: number): boolean {
  for (let left = 1; left <= Math.min(reach, before.length - 1); left++) {
    const next = before.subarray(left, left + 2);
    for (let right = 1; right <= reach; right++) {
      if (sameItems(next, after.subarray(right, right + next.length))) return true;
    }
  }
  return false;
}
