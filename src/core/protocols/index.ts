import * as z from 'zod/mini';
import { asString, type JsonObject, tryParseJson } from '../support/json';
import type { ProtocolId } from '../trace/exchange';
import { chat } from './chat';
import { completions } from './completions';
import { generate } from './generate';
import { llamaCompletion } from './llama-completion';
import { messages } from './messages';
import { type EditableProtocol, type Protocol, routeOf } from './protocol';
import { responses } from './responses';
import { parseEvent } from './sse';
import { vllmGenerate } from './vllm-generate';

export { chat, completions, messages };

/** Where several recognise a path or a log, the first wins. */
export const PROTOCOLS: Protocol[] = [chat, responses, messages, llamaCompletion, vllmGenerate, completions, generate];

export const protocolIdSchema = z.enum(PROTOCOLS.map(({ id }) => id));

export const EDITABLE_PROTOCOLS = PROTOCOLS.filter((protocol): protocol is EditableProtocol =>
  Boolean(protocol.form && protocol.toChat && protocol.fromChat),
);

/** The playground also sends a raw prompt, which has no messages to edit or convert. */
export const PLAYGROUND_PROTOCOLS: Protocol[] = [...EDITABLE_PROTOCOLS, completions];

export const playgroundProtocolIdSchema = z.enum(PLAYGROUND_PROTOCOLS.map(({ id }) => id));

function find<P extends Protocol>(protocols: P[], id: ProtocolId): P {
  const found = protocols.find((protocol) => protocol.id === id);
  if (found) return found;
  throw new Error(`The protocol "${id}" is not one of ${protocols.map((protocol) => protocol.id).join(', ')}.`);
}

export const protocolOf = (id: ProtocolId) => find(PROTOCOLS, id);
export const editableProtocolOf = (id: ProtocolId) => find(EDITABLE_PROTOCOLS, id);

/** Undefined if no model call goes to this path. Anything may come before the route. */
export const protocolOfPath = (path: string) => PROTOCOLS.find((protocol) => path.endsWith(routeOf(protocol)));

/** The protocol in which to answer whoever asked for this path with an error. */
export const callerProtocol = (path: string) =>
  protocolOfPath(path) ?? PROTOCOLS.find(({ countPath }) => countPath && path.endsWith(countPath)) ?? chat;

/** For logs, which do not name it. `response` is a parsed body, or the text of a body or a stream. */
export function recogniseProtocol(request: JsonObject | undefined, response?: unknown, likely?: Protocol): Protocol {
  const text = asString(response);
  const frames = text === undefined ? [response] : [tryParseJson(text), ...firstEvents(text)];
  const byResponse = frames.flatMap((json) => PROTOCOLS.find((protocol) => protocol.recognisesResponse(json)) ?? []);
  return byResponse[0] ?? likely ?? PROTOCOLS.find((protocol) => protocol.recognisesRequest(request ?? {})) ?? chat;
}

const firstEvents = (stream: string) =>
  stream.split(/\r?\n\r?\n|\r\r/, 8).map((raw) => tryParseJson(parseEvent(raw).data ?? ''));
