import { protocolOf } from '../protocols';
import { writeChatMessage } from '../protocols/chat/message';
import { isObject, type JsonObject, withoutUndefined } from '../support/json';
import { at } from '../support/lists';
import { promptRequest } from '../trace/exchange';
import { pathTo } from '../trace/graph';
import { replyStart } from '../trace/reply';
import { callOf, type Trace } from '../trace/trace';
import { idsBefore } from './exact-ids';

export const repliesOf = (trace: Trace) => [...trace.nodes.keys()].filter((node) => at(trace.nodes, node).sampled);

export const promptIdsOf = (trace: Trace, node: number) => idsBefore(trace, node, replyStart(at(trace.nodes, node)));

export function conversationBefore(trace: Trace, node: number) {
  const path = pathTo(trace, node).map((each) => at(trace.nodes, each));
  return { messages: path.slice(0, -1).map(({ message }) => message), tools: path[0]?.tools ?? trace.tools };
}

/** The call that made `node` sent a rendered prompt, so there are no messages to send or to render again. */
export function wasTokenIn(trace: Trace, node: number): boolean {
  const { exchange } = callOf(trace, node) ?? {};
  return exchange !== undefined && protocolOf(exchange.protocol).readPrompts !== undefined;
}

/** Fields that only say how the reply was to be delivered. */
const DELIVERY = /^(model|stream|stream_options|n|logprobs|top_logprobs|n_probs|return_\w+)$/;

/** What the model was given for `node` that a Chat request cannot give it again. */
export function lostInChat(trace: Trace, node: number): string[] {
  const { exchange } = callOf(trace, node) ?? {};
  const asked = exchange && promptRequest(exchange);
  const lost = asked && protocolOf(exchange.protocol).toChat?.(asked).lost;
  return (lost ?? []).filter(({ essential }) => essential).map(({ what }) => what);
}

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
  const asked = exchange && promptRequest(exchange);
  const sent = asked && protocolOf(exchange.protocol).toChat?.(asked, reasoningField).body;
  const request = sent ?? rebuilt();
  return Object.fromEntries(Object.entries(request).filter(([name, value]) => value != null && !DELIVERY.test(name)));
}
