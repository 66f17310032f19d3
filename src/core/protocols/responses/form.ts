import { asArray, isObject, withoutUndefined } from '../../support/json';
import { list, object, oneOf, type RequestForm, text, typed } from '../form';
import { inputItems, writeImagePart, writeItems } from './items';

const examples = (...values: string[]) => ({ type: 'string', examples: values });

const part = object({ type: examples('input_text', 'input_image', 'output_text'), text, image_url: text }, ['type']);
const parts = { type: ['string', 'array', 'null'], items: part };
const item = object({
  type: examples('message', 'reasoning', 'function_call', 'function_call_output', 'item_reference'),
  role: oneOf('system', 'developer', 'user', 'assistant'),
  content: parts,
  id: text,
  call_id: text,
  name: text,
});

export const responsesForm: RequestForm = {
  messagesField: 'input',
  messagesIn: inputItems,
  roles: ['user', 'assistant', 'developer', 'system'],
  systemField: 'instructions',
  textType: 'input_text',
  imagePart: writeImagePart,
  tool: (tool) => withoutUndefined({ type: 'function', ...tool }),
  toolChoices: { auto: 'auto', none: 'none', required: 'required' },
  toolChoiceFor: (name) => ({ type: 'function', name }),
  sendBack(reply, response) {
    // Encrypted reasoning must go back exactly as it came. A bridged call's recorded response is Chat's.
    const items = response?.output ? asArray(response.output).filter(isObject) : writeItems(reply);
    const calls = items.filter(({ type, call_id }) => call_id && String(type).endsWith('_call'));
    return [...items, ...calls.map(({ type, call_id }) => ({ type: `${type}_output`, call_id, output: '' }))];
  },
  properties: {
    instructions: typed(['string', 'null']),
    input: { type: ['string', 'array'], items: item },
    previous_response_id: typed(['string', 'null'], 'Go on from a stored response, and send only what is new.'),
    store: typed('boolean', 'Whether later requests may refer to this response.'),
    tools: list(object({ type: examples('function', 'custom'), name: text, description: text }, ['type'])),
    tool_choice: { anyOf: [oneOf('auto', 'none', 'required'), object({ type: text, name: text }, ['type'])] },
    parallel_tool_calls: typed('boolean'),
    reasoning: object({ effort: examples('none', 'low', 'medium', 'high'), summary: examples('auto') }),
    text: object({ format: object({ type: oneOf('text', 'json_object', 'json_schema') }, ['type']) }),
    include: list(examples('message.output_text.logprobs', 'reasoning.encrypted_content')),
    top_logprobs: typed('integer', 'Alternatives to list for each token of the text.'),
  },
  required: ['input'],
};
