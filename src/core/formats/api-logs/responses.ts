import * as z from 'zod/mini';
import { readTool } from '../../protocols/chat/message';
import { readError } from '../../protocols/reducer';
import { decode, maybe } from '../../support/decode';
import { asArray, asNumber, asString, dig, type JsonObject } from '../../support/json';
import { type ContentPart, type Message, messageText } from '../../trace/message';
import type { ModelCall, Trace } from '../../trace/trace';
import { listOf } from '../shared/fields';
import type { Problems } from '../shared/problems';
import { readDescribedTokens, TraceBuilder } from '../shared/trace-builder';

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

/** The Responses API lists a reply's reasoning, text and tool calls as separate items. Here they are one message. */
export function readResponseItems(value: unknown, path: string): Message[] {
  const turns: Message[][] = [];
  for (const item of listOf(readItem)(value, path)) {
    const open = turns.at(-1);
    if (item.role === 'assistant' && open?.[0]?.role === 'assistant') open.push(item);
    else turns.push([item]);
  }
  return turns.flatMap((items) => (items[0]?.role === 'assistant' ? asOneReply(items) : items));
}

function readInput({ instructions, input = [] }: JsonObject): Message[] {
  return [
    ...(typeof instructions === 'string' ? [{ role: 'system', content: instructions }] : []),
    ...(typeof input === 'string' ? [{ role: 'user', content: input }] : readResponseItems(input, 'input')),
  ];
}

const SAMPLING_FIELDS = ['temperature', 'top_p', 'max_output_tokens', 'top_logprobs', 'reasoning', 'tool_choice'];

function readCall(settings: JsonObject, response: unknown): ModelCall {
  const tokens = (...keys: string[]) => asNumber(dig(response, 'usage', ...keys));
  return {
    model: asString(settings.model),
    endpoint: '/v1/responses',
    sampling: Object.fromEntries(
      SAMPLING_FIELDS.flatMap((key) => (settings[key] == null ? [] : [[key, settings[key]]])),
    ),
    start: asNumber(dig(response, 'created_at')),
    usage: {
      promptTokens: tokens('input_tokens'),
      completionTokens: tokens('output_tokens'),
      cachedTokens: tokens('input_tokens_details', 'cached_tokens'),
      reasoningTokens: tokens('output_tokens_details', 'reasoning_tokens'),
    },
    error: readError(response),
  };
}

function finishReasonOf(response: JsonObject, reply: Message): string | undefined {
  const cutBy = asString(dig(response, 'incomplete_details', 'reason'));
  if (cutBy) return cutBy === 'max_output_tokens' ? 'length' : cutBy;
  if (response.status !== 'completed') return undefined;
  return reply.toolCalls ? 'tool_calls' : 'stop';
}

/** No reducer reads this API, so the call keeps no exchange. A response repeats its request's settings, but not its input. */
export function responsesTrace(
  id: string,
  request: JsonObject | undefined,
  response: JsonObject | undefined,
  problems: Problems,
): Trace {
  const settings = request ?? response ?? {};
  const builder = new TraceBuilder(asArray(settings.tools).map(readTool));
  builder.resume(readInput(settings));
  if (settings.previous_response_id) {
    problems.add('previous_response_id', 'the server held the earlier turns, so the model saw more than is shown.');
  }
  if (response) {
    const call = readCall(settings, response);
    const items = listOf(readItem)(response.output ?? [], 'output').filter(({ role }) => role === 'assistant');
    const reply = asOneReply(items);
    const entries = asArray(response.output)
      .flatMap((item) => asArray(dig(item, 'content')))
      .flatMap((part) => asArray(dig(part, 'logprobs')));
    const completion = problems.optional(entries, (value) => readDescribedTokens(value, 'output.logprobs'));
    const finishReason = finishReasonOf(response, reply);
    if (items.length) builder.answer({ reply, completion, call: { ...call, finishReason } });
    else builder.fail({ ...call, finishReason });
  }
  return builder.build(id);
}
