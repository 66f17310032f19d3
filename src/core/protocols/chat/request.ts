import * as z from 'zod/mini';
import { decode, joinPath } from '../../support/decode';
import { asArray, type JsonObject } from '../../support/json';
import type { Conversation } from '../protocol';
import { readChatMessage, readTool } from './message';

const schema = z.object({ messages: z.array(z.unknown()) });

export const readChatRequest = (request: JsonObject): Conversation => ({
  messages: decode(schema, request).messages.map((wire, i) => readChatMessage(wire, joinPath('messages', i))),
  tools: asArray(request.tools).map(readTool),
});
