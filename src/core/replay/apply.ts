import { completePrompt } from '../engines/capture';
import { fromUtf8, sameItems } from '../support/bytes';
import { at } from '../support/lists';
import type { Vocabulary } from '../tokenizer/vocabulary';
import type { Alignment } from '../trace/align';
import { commitTurn } from '../trace/commit';
import { childrenOf } from '../trace/graph';
import { isSampledAt, type TraceNode } from '../trace/node';
import { completionOf, replyStart, shiftGaps } from '../trace/reply';
import type { ModelCall, Trace } from '../trace/trace';
import type { CompletionTokens, PromptTokens } from '../trace/turn';
import { conversationBefore, promptIdsOf } from './recorded-call';
import { replaysOf, withReplays } from './replays';
import type { Origin, ReplayResult } from './result';
import { alignResult, isRecordedReply } from './verdict';

/** A copy of `source` to lay results over. Its rewards and an earlier replay's scores do not describe what will be added. */
export function startReplay(id: string, source: Trace, origin: Origin): Trace {
  const nodes = replaysOf(source)
    ? source.nodes.map(({ values: { scoredLogprobs: _scored, ...values }, ...node }) => ({
        ...node,
        values,
        alternatives: node.alternativesAreScored ? undefined : node.alternatives,
      }))
    : source.nodes;
  const { env, task, step } = source.episode;
  const copy = {
    ...source,
    id,
    rendererModel: origin.tokenizer ?? source.rendererModel,
    nodes,
    episode: { env, task, step, errors: [] },
    rewards: {},
    metrics: {},
    stopCondition: 'replay',
  };
  return withReplays(copy, { origin, results: [] });
}

/** The prompt's tokens within `node`, up to `end`. */
function promptWithin({ tokenIds, pieces, isContent, provenance }: TraceNode, end: number): PromptTokens | undefined {
  if (!tokenIds.length || provenance?.promptIds === 'unknown') return undefined;
  return {
    ids: tokenIds.subarray(0, end),
    pieces: pieces?.slice(0, end),
    isContent: isContent?.subarray(0, end),
    idsAre: provenance?.promptIds,
    ...(provenance?.spans !== 'unknown' && { spans: [], spansAre: provenance?.spans }),
  };
}

/** The tokens of `node` from `start` to `end`, then those that the user chose, then the sampled ones. */
function continuation(
  node: TraceNode,
  start: number,
  end: number,
  chosen: CompletionTokens,
  sampled: CompletionTokens,
): CompletionTokens {
  const kept = {
    ids: node.tokenIds.subarray(start, end),
    logprobs: node.values.logprobs?.subarray(start, end),
    pieces: node.pieces?.slice(start, end),
    alternatives: node.alternativesAreScored ? undefined : node.alternatives?.slice(start, end),
  };
  const join = <T>(pick: (part: CompletionTokens) => ArrayLike<T> | undefined) =>
    [kept, chosen, sampled].flatMap((part) => Array.from(part.ids, (_id, offset) => pick(part)?.[offset]));
  const ids = Int32Array.from(join((part) => part.ids));
  const givenLength = ids.length - sampled.ids.length;
  const mask = new Uint8Array(ids.length).fill(1, givenLength);
  mask.set(node.mask?.subarray(start, end) ?? []);
  return {
    ids,
    mask,
    logprobs: Float64Array.from(
      join((part) => part.logprobs),
      (logprob) => logprob ?? Number.NaN,
    ),
    pieces: join((part) => part.pieces),
    alternatives: join((part) => part.alternatives),
    missing: shiftGaps(sampled.missing, givenLength),
  };
}

/** The fetched tokens with the recorded values wherever there are any, since those are what a score is set against. */
function filledIn(recorded: CompletionTokens, fetched: CompletionTokens, { shared }: Alignment): CompletionTokens {
  const merge = <T>(pick: (tokens: CompletionTokens) => ArrayLike<T> | undefined) =>
    shared.map(({ left }, offset) => (left === undefined ? pick(fetched)?.[offset] : pick(recorded)?.[left]));
  return {
    ids: fetched.ids,
    pieces: fetched.pieces,
    logprobs: Float64Array.from(
      merge(({ logprobs }) => logprobs),
      (logprob) => logprob ?? Number.NaN,
    ),
    alternatives: recorded.alternatives && merge(({ alternatives }) => alternatives),
    recovered: shared.flatMap(({ left }, offset) => (left === undefined ? offset : [])),
  };
}

