import { asArray, asString, dig, isObject, type JsonObject, pick, withoutUndefined } from '../../support/json';
import { type Message, messageText, type ToolCall } from '../../trace/message';
import { writeChatMessage } from '../chat/message';
import { readChatRequest } from '../chat/request';
import { dropFields, lossIf, moveImagesOutOfResults, otherPartTypes, withoutOtherParts } from '../conversion';
import type { Converted } from '../protocol';
import { readResponsesRequest, writeItems } from './items';
import { references } from './references';

const LOGPROBS = 'message.output_text.logprobs';
export const wantsLogprobs = (request: JsonObject) => asArray(request.include).includes(LOGPROBS);

/** A tool under the one flat name that Chat has for it. */
interface FlatTool {
  chatName: string;
  namespace?: string;
  wire: unknown;
}

const chatNameOf = (name: unknown, namespace?: string) => (namespace ? `${namespace}__${name}` : String(name));

export const flatTools = (tools: unknown, namespace?: string): FlatTool[] =>
  asArray(tools).flatMap((wire) =>
    dig(wire, 'type') === 'namespace'
      ? flatTools(dig(wire, 'tools'), asString(dig(wire, 'name')))
      : { chatName: chatNameOf(dig(wire, 'name'), namespace), namespace, wire },
  );

const isPortable = ({ wire }: FlatTool) => /^(function|custom)$/.test(String(dig(wire, 'type')));

/** A custom tool takes free text, which a Chat function can take only as an argument. */
const FREE_TEXT = { type: 'object', properties: { input: { type: 'string' } }, required: ['input'] };

const chatTool = ({ chatName, wire }: FlatTool) => ({
  type: 'function',
  function: {
    name: chatName,
    ...pick(wire, 'description', 'parameters', 'strict'),
    ...(dig(wire, 'type') === 'custom' && { parameters: FREE_TEXT }),
  },
});

const chatCall = ({ id, name, namespace, type, arguments: written }: ToolCall): ToolCall => ({
  id,
  name: chatNameOf(name, namespace),
  arguments: type === 'custom' ? JSON.stringify({ input: written }) : written,
});

/** Few chat templates know the `developer` role, and many take one system message only. */
function withLeadingSystemJoined(messages: Message[]): Message[] {
  const renamed = messages.map((each) => (each.role === 'developer' ? { ...each, role: 'system' } : each));
  const spoken = renamed.findIndex(({ role }) => role !== 'system');
  const leading = spoken < 0 ? renamed : renamed.slice(0, spoken);
  if (leading.length < 2) return renamed;
  return [{ role: 'system', content: leading.map(messageText).join('\n\n') }, ...renamed.slice(leading.length)];
}

function chatFormat(format: unknown): unknown {
  const type = dig(format, 'type');
  if (type === 'json_schema') return { type, json_schema: pick(format, 'name', 'description', 'schema', 'strict') };
  return type === 'json_object' ? { type } : undefined;
}

const CONVERTED =
  /^(instructions|input|include|store|truncation|stream_options|previous_response_id|conversation|parallel_tool_calls)$/;
const RESPONSES_ONLY =
  /^((client_)?metadata|service_tier|prompt(_cache_\w+)?|safety_identifier|max_tool_calls|context_management|background)$/;

