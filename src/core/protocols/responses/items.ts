import * as z from 'zod/mini';
import { decode, joinPath, maybe } from '../../support/decode';
import { asArray, asString, dig, type JsonObject } from '../../support/json';
import { type ContentPart, type Message, messageText } from '../../trace/message';
import { readTool } from '../chat/message';
import type { Conversation } from '../protocol';

const itemSchema = z.looseObject({
  type: maybe(z.string()),
  role: maybe(z.string()),
  call_id: maybe(z.string()),
  name: maybe(z.string()),
});

const textsIn = (parts: unknown) => asArray(parts).flatMap((part) => asString(dig(part, 'text')) ?? []);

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

function readItem(value: unknown, path: string): Message {
  const item = decode(itemSchema, value, path);
  const { type = 'message', role = 'assistant', call_id: id = '', name = '' } = item;
  if (type === 'message') return { role, content: readContent(item.content) };
  if (type.endsWith('_output')) return { role: 'tool', toolCallId: id, content: readContent(item.output) };
  if (type === 'function_call' || type === 'custom_tool_call') {
    const call = { id, name, arguments: asString(item.arguments ?? item.input) ?? '' };
    return { role, content: '', toolCalls: [type === 'function_call' ? call : { ...call, type: 'custom' }] };
  }
  if (type !== 'reasoning') return { role, content: '', providerState: [value] };
  const reasoning = textsIn(item.content).join('') || textsIn(item.summary).join('\n\n');
  return { role, content: '', reasoning, providerState: item.encrypted_content ? [value] : undefined };
}

export const readItems = (value: unknown, path: string) =>
  decode(z.array(z.unknown()), value, path).map((item, position) => readItem(item, joinPath(path, position)));

export function asOneReply(items: Message[]): Message {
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

/** The Responses API lists a reply's reasoning, text and tool calls as separate items. Here they are one message. */
export function readResponseItems(value: unknown, path: string): Message[] {
  const turns: Message[][] = [];
  for (const item of readItems(value, path)) {
    const open = turns.at(-1);
    if (item.role === 'assistant' && open?.[0]?.role === 'assistant') open.push(item);
    else turns.push([item]);
  }
  return turns.flatMap((items) => (items[0]?.role === 'assistant' ? asOneReply(items) : items));
}

export function readResponsesRequest({ instructions, input = [], tools }: JsonObject): Conversation {
  const messages = [
    ...(typeof instructions === 'string' ? [{ role: 'system', content: instructions }] : []),
    ...(typeof input === 'string' ? [{ role: 'user', content: input }] : readResponseItems(input, 'input')),
  ];
  return { messages, tools: asArray(tools).map(readTool) };
}

const SAMPLING_FIELDS = ['temperature', 'top_p', 'max_output_tokens', 'top_logprobs', 'reasoning', 'tool_choice'];

export const readResponsesSampling = (settings: JsonObject): JsonObject =>
  Object.fromEntries(SAMPLING_FIELDS.flatMap((key) => (settings[key] == null ? [] : [[key, settings[key]]])));
