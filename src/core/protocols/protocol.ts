import type { JsonObject } from '../support/json';
import type { Header, ProtocolId } from '../trace/exchange';
import type { Message, Tool } from '../trace/message';
import type { Problem, Usage } from '../trace/trace';
import type { FaultLog } from './faults';
import type { RequestForm } from './form';
import type { Choice, Reducer } from './reducer';

/** The shape of a model call. Code outside a protocol's folder asks this object, and never which protocol it is. */
export interface Protocol {
  /** Stored in recordings, so it never changes. */
  id: ProtocolId;
  label: string;
  /** The usual path. `pathOf` gives the one for a server. */
  path: string;
  /** The route that counts a request's prompt tokens, and answers with `input_tokens`. */
  countPath?: string;
  /** What its official client sends besides the key and the content type. */
  headers?: Header[];
  /** Where its official client puts the key, if not in `authorization`. */
  keyHeader?: string;
  /** What closes a stream, for the error about one that stops short. */
  streamEnd: string;
  /** Its streams open and close blocks, whose order can be wrong. */
  streamsBlocks?: boolean;
  /** Its names for the limit on a reply's length, besides `max_tokens`. */
  lengthFields?: string[];
  /** The one of those to write, if it has no `max_tokens`. */
  lengthField?: string;
  /** A request without `max_tokens` is refused. */
  needsLength?: boolean;
  /** The only sampling fields that it carries. Absent if a server may take any. */
  samplingFields?: readonly string[];
  /** An engine's `tokenFields` and `renderPrompt` apply to its requests. */
  takesTokenFields?: boolean;
  /** For logs, which do not name the protocol. `json` is a whole body, or one event of a stream. */
  recognisesResponse(json: unknown): boolean;
  recognisesRequest(request: JsonObject): boolean;
  /** Throws a `ShapeError` for a request that cannot be read. */
  readRequest(request: JsonObject): Conversation;
  /** On token-in routes, which take prompts in place of messages: each prompt of the request. */
  readPrompts?(request: JsonObject): RawPrompt[];
  /** On token-in routes: what a request must say for its call to have every id. */
  idsAdvice?: string;
  /** The fields that bear on sampling, as a call's details show them. */
  readSampling(request: JsonObject): JsonObject;
  /** With `dropsAlternatives`, nobody will ask for the tokens' alternatives, which are most of a reply's memory. */
  createReducer(request: JsonObject, faults: FaultLog, dropsAlternatives?: boolean): Reducer;
  /** An error that its official client understands. */
  errorBody(status: number, message: string): JsonObject;
  /** Conversions go through Chat, so each protocol needs only these two. Both throw `ShapeError`. */
  toChat?(request: JsonObject, reasoningField?: string): Converted;
  fromChat?(request: JsonObject): Converted;
  bridge?: Bridge;
  references?: References;
  form?: RequestForm;
}

/** A protocol that the playground can write. */
export type EditableProtocol = Protocol & Required<Pick<Protocol, 'toChat' | 'fromChat' | 'form'>>;

export interface Conversation {
  messages: Message[];
  tools: Tool[];
}

/** As it was sent: `text` is empty where there are `ids`. */
export interface RawPrompt {
  text: string;
  ids?: Int32Array;
}

export interface Loss {
  what: string;
  /** The model would be asked something else without it, so a bridge must refuse the request. */
  essential?: boolean;
}

export interface Converted {
  body: JsonObject;
  lost: Loss[];
}

/** For a protocol whose requests may name earlier responses or items by id, in place of repeating them. */
export interface References {
  idsIn(request: JsonObject): string[];
  /** By id, what later requests can get from this call. `request` has been resolved. */
  targetsOf(request: JsonObject, response: JsonObject): Map<string, unknown>;
  /** Writes out the targets that `find` knows. The other references stay in the request. */
  resolve(request: JsonObject, find: (id: string) => unknown): JsonObject;
  /** What the model saw that a resolved request still does not show. */
  unseenIn(request: JsonObject): Problem[];
}

/** Serves a protocol's clients from an upstream that has only Chat. */
export interface Bridge {
  /** The key of an upstream's config that says when to use it. */
  setting: 'messages' | 'responses';
  /**
   * With this, `auto` also bridges to capture tokens, which only Chat can give.
   * It names what a request has that only the upstream's own route can serve.
   */
  blocksCapture?(request: JsonObject): string | undefined;
  /** The Chat request, with notes on what was dropped. Throws a `ShapeError` for what cannot be mapped. */
  request(request: JsonObject, reasoningField: string): { body: JsonObject; notes: string[] };
  /** `request` is the client's. */
  reply(id: string, request: JsonObject): ReplyWriter;
  /** What of the upstream's reply the client will not get. */
  notes(choice: Choice | undefined): string[];
  /** An event that keeps an idle stream open. */
  ping: string;
  errorEvent(status: number, message: string): string;
}

/** Writes a Chat reply in the client's protocol: whole, or as events while it grows. */
export interface ReplyWriter {
  /** The finished reply, in a protocol whose later requests can refer to it. */
  readonly written?: JsonObject;
  whole(choice: Choice, usage: Usage | undefined): string;
  advance(choice: Choice | undefined, usage: Usage | undefined): string;
  finish(choice: Choice, usage: Usage | undefined): string;
}

/** How its path ends on any server, as some leave out `/v1`. */
export const routeOf = ({ path }: Protocol) => path.replace(/^\/v1/, '');

export const pathOf = (protocol: Protocol, engine?: { paths?: Record<ProtocolId, string> }) =>
  engine?.paths?.[protocol.id] ?? protocol.path;

const NEVER_SAMPLING = /^(model|stream|stream_options|metadata|user|return_.*)$/;

/** For `readSampling`: a request without the protocol's `own` fields, or those that no protocol samples by. */
export const withoutFields = (request: JsonObject, own: RegExp): JsonObject =>
  Object.fromEntries(Object.entries(request).filter(([name]) => !own.test(name) && !NEVER_SAMPLING.test(name)));

/** A sampling field's name in the protocol's requests. */
export const fieldName = ({ lengthField }: Protocol, name: string) => (name === 'max_tokens' && lengthField) || name;

export const carriesField = ({ samplingFields }: Protocol, name: string) => samplingFields?.includes(name) ?? true;
