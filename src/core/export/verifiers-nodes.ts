import { COLUMN_KEYS } from '../formats/verifiers/nodes';
import { dig, isObject, type JsonObject } from '../support/json';
import { type ContentPart, type Message, messageText, type Tool } from '../trace/message';
import { NO_LOGPROB, type TraceNode, VALUE_COLUMNS } from '../trace/node';
import { exportedValue } from './exactness';

/** Takes what had to change for verifiers to accept a trace. */
export type Note = (change: string) => void;

export function writeNode(node: TraceNode, source: unknown, note: Note): JsonObject {
  return {
    parent: node.parent ?? undefined,
    tools: node.tools && writeTools(node.tools, dig(source, 'tools')),
    semantic_parents: node.links,
    message: writeMessage(node.message, note),
    sampled: node.sampled,
    timestamp: node.timestamp,
    token_ids: Array.from(node.tokenIds),
    mask: Array.from(node.mask ?? [], Boolean),
    is_content: Array.from(node.isContent ?? [], Boolean),
    logprobs: [],
    ...writeSampledColumns(node, note),
    loss_weights: writeLossWeights(node, note),
    weight_versions: node.weightVersions,
  };
}

/** verifiers refuses null among numbers. Logprobs have a customary stand-in; any other would be trained on. */
function writeSampledColumns(node: TraceNode, note: Note): JsonObject {
  const columns: JsonObject = {};
  for (const column of VALUE_COLUMNS.filter((name) => node.values[name])) {
    const key = COLUMN_KEYS[column];
    const values: (number | null)[] = [];
    node.mask?.forEach((isSampled, offset) => {
      if (isSampled) values.push(exportedValue(node, column, offset));
    });
    if (values.every((value) => value === null)) continue;
    if (!values.includes(null)) columns[key] = values;
    else if (key.endsWith('logprobs')) {
      columns[key] = values.map((value) => value ?? NO_LOGPROB);
      note(`absent values in ${key} are written as ${NO_LOGPROB}`);
    } else note(`${key} are dropped from nodes where some tokens have none`);
  }
  return columns;
}

function writeLossWeights({ lossWeights }: TraceNode, note: Note): JsonObject | undefined {
  if (!lossWeights) return undefined;
  const streams = Object.entries(lossWeights);
  const whole = streams.filter(([, weights]) => weights.every(Number.isFinite));
  if (whole.length < streams.length) note('loss_weights are dropped from nodes where some tokens have none');
  return Object.fromEntries(whole.map(([name, weights]) => [name, Array.from(weights)]));
}

export const writeTools = (tools: Tool[], source: unknown) =>
  tools.map(({ name, description, parameters }, position) => {
    const written = dig(source, position);
    return {
      ...(isObject(written) && written.name === name && written),
      name,
      description: description ?? '',
      parameters: isObject(parameters) ? parameters : {},
    };
  });

const ROLES = new Map([
  ['system', 'system'],
  ['developer', 'system'],
  ['assistant', 'assistant'],
  ['model', 'assistant'],
  ['tool', 'tool'],
  ['function', 'tool'],
  ['ipython', 'tool'],
]);

function writeMessage(message: Message, note: Note): JsonObject {
  const role = ROLES.get(message.role) ?? 'user';
  if (role !== message.role) note(`the role "${message.role}" is written as "${role}"`);
  if (role === 'assistant') return writeReply(message, note);
  const content =
    typeof message.content === 'string' ? message.content : message.content.flatMap((part) => writePart(part, note));
  if (role === 'tool') return { role, tool_call_id: message.toolCallId ?? '', content, name: message.name };
  return { role, content };
}

const PARTS_DROPPED = 'content parts that verifiers has no type for are dropped';

function writePart(part: ContentPart, note: Note): JsonObject[] {
  if (part.type === 'text') return [part];
  if (part.type === 'image') return [{ type: 'image_url', image_url: { url: part.url } }];
  note(PARTS_DROPPED);
  return [];
}

function writeReply(message: Message, note: Note): JsonObject {
  const { content, reasoning, toolCalls, providerState } = message;
  if (Array.isArray(content) && content.some((part) => part.type !== 'text')) note(PARTS_DROPPED);
  return {
    role: 'assistant',
    content: messageText(message) || undefined,
    reasoning_content: reasoning,
    tool_calls: toolCalls?.map((call) => ({ ...call, type: call.type === 'custom' ? call.type : undefined })),
    provider_state: providerState?.filter(isObject),
  };
}
