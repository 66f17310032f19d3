import { readChatMessage, readTool } from '../protocols/chat/message';
import { asArray, dig } from '../support/json';
import { ShapeError } from '../support/shape-error';
import { Sequence } from '../trace/sequence';
import type { Trace } from '../trace/trace';
import type { Conversation } from './scenarios';

/** Reads a Chat Completions request, or only its list of messages. Throws a `ShapeError` that names the place. */
export function readConversation(json: unknown): Conversation {
  const messages = Array.isArray(json) ? json : dig(json, 'messages');
  if (!Array.isArray(messages) || !messages.length)
    throw ShapeError.expected('messages', 'a list of messages', messages);
  return {
    messages: messages.map((message, place) => readChatMessage(message, `messages[${place}]`)),
    tools: asArray(dig(json, 'tools')).map(readTool),
  };
}

/** The messages on the way to a node, that one included. */
export function conversationOf(trace: Trace, node: number): Conversation {
  const nodes = new Sequence(trace, node).spans.map((span) => span.node);
  return { messages: nodes.map(({ message }) => message), tools: nodes[0]?.tools ?? trace.tools };
}
