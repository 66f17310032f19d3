import * as z from 'zod/mini';
import { decode, joinPath, maybe } from '../../support/decode';
import { asArray, asString, dig, type JsonObject, pick, withoutUndefined } from '../../support/json';
import { type ContentPart, type Message, messageText, type Tool, type ToolCall } from '../../trace/message';
import { readTool } from '../chat/message';
import type { Conversation } from '../protocol';

const itemSchema = z.looseObject({
  type: maybe(z.string()),
  id: maybe(z.string()),
  role: maybe(z.string()),
  call_id: maybe(z.string()),
  name: maybe(z.string()),
});
type Item = z.infer<typeof itemSchema>;

/** `input` may be one user message's text. */
export const inputItems = ({ input }: JsonObject): unknown[] =>
  typeof input === 'string' ? [{ role: 'user', content: input }] : asArray(input);

/** Messages and references may leave their type out. */
export const typeOfItem = (item: unknown) =>
  asString(dig(item, 'type')) ?? (dig(item, 'id') && !dig(item, 'role') ? 'item_reference' : 'message');

export const isCall = (type: string) => type.endsWith('_call') || type === 'mcp_approval_request';
const isResult = (type: string) => type.endsWith('_output') || type === 'mcp_approval_response';

const textsIn = (parts: unknown) => asArray(parts).flatMap((part) => asString(dig(part, 'text')) ?? []);
const asText = (value: unknown) => asString(value) ?? JSON.stringify(value) ?? '';

function readContent(content: unknown): Message['content'] {
  if (!Array.isArray(content)) return asString(content) ?? '';
  const parts = content.map((part): ContentPart => {
    const text = asString(dig(part, 'text') ?? dig(part, 'refusal'));
    const url = asString(dig(part, 'image_url'));
    if (text !== undefined) return { type: 'text', text };
    return url === undefined ? { type: 'other', value: part } : { type: 'image', url };
  });
  return parts.every(({ type }) => type === 'text') ? textsIn(parts).join('') : parts;
}

/** A built-in tool's call has no name of its own, and each keeps its arguments under another key. */
function readCall(type: string, item: Item): ToolCall {
  const kind = type.replace(/_call$/, '');
  const written =
    item.arguments ?? item.input ?? item.action ?? item.actions ?? item.operation ?? item.queries ?? item.code;
  return {
    id: item.call_id ?? item.id ?? '',
    name: item.name ?? kind,
    // Clients drop null fields when they send an item back, and it must still read as the same call.
    arguments: asString(written) ?? JSON.stringify(written, (_key, value: unknown) => value ?? undefined) ?? '',
    type: kind === 'function' ? undefined : kind.replace('custom_tool', 'custom'),
    namespace: asString(item.namespace ?? item.server_label),
  };
}

function readResult(item: Item): Message {
  const result = item.output ?? item.result ?? item.tools ?? pick(item, 'status', 'approve', 'reason');
  const parts = dig(result, 'image_url') ? [result] : result;
  const isContent = asArray(parts).some((part) => dig(part, 'text') ?? dig(part, 'image_url') ?? dig(part, 'file_id'));
  return {
    role: 'tool',
    toolCallId: item.call_id ?? asString(item.approval_request_id) ?? item.id ?? '',
    content: isContent ? readContent(parts) : asText(result),
  };
}

const opaque = (item: unknown): Message => ({ role: 'assistant', content: '', providerState: [item] });

function readItem(value: unknown, path: string): Message {
  const item = decode(itemSchema, value, path);
  const type = typeOfItem(item);
  if (type === 'message') return { role: item.role ?? 'assistant', content: readContent(item.content) };
  if (isResult(type)) return readResult(item);
  if (isCall(type)) {
    // A tool that the server ran has its result on the call itself.
    const result = pick(item, 'output', 'outputs', 'result', 'results', 'error');
    const providerState = Object.keys(result).length ? [{ type, ...result }] : undefined;
    return { role: 'assistant', content: '', toolCalls: [readCall(type, item)], providerState };
  }
  if (type !== 'reasoning') return { ...opaque(value), role: item.role ?? 'assistant' };
  const reasoning = textsIn(item.content).join('') || textsIn(item.summary).join('\n\n');
  return { role: 'assistant', content: '', reasoning, providerState: item.encrypted_content ? [value] : undefined };
}

