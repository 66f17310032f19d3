import { asArray, type JsonObject } from '../support/json';
import type { Message, Tool } from '../trace/message';

/** How a protocol spells the things that the request editor has controls for. */
export interface RequestForm {
  messagesField: string;
  /** That field as a list, where it has a shorter form too. */
  messagesIn?(request: JsonObject): unknown[];
  roles: string[];
  /** Holds the system prompt, where that is not a message. */
  systemField?: string;
  stopField?: string;
  /** Its own switch for thinking. Without one, the template's kwargs are the switch. */
  thinking?: { field: string; read(value: unknown): boolean | undefined; write(on: boolean): unknown };
  /** The type of a text part, if not `text`. */
  textType?: string;
  imagePart(url: string): unknown;
  tool(tool: Tool): JsonObject;
  /** Values of `tool_choice`, by their labels. */
  toolChoices: Record<string, unknown>;
  toolChoiceFor(name: string): JsonObject;
  /** A reply as a client would send it back, followed by an empty result for each of its tool calls. */
  sendBack(reply: Message, response: JsonObject | undefined, reasoningField: string): JsonObject[];
  /** JSON Schemas of its own fields, made with the helpers below. */
  properties: Record<string, object>;
  required: string[];
}

export const messagesOf = (form: RequestForm, request: JsonObject) =>
  form.messagesIn?.(request) ?? asArray(request[form.messagesField]);

export const typed = (type: string | string[], description?: string) => ({ type, description });
export const object = (properties: object, required: string[] = []) => ({ type: 'object', properties, required });
export const list = (items: object) => ({ type: 'array', items });
export const oneOf = (...values: string[]) => ({ enum: values });
export const text = typed('string');
