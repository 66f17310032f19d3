import * as z from 'zod/mini';
import { decode, maybe } from '../../support/decode';
import { asArray, asString, dig, isObject, type JsonObject, withoutUndefined } from '../../support/json';
import type { ContentPart, Message, Tool, ToolCall } from '../../trace/message';

const callBody = { name: maybe(z.string()), arguments: z.optional(z.unknown()), input: maybe(z.string()) };

const toolCallSchema = z.object({
  ...callBody,
  id: maybe(z.string()),
  type: maybe(z.string()),
  namespace: maybe(z.string()),
  function: maybe(z.object(callBody)),
  custom: maybe(z.object(callBody)),
});

const messageSchema = z.object({
  role: z.string(),
  content: maybe(z.union([z.string(), z.array(z.unknown())], { error: 'a string or an array of parts' })),
  reasoning: maybe(z.string()),
  reasoning_content: maybe(z.string()),
  reasoning_details: maybe(z.array(z.unknown())),
  tool_calls: maybe(z.array(toolCallSchema)),
  tool_call_id: maybe(z.string()),
  name: maybe(z.string()),
  provider_state: maybe(z.array(z.unknown())),
});

const textOf = (parts: unknown[]) => parts.map((part) => asString(dig(part, 'text')) ?? '').join('');

/** Mistral's reasoning models reply with a list of thinking and text parts. */
export function splitThinking(parts: unknown[]): { content: string; thinking: string } {
  const thoughts = parts.map((part) => asString(dig(part, 'thinking')) ?? textOf(asArray(dig(part, 'thinking'))));
  return { content: textOf(parts), thinking: thoughts.join('') };
}

/** Most messages are only a role and a text, and the schema would take longer than all the rest of a short rollout. */
function isPlain(value: unknown): value is { role: string; content: string } {
  if (!isObject(value) || typeof value.role !== 'string' || typeof value.content !== 'string') return false;
  for (const key in value) if (key !== 'role' && key !== 'content' && value[key] !== null) return false;
  return true;
}

/** Reads a Chat Completions message, or the flat form of it that trainers store. */
export function readChatMessage(value: unknown, path: string): Message {
  if (isPlain(value)) return { role: value.role, content: value.content };
  const wire = decode(messageSchema, value, path);
  const detailed = wire.reasoning_details?.map((detail) => asString(dig(detail, 'text') ?? dig(detail, 'summary')));
  const parts = asArray(wire.content);
  // Read as the reply was, so that sending it back does not fork the graph.
  const split = parts.every((part) => /^(text|thinking)$/.test(String(dig(part, 'type'))))
    ? splitThinking(parts)
    : undefined;
  const content = Array.isArray(wire.content) ? parts.map(readPart) : (wire.content ?? '');
  return {
    role: wire.role,
    content: split?.thinking ? split.content : content,
    reasoning: wire.reasoning || wire.reasoning_content || detailed?.join('') || split?.thinking || undefined,
    toolCalls: wire.tool_calls?.length ? wire.tool_calls.map(readToolCall) : undefined,
    toolCallId: wire.tool_call_id,
    name: wire.name,
    providerState: wire.provider_state ?? wire.reasoning_details,
  };
}

function readPart(part: unknown): ContentPart {
  const type = dig(part, 'type');
  const text = asString(dig(part, 'text'));
  const url = asString(dig(part, 'image_url', 'url') ?? dig(part, 'image_url'));
  if (type === 'text' && text !== undefined) return { type: 'text', text };
  if (type === 'image_url' && url !== undefined) return { type: 'image', url };
  return { type: 'other', value: part };
}

function readToolCall(wire: z.infer<typeof toolCallSchema>): ToolCall {
  const body = wire.function ?? wire.custom ?? wire;
  const written = body.arguments ?? body.input ?? '';
  return {
    id: wire.id ?? '',
    name: body.name ?? '',
    arguments: typeof written === 'string' ? written : JSON.stringify(written),
    type: wire.type === 'function' ? undefined : wire.type,
    namespace: wire.namespace,
  };
}

/** Reads a tool definition, with or without its `function` wrapper. */
export function readTool(value: unknown): Tool {
  const body = dig(value, 'function') ?? value;
  return {
    name: asString(dig(body, 'name') ?? dig(value, 'type')) ?? '',
    description: asString(dig(body, 'description')),
    parameters: dig(body, 'parameters') ?? dig(body, 'input_schema'),
  };
}

function writePart(part: ContentPart): unknown {
  if (part.type === 'image') return { type: 'image_url', image_url: { url: part.url } };
  return part.type === 'text' ? part : part.value;
}

/** Servers differ on which field they read earlier reasoning from. */
export function writeChatMessage(message: Message, reasoningField = 'reasoning_content'): JsonObject {
  const { role, content, reasoning, toolCalls, toolCallId } = message;
  return withoutUndefined({
    role,
    tool_call_id: toolCallId,
    content: Array.isArray(content) ? content.map(writePart) : toolCalls && !content ? null : content,
    [reasoningField]: reasoning,
    tool_calls: toolCalls?.map(({ id, name, arguments: text }) => ({
      id,
      type: 'function',
      function: { name, arguments: text },
    })),
  });
}
