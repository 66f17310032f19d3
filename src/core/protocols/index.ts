import * as z from 'zod/mini';
import type { ProtocolId } from '../trace/exchange';
import { chat } from './chat';
import { messages } from './messages';
import type { EditableProtocol, Protocol } from './protocol';

export { chat, messages };

export const PROTOCOLS: Protocol[] = [chat, messages];

export const protocolIdSchema = z.enum(PROTOCOLS.map(({ id }) => id));

export const EDITABLE_PROTOCOLS = PROTOCOLS.filter((protocol): protocol is EditableProtocol =>
  Boolean(protocol.form && protocol.toChat && protocol.fromChat),
);

function find<P extends Protocol>(protocols: P[], id: ProtocolId): P {
  const found = protocols.find((protocol) => protocol.id === id);
  if (found) return found;
  throw new Error(`The protocol "${id}" is not one of ${protocols.map((protocol) => protocol.id).join(', ')}.`);
}

export const protocolOf = (id: ProtocolId) => find(PROTOCOLS, id);
export const editableProtocolOf = (id: ProtocolId) => find(EDITABLE_PROTOCOLS, id);

/** Undefined if no model call goes to this path. Some servers leave out `/v1`, and a gateway may put anything in front. */
export const protocolOfPath = (path: string) =>
  PROTOCOLS.find((protocol) => path.endsWith(protocol.path.replace(/^\/v1/, '')));

/** The protocol in which to answer whoever asked for this path with an error. */
export const callerProtocol = (path: string) => protocolOfPath(path.replace(/\/count_tokens$/, '')) ?? chat;
