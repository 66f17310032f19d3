import { readChatMessage } from '../../protocols/chat/message';
import { joinPath } from '../../support/decode';
import { isObject, tryParseJson } from '../../support/json';
import { ShapeError } from '../../support/shape-error';
import type { Message } from '../../trace/message';
import { listOf, type Read } from '../shared/fields';

function parseToolCall(call: unknown, path: string): unknown {
  const parsed = typeof call === 'string' ? tryParseJson(call) : call;
  if (!isObject(parsed)) throw ShapeError.expected(path, 'a tool call, or the JSON text of one', call);
  return parsed;
}

function readMessage(value: unknown, path: string): Message {
  if (!isObject(value) || !value.tool_calls) return readChatMessage(value, path);
  const toolCalls = listOf(parseToolCall)(value.tool_calls, joinPath(path, 'tool_calls'));
  return readChatMessage({ ...value, tool_calls: toolCalls }, path);
}

/** Environments for base models save plain strings, which take `roleOfText`. */
function messagesOrText(roleOfText: string): Read<Message[]> {
  return (value, path) =>
    typeof value === 'string' ? [{ role: roleOfText, content: value }] : listOf(readMessage)(value ?? [], path);
}

export const readPrompt = messagesOrText('prompt');
export const readCompletion = messagesOrText('assistant');
