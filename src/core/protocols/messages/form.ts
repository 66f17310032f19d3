import { dig } from '../../support/json';
import { list, object, oneOf, type RequestForm, text, typed } from '../form';
import { thinkingField } from './convert';
import { writeAssistantBlocks, writeImageBlock } from './message';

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

export const messagesForm: RequestForm = {
  messagesField: 'messages',
  roles: ['user', 'assistant'],
  systemField: 'system',
  stopField: 'stop_sequences',
  thinking: {
    field: 'thinking',
    read: (value) => (dig(value, 'type') ? dig(value, 'type') !== 'disabled' : undefined),
    write: thinkingField,
  },
  imagePart: writeImageBlock,
  tool: ({ parameters, ...tool }) => ({ ...tool, input_schema: parameters }),
  toolChoices: { auto: { type: 'auto' }, none: { type: 'none' }, any: { type: 'any' } },
  toolChoiceFor: (name) => ({ type: 'tool', name }),
  sendBack(reply, response) {
    // Signed blocks must go back exactly as they came.
    const content = response?.content ?? writeAssistantBlocks(reply);
    const results = reply.toolCalls?.map(({ id }) => ({ type: 'tool_result', tool_use_id: id, content: '' }));
    return [{ role: 'assistant', content }, ...(results?.length ? [{ role: 'user', content: results }] : [])];
  },
  properties: {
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
  required: ['messages', 'max_tokens'],
};
