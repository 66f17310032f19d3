import { joinPath } from '../../support/decode';
import { asArray, asString, dig, isObject, type JsonObject, tryParseJson } from '../../support/json';
import type { Problems } from '../shared/problems';

const ROLES = new Map([
  ...['gpt', 'chatgpt', 'ai', 'bot', 'model', 'function_call'].map((name) => [name, 'assistant'] as const),
  ...['observation', 'function_response'].map((name) => [name, 'tool'] as const),
  ['human', 'user'],
]);
const CONTENT_KEYS = ['content', 'value', 'text', 'parts'];
const TEXT_PART = /^(|(input_|output_)?text)$/;
/** What the protocols define, whether or not it has text to show. */
const KNOWN_PART =
  /^((input_)?(image|audio|video|file)(_url)?|document|(redacted_)?thinking|(\w+_)?tool_(use|result))$/;

/** Tables often keep a list or an object as JSON text. */
export const unquoted = (value: unknown) =>
  typeof value === 'string' && /^\s*[[{]/.test(value) ? (tryParseJson(value) ?? value) : value;

const speakerOf = (message: unknown) => asString(dig(message, 'role') ?? dig(message, 'from'));

export function roleOf(message: unknown): string | undefined {
  const speaker = speakerOf(message);
  return speaker && (ROLES.get(speaker) ?? speaker);
}

export function areMessageKeys(keys: string[], mayBeMore = false): boolean {
  if (keys.includes('role')) return [...CONTENT_KEYS, 'tool_calls'].some((key) => keys.includes(key));
  return (mayBeMore && keys.includes('content')) || (keys.includes('value') && (mayBeMore || keys.includes('from')));
}

export const isMessage = (value: unknown) =>
  isObject(value) && speakerOf(value) !== undefined && areMessageKeys(Object.keys(value));

/** One call or several, written as `{name, arguments}` in JSON text. */
function callsIn(text: unknown): unknown[] | undefined {
  const calls = [unquoted(text)].flat();
  return calls.length && calls.every((call) => asString(dig(call, 'name'))) ? calls : undefined;
}

/** Rewrites a message of ShareGPT, LlamaFactory and the like in Chat's words. What Chat or Messages defines is left alone. */
export function inChatWords(message: unknown, path: string, problems: Problems): unknown {
  const role = roleOf(message);
  if (!isObject(message) || !role) return message;
  const key = CONTENT_KEYS.find((each) => message[each] != null) ?? 'content';
  const content = message[key];
  const calls = speakerOf(message) === 'function_call' ? callsIn(content) : undefined;
  if (calls) return { role, tool_calls: calls };
  const own = { ...message, role, content, tool_calls: unquoted(message.tool_calls ?? olderCall(message)) };
  if (!Array.isArray(content) && !isObject(content)) return own;
  return { ...own, ...readParts([content].flat(), joinPath(path, key), own, problems) };
}

const olderCall = ({ function_call: call }: JsonObject) => (isObject(call) ? [call] : undefined);

function readParts(parts: unknown[], path: string, message: JsonObject, problems: Problems): JsonObject {
  const calls = [...asArray(message.tool_calls)];
  const thoughts: string[] = [];
  const content = parts.flatMap((part, position) => {
    const type = asString(dig(part, 'type')) ?? '';
    const value = dig(part, 'value');
    const text = asString(part) ?? asString(dig(part, 'text') ?? value);
    const ownCalls = type === 'tool_call' && callsIn(value);
    if (ownCalls) calls.push(...ownCalls);
    else if (text !== undefined && (type === 'reasoning' || dig(part, 'thought') === true)) thoughts.push(text);
    else if (text !== undefined && TEXT_PART.test(type)) return { type: 'text', text };
    else if (type === 'image_url' && value) return { type, image_url: value };
    else {
      if (!KNOWN_PART.test(type) || value !== undefined)
        problems.add(joinPath(path, position), 'is a content part of unknown shape. It is shown as written.');
      return [part];
    }
    return [];
  });
  return { content, tool_calls: calls, ...(thoughts.length && { reasoning: thoughts.join('') }) };
}
