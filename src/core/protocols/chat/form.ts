import { withoutUndefined } from '../../support/json';
import { list, object, oneOf, type RequestForm, text, typed } from '../form';
import { writeChatMessage } from './message';

const chatPart = object({ type: text, text, image_url: object({ url: text }, ['url']) }, ['type']);
const chatFunction = object({ name: text, description: text, parameters: typed('object'), arguments: text }, ['name']);
const chatMessage = object(
  {
    role: oneOf('system', 'developer', 'user', 'assistant', 'tool'),
    content: { type: ['string', 'array', 'null'], items: chatPart },
    reasoning_content: typed(['string', 'null']),
    reasoning: typed(['string', 'null']),
    tool_calls: list(object({ id: text, type: oneOf('function'), function: chatFunction }, ['id', 'function'])),
    tool_call_id: text,
  },
  ['role'],
);

export const chatForm: RequestForm = {
  messagesField: 'messages',
  roles: ['system', 'user', 'assistant', 'tool'],
  stopField: 'stop',
  imagePart: (url) => ({ type: 'image_url', image_url: { url } }),
  tool: (tool) => ({ type: 'function', function: withoutUndefined({ ...tool }) }),
  toolChoices: { auto: 'auto', none: 'none', required: 'required' },
  toolChoiceFor: (name) => ({ type: 'function', function: { name } }),
  sendBack: (reply, _response, reasoningField) => [
    writeChatMessage(reply, reasoningField),
    ...(reply.toolCalls ?? []).map(({ id }) => ({ role: 'tool', tool_call_id: id, content: '' })),
  ],
  properties: {
    messages: list(chatMessage),
    tools: list(object({ type: oneOf('function'), function: chatFunction }, ['type', 'function'])),
    tool_choice: {
      anyOf: [oneOf('auto', 'none', 'required'), object({ type: oneOf('function'), function: chatFunction })],
    },
    parallel_tool_calls: typed('boolean'),
    stop: { type: ['string', 'array', 'null'], items: text },
    stream_options: object({ include_usage: typed('boolean'), continuous_usage_stats: typed('boolean') }),
    max_completion_tokens: typed('integer'),
    logprobs: typed('boolean'),
    top_logprobs: typed('integer', 'Alternatives to list for each token.'),
    logit_bias: typed(['object', 'array']),
    response_format: typed('object'),
    reasoning_effort: text,
    repetition_penalty: typed('number', 'vLLM, SGLang and TensorRT-LLM.'),
    repeat_penalty: typed('number', 'llama.cpp.'),
    continue_final_message: typed(
      'boolean',
      'Continue a trailing assistant message. On vLLM, also set add_generation_prompt to false.',
    ),
    add_generation_prompt: typed('boolean'),
    return_token_ids: typed('boolean', 'vLLM and SGLang: return prompt and completion ids.'),
    return_training_metadata: typed('boolean', 'prime-rl: return spans, content flags and sampling masks.'),
  },
  required: ['messages'],
};
