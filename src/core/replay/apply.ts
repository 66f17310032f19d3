import { completePrompt } from '../engines/capture';
import { fromUtf8, sameItems } from '../support/bytes';
import { at } from '../support/lists';
import type { Vocabulary } from '../tokenizer/vocabulary';
import { commitTurn } from '../trace/commit';
import type { Message } from '../trace/message';
import { isSampledAt, type TraceNode } from '../trace/node';
import type { ModelCall, Trace } from '../trace/trace';
import type { CompletionTokens } from '../trace/turn';
import { completionOf, conversationBefore, replyStart } from './recorded-call';
import type { Origin, ReplayResult } from './result';

/** A copy of `source` to lay results over. Its rewards and an earlier replay's scores do not describe what will be added. */
export function startReplay(id: string, source: Trace, origin: Origin): Trace {
  const nodes = source.replays
    ? source.nodes.map(({ values: { scoredLogprobs: _scored, ...values }, ...node }) => ({
        ...node,
        values,
        alternatives: node.alternativesAreScored ? undefined : node.alternatives,
      }))
    : source.nodes;
  const { env, task, step } = source.episode;
  return {
    ...source,
    id,
    rendererModel: origin.tokenizer ?? source.rendererModel,
    nodes,
    episode: { env, task, step, errors: [] },
    rewards: {},
    metrics: {},
    stopCondition: 'replay',
    replays: { origin, results: [] },
  };
}

/** `node` up to `offset`, then tokens that the user chose, then sampled ones. */
function splice(
  node: TraceNode,
  offset: number,
  chosen: CompletionTokens | undefined,
  sampled: CompletionTokens,
  message: Message,
): TraceNode {
  const kept = {
    ids: node.tokenIds.subarray(0, offset),
    logprobs: node.values.logprobs?.subarray(0, offset),
    pieces: node.pieces?.slice(0, offset),
    alternatives: node.alternativesAreScored ? undefined : node.alternatives?.slice(0, offset),
  };
  const parts: CompletionTokens[] = chosen ? [kept, chosen, sampled] : [kept, sampled];
  const join = <T>(pick: (part: CompletionTokens) => ArrayLike<T> | undefined) =>
    parts.flatMap((part) => Array.from(part.ids, (_id, step) => pick(part)?.[step]));
  const tokenIds = Int32Array.from(join(({ ids }) => ids));
  const lead = tokenIds.length - sampled.ids.length;
  const mask = new Uint8Array(tokenIds.length).fill(1, lead);
  mask.set(node.mask?.subarray(0, offset) ?? []);
  const { missing } = sampled;
  return {
    parent: node.parent,
    provenance: node.provenance,
    tools: node.tools,
    message,
    tokenIds,
    mask,
    sampled: true,
    isContent:
      node.isContent && Uint8Array.from(mask, (_flag, step) => (step < offset ? (node.isContent?.[step] ?? 0) : 1)),
    values: {
      logprobs: Float64Array.from(
        join(({ logprobs }) => logprobs),
        (logprob) => logprob ?? Number.NaN,
      ),
    },
    pieces: join(({ pieces }) => pieces),
    alternatives: join(({ alternatives }) => alternatives),
    missing: missing && { ...missing, gaps: missing.gaps.map((gap) => ({ ...gap, offset: gap.offset + lead })) },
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
  const {
    mode,
    node: nodeId,
    tokens,
    chosen,
    prompt,
    sent,
    text = '',
    model,
    sampling,
    finishReason,
    start,
    end,
  } = result;
  const node = at(trace.nodes, nodeId);
  const call: ModelCall = { model, sampling, finishReason, start, end, endpoint: `${result.upstream}, from ${sent}` };
  const offset = result.offset ?? replyStart(node);
  const reply = { role: 'assistant', content: mode === 'branch' ? textBefore(node, offset, vocabulary) + text : text };
  const unchanged =
    mode === 'resend' && tokens && sameItems(completionOf(node).ids, tokens.ids) && !tokens.ids.includes(-1);
  if (sent === 'messages' && (prompt || !tokens)) {
    const conversation = conversationBefore(trace, nodeId);
    const rendered =
      prompt &&
      completePrompt(conversation.messages, undefined, { ids: prompt.ids, pieces: prompt.pieces?.slice() }, vocabulary);
    return commitTurn(trace, { ...conversation, reply, call, prompt: rendered, completion: tokens }).trace;
  }
  if (unchanged || !tokens) return trace;
  return {
    ...trace,
    nodes: [...trace.nodes, splice(node, offset, chosen, tokens, reply)],
    calls: [...trace.calls, { ...call, node: trace.nodes.length }],
  };
}

/** Throws, changing nothing, if the result does not fit the trace. */
export function applyResult(trace: Trace, result: ReplayResult, vocabulary?: Vocabulary): Trace {
  const { mode, node, offset = 0, tokens, error } = result;
  let { nodes, calls } = trace;
  if (mode === 'score' && tokens) nodes = nodes.with(node, withScores(at(nodes, node), offset, tokens));
  else if (mode !== 'score' && !error) ({ nodes, calls } = withReply(trace, result, vocabulary));
  const first = trace.nodes.length;
  const added = nodes.length > first ? nodes.length - 1 : undefined;
  if (added !== undefined && mode !== 'score')
    nodes = nodes.map((each, id) => (id < first ? each : { ...each, replayed: mode }));
  return {
    ...trace,
    nodes,
    calls,
    replays: trace.replays && { ...trace.replays, results: [...trace.replays.results, { ...result, added }] },
  };
}
