import { expect, test } from 'vitest';
import { read } from '../../../../testing/fixtures';
import { rowOf } from '../../../../testing/joins';
import { checkTrace } from '../../check';

const parameters = {
  type: 'object',
  properties: { port: { type: 'string' }, days: { type: 'integer' }, depth: { type: 'float' } },
  required: ['port'],
  additionalProperties: false,
};
const TIDE = { name: 'tide_table', parameters };

function answered(message, finish_reason = 'stop') {
  const request = { messages: [{ role: 'user', content: 'Tide?' }], tools: [{ type: 'function', function: TIDE }] };
  const choices = [{ index: 0, message: { role: 'assistant', content: '', ...message }, finish_reason }];
  const { findings } = checkTrace(read({ request, response: { object: 'chat.completion', choices } }).traces[0]);
  return findings.map(({ rule, severity, message: text }) => `${severity} ${rule}: ${text}`);
}
const calling = (name, written, finish = 'tool_calls') =>
  answered({ tool_calls: [{ id: 'a', type: 'function', function: { name, arguments: written } }] }, finish);

test.each([
  '<tool_call>\n<function=tide_table>\n<parameter=port>\nCork\n</parameter>\n</function>\n</tool_call>',
  '<function=tide_table>\n<parameter=port>\nCork\n</parameter>\n</function>',
  '{"name": "tide_table", "parameters": {"port": "Cork"}}',
  '<|python_tag|>{"name": "tide_table", "parameters": {"port": "Cork"}}',
  '<|tool_call>call:tide_table{port:<|"|>Cork<|"|>}<tool_call|>',
  'call:tide_table{port:Cork}',
  '<|channel|>commentary to=functions.tide_table <|constrain|>json<|message|>{"port":"Cork"}',
  'assistantcommentary to=functions.tide_table json{"port":"Cork"}',
  '<tool_call>tide_table\n<arg_key>port</arg_key>\n<arg_value>Cork</arg_value>\n</tool_call>',
  '<｜tool▁call▁begin｜>function<｜tool▁sep｜>tide_table\n```json\n{"port": "Cork"}\n```<｜tool▁call▁end｜>',
  '<｜DSML｜tool_calls>\n<｜DSML｜invoke name="tide_table">\n</｜DSML｜invoke>\n</｜DSML｜tool_calls>',
  '<|tool_call_begin|>functions.tide_table:0<|tool_call_argument_begin|>{"port": "Cork"}<|tool_call_end|>',
  'functions.tide_table:0{"port": "Cork"}',
  '[TOOL_CALLS]tide_table[ARGS]{"port": "Cork"}',
  '[TOOL_CALLS][{"name": "tide_table", "arguments": {"port": "Cork"}}]',
  'tide_table{"port": "Cork"}',
  '<minimax:tool_call>\n<invoke name="tide_table">\n</invoke>\n</minimax:tool_call>',
  "<|tool_call_start|>[tide_table(port='Cork')]<|tool_call_end|>",
  "[tide_table(port='Cork')]",
  '<|START_ACTION|>[{"tool_call_id": "0", "tool_name": "tide_table", "parameters": {}}]<|END_ACTION|>',
])('a call left in the text is found, unless it is an example: %j', (content) => {
  expect(answered({ content })).toEqual([expect.stringMatching(/^warning tool-call-unparsed.*left in the text/)]);
  expect(answered({ content: `Like this:\n\`\`\`\n${content}\n\`\`\`` })).toEqual([]);
});

test.each(['I could use tide_table(port) for that.', '<tool_call>{"name": "tide_table", "arguments": {]}</tool_call>'])(
  'talk of a tool, and a call that no parser could read, pass: %j',
  (content) => expect(answered({ content })).toEqual([]),
);

test('a name must be offered, and a control token in it is an error', () => {
  expect(calling('tides', '{}')).toEqual([expect.stringMatching(/^warning tool-name-unknown.*not among.*tide_table/)]);
  expect(calling('tide_table[ARGS]', '{}')).toEqual([expect.stringMatching(/^error.*control token \[ARGS\]/)]);
});

test.each([
  ['{}', 'required property "port"'],
  ['{"port": "Cork", "days": "2"}', 'at days: Instance type "string"'],
  ['{"port": "Cork", "town": 1}', '"town"'],
  ['"{\\"port\\": \\"Cork\\"}"', 'Expected "object"'],
  ['{port: Cork}', 'stream-tool-delta'],
])('arguments %s break the schema', (written, text) => {
  expect(calling('tide_table', written)).toEqual([expect.stringContaining(text)]);
});

test('a loose type name and a cut call pass', () => {
  expect([
    ...calling('tide_table', '{"port": "Cork", "depth": 1.5}'),
    ...calling('tide_table', '{"po', 'length'),
  ]).toEqual([]);
});

test('the prompt and the tool list must agree', () => {
  const check = (system, tools = []) => {
    const prompt = `<|im_start|>system\n${system}<|im_end|>\n<|im_start|>user\nTide?<|im_end|>\n<|im_start|>assistant\n`;
    const { trace, vocabulary } = rowOf([prompt, 'At six.<|im_end|>']);
    return checkTrace({ ...trace, tools }, { vocabulary }).findings.map(({ message }) => message);
  };
  const listed = '<tools>\n{"name": "tide_table"}\n</tools>';
  expect([...check(listed, [TIDE]), ...check(listed), ...check('Be brief.')]).toEqual([]);
  expect(check('Be brief.', [TIDE])).toEqual([expect.stringContaining('never reached the prompt')]);
  expect(check('<tools>\n</tools>')).toEqual([expect.stringContaining('No tools were offered')]);
});

test('a call id that lost its punctuation is found from the history alone', () => {
  const check = (id) => {
    const tool_calls = [{ id, type: 'function', function: { name: 'tide_table', arguments: '{}' } }];
    const messages = [
      { role: 'user', content: 'Tide?' },
      { role: 'assistant', tool_calls },
      { role: 'tool', tool_call_id: id, content: 'Six' },
    ];
    const response = {
      object: 'chat.completion',
      choices: [{ index: 0, message: { role: 'assistant', content: 'At six.' } }],
    };
    return checkTrace(read({ request: { messages }, response }).traces[0]).findings.map(({ message }) => message);
  };
  expect(check('functions_tide_table_12')).toEqual([
    expect.stringContaining('"functions.tide_table:12" to "functions_'),
  ]);
  expect(['functions.tide_table:12', 'call_12', 'tide_table'].flatMap(check)).toEqual([]);
});
