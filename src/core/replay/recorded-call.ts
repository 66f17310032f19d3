import { protocolOf } from '../protocols';
import { writeChatMessage } from '../protocols/chat/message';
import { isObject, type JsonObject, withoutUndefined } from '../support/json';
import { at } from '../support/lists';
import { pathTo } from '../trace/graph';
import { type TraceNode, UNKNOWN_ID } from '../trace/node';
import { replyStart } from '../trace/reply';
import { Sequence } from '../trace/sequence';
import { callOf, type Trace } from '../trace/trace';

export const repliesOf = (trace: Trace) => [...trace.nodes.keys()].filter((node) => at(trace.nodes, node).sampled);

/** How many of a node's first tokens are known to be exactly what the model saw, with none left out between them. */
export function exactLength({ tokenIds, missing }: TraceNode): number {
  const unknown = tokenIds.indexOf(UNKNOWN_ID);
  const gap = missing && (missing.gaps[0]?.offset ?? 0);
  return Math.min(tokenIds.length, unknown < 0 ? Infinity : unknown, gap ?? Infinity);
}

/** The ids before `offset` in `node`, or undefined unless the trace has every one. */
export function idsBefore(trace: Trace, node: number, offset: number): Int32Array | undefined {
  const sequence = new Sequence(trace, node);
  const isExact = sequence.spans.every(({ node: own, nodeId }) => {
    if (own.provenance?.promptIds === 'unknown') return false;
    return nodeId === node ? exactLength(own) >= offset : !own.missing && exactLength(own) === own.tokenIds.length;
  });
  const ids = isExact ? sequence.tokenIds(0, (sequence.spanOf(node)?.start ?? 0) + offset) : undefined;
  return ids?.length ? ids : undefined;
}

export const promptIdsOf = (trace: Trace, node: number) => idsBefore(trace, node, replyStart(at(trace.nodes, node)));

export function conversationBefore(trace: Trace, node: number) {
  const path = pathTo(trace, node).map((each) => at(trace.nodes, each));
  return { messages: path.slice(0, -1).map(({ message }) => message), tools: path[0]?.tools ?? trace.tools };
}

/** Fields that only say how the reply was to be delivered. */
const DELIVERY = /^(model|stream|stream_options|n|logprobs|top_logprobs|n_probs|return_\w+)$/;

/** The Chat request of the call that made `node`: the very body where it was recorded, and otherwise one rebuilt from the graph. */
export function chatRequestOf(trace: Trace, node: number, reasoningField?: string): JsonObject {
  const { exchange, sampling = {} } = callOf(trace, node) ?? {};
  const { messages, tools } = conversationBefore(trace, node);
  // The OpenAI client spreads `extra_body` into the request, and trainers store it unspread.
  const { extra_body: extra, ...fields } = sampling;
  const rebuilt = () => ({
    messages: messages.map((message) => writeChatMessage(message, reasoningField)),
    tools: tools.length
      ? tools.map((tool) => ({ type: 'function', function: withoutUndefined({ ...tool }) }))
      : undefined,
    ...fields,
    ...(isObject(extra) && extra),
  });
  const sent = exchange?.request && protocolOf(exchange.protocol).toChat?.(exchange.request, reasoningField).body;
  const request = sent ?? rebuilt();
  return Object.fromEntries(Object.entries(request).filter(([name, value]) => value != null && !DELIVERY.test(name)));
}