/** A result that the server made is part of the reply, unlike one that the client sends. */
const withinReply = (item: unknown) => opaque(pick(item, 'type', 'call_id', 'output', 'result', 'tools'));

function asOneReply(items: Message[]): Message {
  const toolCalls = items.flatMap((item) => item.toolCalls ?? []);
  const providerState = items.flatMap((item) => item.providerState ?? []);
  return {
    role: 'assistant',
    content: items.map(messageText).join(''),
    reasoning: items.map((item) => item.reasoning ?? '').join('') || undefined,
    toolCalls: toolCalls.length ? toolCalls : undefined,
    providerState: providerState.length ? providerState : undefined,
  };
}

export const readOutput = (output: unknown[]): Message =>
  asOneReply(
    output.map((item, position) =>
      isResult(typeOfItem(item)) ? withinReply(item) : readItem(item, joinPath('output', position)),
    ),
  );

const ranOnServer = (item: unknown) =>
  dig(item, 'execution') === 'server' || dig(item, 'environment', 'type') === 'container_reference';

/** The Responses API lists a reply's reasoning, text and tool calls as separate items. Here they are one message. */
export function readResponseItems(value: unknown, path: string): Message[] {
  const items = decode(z.array(z.unknown()), value, path);
  const serverCalls = new Set(items.filter(ranOnServer).map((item) => dig(item, 'call_id')));
  const turns: Message[][] = [];
  items.forEach((item, position) => {
    const isServerResult = isResult(typeOfItem(item)) && serverCalls.has(dig(item, 'call_id'));
    const message = isServerResult ? withinReply(item) : readItem(item, joinPath(path, position));
    const open = turns.at(-1);
    if (message.role === 'assistant' && open?.[0]?.role === 'assistant') open.push(message);
    else turns.push([message]);
  });
  return turns.flatMap((turn) => (turn[0]?.role === 'assistant' ? asOneReply(turn) : turn));
}

const readTools = (tools: unknown): Tool[] =>
  asArray(tools).flatMap((tool) =>
    dig(tool, 'type') === 'namespace' ? readTools(dig(tool, 'tools')) : readTool(tool),
  );

export function readResponsesRequest(request: JsonObject): Conversation {
  const { instructions, input, tools } = request;
  const messages = [
    ...(instructions && typeof instructions === 'string' ? [{ role: 'system', content: instructions }] : []),
    ...readResponseItems(typeof input === 'string' ? inputItems(request) : (input ?? []), 'input'),
  ];
  return { messages, tools: readTools(tools) };
}

export const writeImagePart = (url: string) => ({ type: 'input_image', image_url: url, detail: 'auto' });

function writeContent(content: Message['content']): unknown {
  if (typeof content === 'string') return content;
  return content.flatMap((part): JsonObject[] => {
    if (part.type === 'other') return [];
    return [part.type === 'text' ? { type: 'input_text', text: part.text } : writeImagePart(part.url)];
  });
}

/** A message as the items of a request's `input`. */
export function writeItems(message: Message, position = 0): JsonObject[] {
  const { role, content, reasoning, toolCalls = [], toolCallId } = message;
  if (role === 'tool') return [{ type: 'function_call_output', call_id: toolCallId, output: writeContent(content) }];
  if (role !== 'assistant') return [{ role, content: writeContent(content) }];
  const text = messageText(message);
  const thought = { id: `rs_${position}`, summary: [], content: [{ type: 'reasoning_text', text: reasoning }] };
  return [
    ...(reasoning ? [{ type: 'reasoning', ...thought }] : []),
    // llama.cpp takes an assistant's message only with its type.
    ...(text || !(reasoning || toolCalls.length) ? [{ type: 'message', role, content: text }] : []),
    ...toolCalls.map(({ id, name, namespace, arguments: written }) =>
      withoutUndefined({ type: 'function_call', call_id: id, name, namespace, arguments: written }),
    ),
  ];
}
