import { canonicalJson, isObject, tryParseJson } from '../support/json';
import { memoised } from '../support/lists';

export type ContentPart =
  { type: 'text'; text: string } | { type: 'image'; url: string } | { type: 'other'; value: unknown };

export interface ToolCall {
  id: string;
  name: string;
  /** As the model or client wrote it; not always valid JSON. */
  arguments: string;
  type?: string;
  namespace?: string;
}

export interface Message {
  role: string;
  content: string | ContentPart[];
  reasoning?: string;
  toolCalls?: ToolCall[];
  toolCallId?: string;
  name?: string;
  /** Opaque items that a provider wants back unchanged, such as signed thinking blocks. */
  providerState?: unknown[];
}

export interface Tool {
  name: string;
  description?: string;
  parameters?: unknown;
}

/** Text that a template has already rendered, or that needs none. It is empty for a prompt that was given as ids. */
export const rawPrompt = (content: string): Message => ({ role: 'prompt', content });

export const isRawPrompt = ({ role }: Message) => role === 'prompt';

export function messageText({ content }: Message): string {
  if (typeof content === 'string') return content;
  return content.map((part) => (part.type === 'text' ? part.text : '')).join('');
}

/** Reasoning, content and tool calls together. */
export function wholeText(message: Message): string {
  const calls = message.toolCalls?.map((call) => `${call.name}(${call.arguments})`) ?? [];
  return [message.reasoning, messageText(message), ...calls].filter(Boolean).join('\n');
}

const withoutJsonSpacing = (text: string) => text.replace(/("(?:\\.|[^"\\])*")|\s+/g, '$1');

/** One server's routes space the same tokens differently: around reasoning and text, and inside a call's arguments. */
export function saysTheSame(message: Message, whole: string): boolean {
  let rest = whole;
  for (const part of [message.reasoning ?? '', messageText(message)].map((text) => text.trim())) {
    rest = rest.trimStart();
    if (!rest.startsWith(part)) return false;
    rest = rest.slice(part.length);
  }
  const calls = wholeText({ role: message.role, content: '', toolCalls: message.toolCalls });
  return withoutJsonSpacing(rest) === withoutJsonSpacing(calls);
}

/** Equal for two messages exactly when the graph treats them as the same message. */
export const messageKey = memoised((message: Message): string =>
  canonicalJson([
    message.role,
    contentFacts(message),
    message.reasoning ?? null,
    message.toolCallId ?? null,
    (message.toolCalls ?? []).map(toolCallFacts),
    (message.providerState ?? []).flatMap(providerFacts),
  ]),
);

const isPlain = ({ toolCalls, providerState }: Message) => !toolCalls && !providerState;

/** Every request repeats its history, so equal plain messages are told without writing out their keys. */
export const sameMessage = (left: Message, right: Message) =>
  (left.content === right.content &&
    left.role === right.role &&
    left.reasoning === right.reasoning &&
    left.toolCallId === right.toolCallId &&
    isPlain(left) &&
    isPlain(right)) ||
  messageKey(left) === messageKey(right);

export const sameTools = (left: Tool[] = [], right: Tool[] = []) =>
  left.length === right.length && (!left.length || canonicalJson(left) === canonicalJson(right));

/** A reply comes as a string, and some clients send it back as text parts. verifiers joins those too. */
function contentFacts(message: Message): Message['content'] {
  const { role, content } = message;
  const isSplitReply = role === 'assistant' && Array.isArray(content) && content.every(({ type }) => type === 'text');
  return isSplitReply ? messageText(message) : content;
}

function toolCallFacts(call: ToolCall): unknown[] {
  const parsed = call.type === 'custom' ? undefined : tryParseJson(call.arguments);
  const callArguments = parsed === undefined ? call.arguments : [parsed];
  return [call.id, call.name, call.type ?? 'function', call.namespace ?? null, callArguments];
}

const OPAQUE_FIELDS = ['encrypted_content', 'signature', 'data', 'phase'];
const ALREADY_IN_MESSAGE = /^(message|text|reasoning(\..*)?|thinking|function_call|tool_use)$/;

function providerFacts(item: unknown): unknown[] {
  if (!isObject(item) || !ALREADY_IN_MESSAGE.test(String(item.type))) return [item];
  return OPAQUE_FIELDS.filter((field) => item[field]).map((field) => [field, item[field]]);
}
