import type { Dialect } from '../../../core/protocols/dialect';

export interface NumberField {
  name: string;
  about: string;
  whole?: boolean;
  chatOnly?: boolean;
}

const NUMBER_FIELDS: NumberField[] = [
  { name: 'temperature', about: 'Divides the logits. 0 is greedy.' },
  { name: 'top_p', about: 'Keeps the likeliest tokens up to this total probability.' },
  { name: 'top_k', about: 'Keeps this many of the likeliest tokens.', whole: true },
  { name: 'max_tokens', about: 'The most tokens to generate.', whole: true },
  { name: 'min_p', about: 'Drops tokens below this share of the likeliest.', chatOnly: true },
  { name: 'seed', about: 'Makes sampling repeatable on one server.', whole: true, chatOnly: true },
  { name: 'n', about: 'How many choices to sample.', whole: true, chatOnly: true },
  { name: 'presence_penalty', about: 'Subtracted from the logit of any token already used.', chatOnly: true },
  { name: 'frequency_penalty', about: 'Subtracted once for each earlier use of a token.', chatOnly: true },
];

export const numberFieldsOf = (dialect: Dialect) =>
  NUMBER_FIELDS.filter((field) => dialect === 'chat' || !field.chatOnly);

export const stopFieldOf = (dialect: Dialect) => (dialect === 'chat' ? 'stop' : 'stop_sequences');

/** Whether the form has a control for a field. All others are edited together, as extra fields. */
export function hasControl(dialect: Dialect, name: string): boolean {
  const shared = ['model', 'messages', 'stream', 'tools', 'tool_choice', 'chat_template_kwargs', stopFieldOf(dialect)];
  return (
    shared.includes(name) ||
    numberFieldsOf(dialect).some((field) => field.name === name) ||
    (dialect === 'messages' && (name === 'system' || name === 'thinking'))
  );
}

const typed = (type: string | string[], description?: string) => ({ type, description });
const object = (properties: object, required: string[] = []) => ({ type: 'object', properties, required });
const list = (items: object) => ({ type: 'array', items });
const oneOf = (...values: string[]) => ({ enum: values });
const text = typed('string');

function commonProperties(dialect: Dialect) {
  return {
    model: text,
    stream: typed('boolean'),
    chat_template_kwargs: {
      ...object({ enable_thinking: typed('boolean'), thinking: typed('boolean') }),
      description: 'Passed to the chat template.',
    },
    ...Object.fromEntries(
      numberFieldsOf(dialect).map(({ name, about, whole }) => [
        name,
        typed([whole ? 'integer' : 'number', 'null'], about),
      ]),
    ),
  };
}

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

const block = object(
  {
    type: { type: 'string', examples: ['text', 'image', 'thinking', 'tool_use', 'tool_result'] },
    text,
    thinking: text,
    signature: text,
    id: text,
    name: text,
    input: typed('object'),
    tool_use_id: text,
    is_error: typed('boolean'),
  },
  ['type'],
);
const blocks = { type: ['string', 'array'], items: block };

/** For completion and errors in the JSON editor. Unknown fields are allowed, because servers have many of their own. */
export const REQUEST_SCHEMAS: Record<Dialect, object> = {
  chat: object(
    {
      ...commonProperties('chat'),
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
    ['messages'],
  ),
  messages: object(
    {
      ...commonProperties('messages'),
      system: blocks,
      messages: list(object({ role: oneOf('user', 'assistant', 'system'), content: blocks }, ['role', 'content'])),
      tools: list(object({ name: text, description: text, input_schema: typed('object') }, ['name'])),
      tool_choice: object(
        { type: oneOf('auto', 'any', 'tool', 'none'), name: text, disable_parallel_tool_use: typed('boolean') },
        ['type'],
      ),
      thinking: object(
        { type: oneOf('enabled', 'disabled', 'adaptive', 'between_tools'), budget_tokens: typed('integer') },
        ['type'],
      ),
      stop_sequences: list(text),
    },
    ['messages', 'max_tokens'],
  ),
};
