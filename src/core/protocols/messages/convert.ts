import {
  asArray,
  asNumber,
  asString,
  dig,
  isObject,
  type JsonObject,
  tryParseJson,
  withoutUndefined,
} from '../../support/json';
import { type ContentPart, type Message, messageText } from '../../trace/message';
import { readTool, writeChatMessage } from '../chat/message';
import { readChatRequest } from '../chat/request';
import { dropFields, lossIf, moveImagesOutOfResults, otherPartTypes, withoutOtherParts } from '../conversion';
import type { Converted } from '../protocol';
import { readMessagesConversation, writeMessagesConversation } from './message';

const TOOL_CHOICES = [
  ['auto', 'auto'],
  ['none', 'none'],
  ['any', 'required'],
];

/** Tool search answers with references, which few chat templates know. */
function withReferencesAsText(message: Message): Message {
  if (typeof message.content === 'string') return message;
  const content = message.content.map(
    (part): ContentPart =>
      part.type === 'other' && dig(part.value, 'type') === 'tool_reference'
        ? { type: 'text', text: `The tool ${dig(part.value, 'tool_name')} is available.` }
        : part,
  );
  return { ...message, content };
}

/** A thread that is continued holds the earlier turns, and compaction asks for a summary in place of a reply. */
const changesTask = (field: string, value: unknown) =>
  field === 'thread'
    ? dig(value, 'type') === 'continue'
    : value !== null && /^(mcp_servers|container|compaction)$/.test(field);

/** Fields that neither protocol defines pass through, since they are meant for the server. */
export function messagesToChat(request: JsonObject, reasoningField = 'reasoning_content'): Converted {
  const {
    system: _system,
    messages: wireMessages,
    tools,
    tool_choice: choice,
    stop_sequences,
    thinking,
    output_config,
    ...rest
  } = request;
  const messages = readMessagesConversation(request).map(withReferencesAsText);
  const { kept, dropped } = dropFields(
    rest,
    /^(metadata|service_tier|cache_control|context_management|inference_geo|container|mcp_servers|speed|diagnostics|compaction|fallbacks|billing_policy|thread)$/,
  );
  const isClientTool = (tool: unknown) => (dig(tool, 'type') ?? 'custom') === 'custom';
  const clientTools = asArray(tools).filter(isClientTool);
  const serverTools = asArray(tools).filter((tool) => !isClientTool(tool));
  const thinks = thinking ? dig(thinking, 'type') !== 'disabled' : undefined;
  const schema = dig(output_config, 'format', 'schema');
  const blocks = asArray(wireMessages).flatMap((message) => asArray(dig(message, 'content')));
  const opaque = messages.flatMap((message) => message.providerState ?? []).map((block) => String(dig(block, 'type')));
  const named =
    dig(choice, 'type') === 'tool' ? { type: 'function', function: { name: dig(choice, 'name') } } : undefined;
  const toolChoice = named ?? TOOL_CHOICES.find(([theirs]) => theirs === dig(choice, 'type'))?.[1];

  const body = withoutUndefined({
    ...kept,
    messages: moveImagesOutOfResults(messages.map(withoutOtherParts)).map((message) =>
      writeChatMessage(message, reasoningField),
    ),
    tools: clientTools?.length
      ? clientTools.map((tool) => ({
          type: 'function',
          function: withoutUndefined({ ...readTool(tool), strict: dig(tool, 'strict') }),
        }))
      : undefined,
    tool_choice: clientTools?.length ? toolChoice : undefined,
    parallel_tool_calls: dig(choice, 'disable_parallel_tool_use') === true ? false : undefined,
    stop: asArray(stop_sequences).length ? stop_sequences : undefined,
    reasoning_effort: dig(output_config, 'effort'),
    response_format: schema && { type: 'json_schema', json_schema: { name: 'output', schema } },
    // Templates differ on the switch's name, and ignore the one they do not use.
    chat_template_kwargs:
      thinks === undefined
        ? kept.chat_template_kwargs
        : {
            ...(isObject(kept.chat_template_kwargs) && kept.chat_template_kwargs),
            enable_thinking: thinks,
            thinking: thinks,
          },
  });
  const lost = [
    ...dropped.map((what) => ({ what, essential: changesTask(what, request[what]) })),
    ...otherPartTypes(messages).map((type) => ({ what: `${type} blocks`, essential: true })),
    ...[...new Set(opaque)].map((type) => ({
      what: type === 'thinking' ? 'thinking signatures' : `${type} blocks`,
      essential: !type.endsWith('thinking'),
    })),
    ...(serverTools ?? []).map((tool) => ({
      what: `the server-side tool ${dig(tool, 'type')}`,
      // Every tool is offered from the start, so there is nothing to search for.
      essential: !String(dig(tool, 'type')).startsWith('tool_search_tool'),
    })),
    ...lossIf(
      clientTools.some((tool) => dig(tool, 'defer_loading')),
      'defer_loading',
    ),
    ...lossIf(choice && !toolChoice, `tool_choice ${JSON.stringify(dig(choice, 'type'))}`, true),
    ...lossIf(dig(thinking, 'budget_tokens'), 'thinking.budget_tokens'),
    ...lossIf(
      blocks.some((block) => dig(block, 'is_error')),
      'is_error on tool results',
    ),
    ...lossIf(
      [...blocks, ...asArray(request.system), ...asArray(tools)].some((block) => dig(block, 'cache_control')),
      'cache_control',
    ),
  ];
  return { body, lost };
}

