import { object, text, typed } from '../../../core/protocols/form';
import { carriesField, fieldName, type Protocol } from '../../../core/protocols/protocol';

export interface NumberField {
  name: string;
  about: string;
  whole?: boolean;
}

const NUMBER_FIELDS: NumberField[] = [
  { name: 'temperature', about: 'Divides the logits. 0 is greedy.' },
  { name: 'top_p', about: 'Keeps the likeliest tokens up to this total probability.' },
  { name: 'top_k', about: 'Keeps this many of the likeliest tokens.', whole: true },
  { name: 'max_tokens', about: 'The most tokens to generate.', whole: true },
  { name: 'min_p', about: 'Drops tokens below this share of the likeliest.' },
  { name: 'seed', about: 'Makes sampling repeatable on one server.', whole: true },
  { name: 'n', about: 'How many choices to sample.', whole: true },
  { name: 'presence_penalty', about: 'Subtracted from the logit of any token already used.' },
  { name: 'frequency_penalty', about: 'Subtracted once for each earlier use of a token.' },
];

export const numberFieldsOf = (protocol: Protocol) =>
  NUMBER_FIELDS.filter(({ name }) => carriesField(protocol, name)).map((field) => ({
    ...field,
    name: fieldName(protocol, field.name),
  }));

/** Whether the form has a control for a field. All others are edited together, as extra fields. */
export function hasControl(protocol: Protocol, name: string): boolean {
  const numbers = numberFieldsOf(protocol).map((field) => field.name);
  if (!protocol.form) return ['model', 'prompt', 'stream', 'stop', ...numbers].includes(name);
  const { messagesField, stopField, systemField, thinking } = protocol.form;
  const shared = ['model', messagesField, 'stream', 'tools', 'tool_choice', 'chat_template_kwargs'];
  return [...shared, ...numbers, stopField, systemField, thinking?.field].includes(name);
}

/** For completion and errors in the JSON editor. Unknown fields are allowed, because servers have many of their own. */
export function requestSchemaOf(protocol: Protocol): object {
  const numbers = numberFieldsOf(protocol).map(({ name, about, whole }) => [
    name,
    typed([whole ? 'integer' : 'number', 'null'], about),
  ]);
  const properties = {
    model: text,
    stream: typed('boolean'),
    chat_template_kwargs: {
      ...object({ enable_thinking: typed('boolean'), thinking: typed('boolean') }),
      description: 'Passed to the chat template.',
    },
    ...Object.fromEntries(numbers),
    ...(protocol.form?.properties ?? { prompt: typed(['string', 'array'], 'Text, or token ids.') }),
  };
  return object(properties, protocol.form?.required ?? ['prompt']);
}
