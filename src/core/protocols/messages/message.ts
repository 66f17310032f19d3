import * as z from 'zod/mini';
import { decode, joinPath, maybe } from '../../support/decode';
import { asString, dig, isObject, type JsonObject, tryParseJson } from '../../support/json';
import { ShapeError } from '../../support/shape-error';
import { type ContentPart, type Message, messageText } from '../../trace/message';

const blockSchema = z.looseObject({ type: z.string() });
const contentSchema = z.union([z.string(), z.array(blockSchema)], { error: 'a string or an array of typed blocks' });
const conversationSchema = z.object({
  system: maybe(contentSchema),
  messages: z.array(z.object({ role: z.string(), content: contentSchema })),
});

export type Block = z.infer<typeof blockSchema>;

const blocksOf = (content: string | Block[]): Block[] =>
  typeof content === 'string' ? [{ type: 'text', text: content }] : content;
const textOf = (block: Block, key = 'text') => asString(block[key]) ?? '';

/** Claude Code opens its system prompt with a line that changes on every call, which would defeat prefix caching. */
const isBillingHeader = (block: Block) => textOf(block).startsWith('x-anthropic-billing-header');

function readPart(block: Block): ContentPart {
  if (block.type === 'text') return { type: 'text', text: textOf(block) };
  const source = block.type === 'image' ? block.source : undefined;
  const data = asString(dig(source, 'data'));
  const url = data
    ? `data:${asString(dig(source, 'media_type')) ?? 'image/png'};base64,${data}`
    : asString(dig(source, 'url'));
  return url ? { type: 'image', url } : { type: 'other', value: block };
}

/** Text alone becomes a string, so that a client's choice between the two spellings does not fork the graph. */
function readContent(blocks: Block[], separator: string): Message['content'] {
  return blocks.every((block) => block.type === 'text')
    ? blocks.map((block) => textOf(block)).join(separator)
    : blocks.map(readPart);
}

/** `writtenInputs` holds tool arguments as they were streamed, by block, since parsing loses their spelling. */
export function readAssistantBlocks(blocks: Block[], writtenInputs?: Map<Block, string>): Message {
  const ofType = (...types: string[]) => blocks.filter((block) => types.includes(block.type));
  const calls = ofType('tool_use').map((block) => ({
    id: textOf(block, 'id'),
    name: textOf(block, 'name'),
    arguments: writtenInputs?.get(block) || JSON.stringify(block.input ?? {}),
  }));
  const opaque = blocks.filter(
    (block) => !['text', 'tool_use'].includes(block.type) && (block.type !== 'thinking' || block.signature),
  );
  return {
    role: 'assistant',
    content: ofType('text')
      .map((block) => textOf(block))
      .join(''),
    reasoning:
      ofType('thinking')
        .map((block) => textOf(block, 'thinking'))
        .join('') || undefined,
    toolCalls: calls.length ? calls : undefined,
    providerState: opaque.length ? opaque : undefined,
  };
}

/** Tool results become messages of their own, ahead of the text that came with them. */
function readUserBlocks(role: string, blocks: Block[], path: string): Message[] {
  const results = blocks.flatMap((block, position): Message[] => {
    if (block.type !== 'tool_result') return [];
    const at = joinPath(path, position);
    if (typeof block.tool_use_id !== 'string')
      throw ShapeError.expected(`${at}.tool_use_id`, 'a string', block.tool_use_id);
    const content = readContent(blocksOf(decode(contentSchema, block.content ?? '', `${at}.content`)), '\n');
    return [{ role: 'tool', toolCallId: block.tool_use_id, content }];
  });
  const rest = blocks.filter((block) => block.type !== 'tool_result');
  return rest.length || !results.length ? [...results, { role, content: readContent(rest, '\n') }] : results;
}

/** The system prompt and messages of a Messages request. */
export function readMessagesConversation(request: unknown): Message[] {
  const { system, messages } = decode(conversationSchema, request);
  const systemBlocks = blocksOf(system || []).filter((block) => !isBillingHeader(block));
  return [
    ...(systemBlocks.length ? [{ role: 'system', content: readContent(systemBlocks, '\n') }] : []),
    ...messages.flatMap(({ role, content }, position) =>
      role === 'assistant'
        ? readAssistantBlocks(blocksOf(content))
        : readUserBlocks(role, blocksOf(content), joinPath('messages', position, 'content')),
    ),
  ];
}

export function writeImageBlock(url: string): JsonObject {
  const [, mediaType, data] = /^data:([^;,]+);base64,(.*)$/s.exec(url) ?? [];
  return { type: 'image', source: data ? { type: 'base64', media_type: mediaType, data } : { type: 'url', url } };
}

function writeContent(content: Message['content']): string | unknown[] {
  if (typeof content === 'string') return content;
  return content.flatMap((part) =>
    part.type === 'image' ? [writeImageBlock(part.url)] : part.type === 'text' ? [part] : [],
  );
}

/** Thinking, then text, then tool calls; empty text is left out. Arguments that are not a JSON object become `{}`. */
export function writeAssistantBlocks(message: Message): JsonObject[] {
  const text = messageText(message);
  return [
    ...(message.reasoning ? [{ type: 'thinking', thinking: message.reasoning, signature: '' }] : []),
    ...(text ? [{ type: 'text', text }] : []),
    ...(message.toolCalls ?? []).map(({ id, name, arguments: written }) => {
      const input = tryParseJson(written);
      return { type: 'tool_use', id, name, input: isObject(input) ? input : {} };
    }),
  ];
}

export function writeMessagesConversation(conversation: Message[]): { system?: string; messages: JsonObject[] } {
  const isSystem = ({ role }: Message) => role === 'system' || role === 'developer';
  const messages: JsonObject[] = [];
  let results: unknown[] | undefined;
  for (const message of conversation.filter((each) => !isSystem(each))) {
    if (message.role === 'tool') {
      if (!results) {
        results = [];
        messages.push({ role: 'user', content: results });
      }
      results.push({
        type: 'tool_result',
        tool_use_id: message.toolCallId ?? '',
        content: writeContent(message.content),
      });
      continue;
    }
    results = undefined;
    const needsBlocks = message.reasoning || message.toolCalls;
    messages.push({
      role: message.role,
      content: needsBlocks ? writeAssistantBlocks(message) : writeContent(message.content),
    });
  }
  return { system: conversation.filter(isSystem).map(messageText).join('\n') || undefined, messages };
}