function withScores(
  node: TraceNode,
  offset: number,
  { ids, logprobs = new Float64Array(), alternatives, pieces }: CompletionTokens,
): TraceNode {
  const scoredLogprobs = node.values.scoredLogprobs?.slice() ?? new Float64Array(node.tokenIds.length).fill(Number.NaN);
  if (!sameItems(node.tokenIds.subarray(offset, offset + ids.length), ids))
    throw new RangeError('its ids are not those of the trace');
  scoredLogprobs.set(logprobs, offset);
  const filled = <T>(own: readonly T[] | undefined, scored: readonly T[] | undefined) =>
    Array.from(node.tokenIds, (_id, step) => own?.[step] ?? scored?.[step - offset]);
  return {
    ...node,
    values: { ...node.values, scoredLogprobs },
    alternatives: alternatives ? filled(node.alternatives, alternatives) : node.alternatives,
    alternativesAreScored: node.alternativesAreScored || !node.alternatives,
    pieces: pieces?.some(Boolean) ? filled(node.pieces, pieces) : node.pieces,
  };
}

function textBefore(node: TraceNode, offset: number, vocabulary: Vocabulary | undefined): string {
  const sampled = Array.from(node.tokenIds.subarray(0, offset), (id, step) =>
    isSampledAt(node, step) ? (vocabulary?.bytesOf(id) ?? node.pieces?.[step]) : new Uint8Array(),
  );
  return sampled.every(Boolean) ? fromUtf8(Uint8Array.from(sampled.flatMap((bytes) => [...(bytes ?? [])]))) : '…';
}

function withReply(trace: Trace, result: ReplayResult, vocabulary: Vocabulary | undefined): Trace {
  const { tokens, chosen, sent, text = '', model, sampling, finishReason, start, end } = result;
  const node = at(trace.nodes, result.node);
  const { messages, tools } = conversationBefore(trace, result.node);
  const call: ModelCall = { model, sampling, finishReason, start, end, endpoint: `${result.upstream}, from ${sent}` };
  const turn = { tools, call, reply: { role: 'assistant', content: text }, completion: tokens };

  // Where no prompt was recorded, a rendered one differs from nothing, and would only set the two replies apart.
  const otherPrompt = sent === 'messages' && promptIdsOf(trace, result.node) && result.prompt;
  if (otherPrompt) {
    const rendered = { ids: otherPrompt.ids, pieces: otherPrompt.pieces?.slice() };
    const prompt = completePrompt(messages, undefined, rendered, vocabulary);
    return commitTurn(trace, { ...turn, messages, prompt }).trace;
  }
  const fillsGaps = result.exact && tokens && isRecordedReply(trace, result);
  if (fillsGaps) turn.completion = filledIn(completionOf(node), tokens, alignResult(trace, result));
  if (result.mode === 'resend' && !result.exact && alignResult(trace, result).same) return trace;

  const offset = result.offset ?? replyStart(node);
  const promptEnd = Math.min(offset, replyStart(node));
  const prompt = tokens && promptWithin(node, promptEnd);
  if (chosen && tokens) {
    turn.reply.content = textBefore(node, offset, vocabulary) + text;
    turn.completion = continuation(node, promptEnd, offset, chosen, tokens);
  }
  const added = commitTurn(trace, { ...turn, messages: [], prompt }, node.parent);
  // Later nodes hold only what their own prompts added to this one's tokens, so only a leaf can be changed.
  if (!fillsGaps || childrenOf(trace, result.node).length) return added.trace;
  const { message, timestamp, links, hypothetical } = node;
  const exact = { ...at(added.trace.nodes, added.assistantNode), message, timestamp, links, hypothetical };
  return { ...trace, nodes: trace.nodes.with(result.node, exact) };
}

/** Throws, changing nothing, if the result does not fit the trace. */
export function applyResult(trace: Trace, result: ReplayResult, vocabulary?: Vocabulary): Trace {
  const { mode, node, offset = 0, tokens, error } = result;
  let { nodes, calls } = trace;
  if (mode === 'score' && tokens) nodes = nodes.with(node, withScores(at(nodes, node), offset, tokens));
  else if (mode !== 'score' && !error) ({ nodes, calls } = withReply(trace, result, vocabulary));
  const first = trace.nodes.length;
  const added = nodes.length > first ? nodes.length - 1 : undefined;
  const hypothetical = mode === 'branch' ? 'edited' : 'resampled';
  if (added !== undefined) nodes = nodes.map((each, id) => (id < first ? each : { ...each, hypothetical }));
  const replays = replaysOf(trace);
  const applied = { ...trace, nodes, calls };
  return replays ? withReplays(applied, { ...replays, results: [...replays.results, { ...result, added }] }) : applied;
}