/** Fields that neither protocol defines pass through, since they are meant for the server. */
export function responsesToChat(request: JsonObject, reasoningField = 'reasoning_content'): Converted {
  const { tools, tool_choice: choice, max_output_tokens, reasoning, text, top_logprobs, ...rest } = request;
  const { messages } = readResponsesRequest(request);
  const { kept, dropped } = dropFields(dropFields(rest, CONVERTED).kept, RESPONSES_ONLY);
  const offered = flatTools(tools);
  const portable = offered.filter(isPortable);
  const named = dig(choice, 'name') && { type: 'function', function: { name: dig(choice, 'name') } };
  const toolChoice = asString(choice) ?? (dig(choice, 'type') === 'mcp' ? undefined : named);
  const logprobs = wantsLogprobs(request) || Boolean(top_logprobs);
  const asChat = messages.map((message) => ({
    ...withoutOtherParts(message),
    toolCalls: message.toolCalls?.map(chatCall),
  }));

  const body = withoutUndefined({
    ...kept,
    messages: moveImagesOutOfResults(withLeadingSystemJoined(asChat)).map((each) =>
      writeChatMessage(each, reasoningField),
    ),
    ...(portable.length && {
      tools: portable.map(chatTool),
      tool_choice: toolChoice,
      parallel_tool_calls: dig(request, 'parallel_tool_calls'),
    }),
    max_tokens: max_output_tokens ?? kept.max_tokens,
    reasoning_effort: dig(reasoning, 'effort'),
    response_format: chatFormat(dig(text, 'format')),
    ...(logprobs && { logprobs, top_logprobs: top_logprobs ?? undefined }),
  });
  const opaque = messages.flatMap((message) => message.providerState ?? []).map((item) => dig(item, 'type'));
  const lost = [
    ...dropped
      .filter((what) => request[what])
      .map((what) => ({ what, essential: what === 'background' || what === 'prompt' })),
    ...references.unseenIn(request).map(({ path }) => ({ what: `the earlier turns in ${path}`, essential: true })),
    ...otherPartTypes(messages).map((type) => ({ what: `${type} parts`, essential: true })),
    ...[...new Set(opaque)].map((type) =>
      type === 'reasoning' ? { what: 'encrypted reasoning' } : { what: `${type} items`, essential: true },
    ),
    ...offered
      .filter((tool) => !isPortable(tool))
      .map(({ wire }) => ({ what: `the built-in tool ${dig(wire, 'type')}`, essential: true })),
    ...lossIf(choice && !toolChoice, `tool_choice ${JSON.stringify(dig(choice, 'type'))}`, true),
    ...lossIf(
      portable.some(({ wire }) => dig(wire, 'format', 'type') === 'grammar'),
      "a custom tool's grammar",
    ),
    ...lossIf(dig(reasoning, 'summary'), 'reasoning.summary'),
    ...lossIf(dig(text, 'verbosity'), 'text.verbosity'),
    ...lossIf(request.truncation === 'auto', 'truncation'),
  ];
  return { body, lost };
}

const CHAT_ONLY =
  /^(n|seed|stop|n_probs|prompt_logprobs|logit_bias|top_k|min_p|(presence|frequency|repetition|repeat)_penalty|stream_options|return_\w+)$/;

export function chatToResponses(request: JsonObject): Converted {
  const {
    messages: _messages,
    tools: wireTools,
    tool_choice: choice,
    max_tokens,
    max_completion_tokens,
    reasoning_effort: effort,
    response_format: format,
    logprobs,
    ...rest
  } = request;
  const { messages, tools } = readChatRequest(request);
  const { kept, dropped } = dropFields(rest, CHAT_ONLY);
  const system = messages[0]?.role === 'system' ? messages[0] : undefined;
  const name = dig(choice, 'function', 'name');
  const schema = dig(format, 'json_schema');

  const body = withoutUndefined({
    ...kept,
    instructions: system && messageText(system),
    input: messages.slice(system ? 1 : 0).flatMap(writeItems),
    tools: tools.length
      ? tools.map((tool, position) =>
          withoutUndefined({ type: 'function', ...tool, strict: dig(wireTools, position, 'function', 'strict') }),
        )
      : undefined,
    tool_choice: name ? { type: 'function', name } : choice,
    max_output_tokens: max_completion_tokens ?? max_tokens,
    reasoning: effort ? { effort } : undefined,
    text: format ? { format: { type: dig(format, 'type'), ...(isObject(schema) && schema) } } : undefined,
    include: logprobs ? [LOGPROBS] : undefined,
  });
  const lost = [...dropped, ...otherPartTypes(messages).map((kind) => `${kind} parts`)];
  return { body, lost: lost.map((what) => ({ what })) };
}