const CHAT_ONLY =
  /^(n|seed|logprobs|top_logprobs|n_probs|prompt_logprobs|logit_bias|min_p|(presence|frequency|repetition|repeat)_penalty|stream_options|response_format|reasoning_effort|user|return_\w+)$/;
const DEFAULT_MAX_TOKENS = 1024;

export function chatToMessages(request: JsonObject): Converted {
  const {
    messages: _messages,
    tools: _tools,
    tool_choice: choice,
    parallel_tool_calls,
    stop,
    max_completion_tokens,
    ...rest
  } = request;
  const { messages, tools } = readChatRequest(request);
  const { kept, dropped } = dropFields(rest, CHAT_ONLY);
  const limit = asNumber(max_completion_tokens ?? kept.max_tokens);
  const name = asString(dig(choice, 'function', 'name'));
  const type = name
    ? 'tool'
    : (TOOL_CHOICES.find(([, ours]) => ours === choice)?.[0] ?? (parallel_tool_calls === false ? 'auto' : undefined));
  const thinks = dig(kept, 'chat_template_kwargs', 'enable_thinking') ?? dig(kept, 'chat_template_kwargs', 'thinking');

  const body = withoutUndefined({
    ...kept,
    ...writeMessagesConversation(messages),
    max_tokens: limit ?? DEFAULT_MAX_TOKENS,
    tools: tools.length
      ? tools.map(({ parameters, ...tool }) =>
          withoutUndefined({ ...tool, input_schema: parameters ?? { type: 'object' } }),
        )
      : undefined,
    tool_choice:
      type && withoutUndefined({ type, name, disable_parallel_tool_use: parallel_tool_calls === false || undefined }),
    stop_sequences: typeof stop === 'string' ? [stop] : (stop ?? undefined),
    thinking: typeof thinks === 'boolean' ? thinkingField(thinks) : undefined,
  });
  const firstSpoken = messages.findIndex(({ role }) => role !== 'system');
  const calls = messages.flatMap((message) => message.toolCalls ?? []);
  const lost = [
    ...dropped.map((what) => ({ what })),
    ...otherPartTypes(messages).map((kind) => ({ what: `${kind} parts` })),
    ...lossIf(limit === undefined, `an unset max_tokens, which Messages requires (now ${DEFAULT_MAX_TOKENS})`),
    ...lossIf(
      firstSpoken >= 0 &&
        messages.slice(firstSpoken).some((message) => message.role === 'system' && messageText(message)),
      'the place of later system messages',
    ),
    ...lossIf(
      calls.some((call) => !isObject(tryParseJson(call.arguments || '{}'))),
      'tool arguments that are not a JSON object',
    ),
  ];
  return { body, lost };
}

export const thinkingField = (on: boolean) => (on ? { type: 'enabled', budget_tokens: 1024 } : { type: 'disabled' });
