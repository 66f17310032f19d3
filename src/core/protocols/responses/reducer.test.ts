import { describe, expect, test } from 'vitest';
import { capture, faultsOf, namedSse, receive } from '../../../testing/captures';
import { turnsOf } from '../turns';
import { readResponseItems } from './items';

const event = (type, fields) => ({ type: `response.${type}`, ...fields });
const created = event('created', { response: { id: 'r', status: 'in_progress', output: [] } });
const usage = { input_tokens: 5, output_tokens: 2 };
const ended = (output, type = 'completed', more = {}) => event(type, { response: { id: 'r', output, usage, ...more } });
const message = (...content) => ({ type: 'message', role: 'assistant', content });
const said = (text, logprobs) => message({ type: 'output_text', text, logprobs });
const added = (output_index, item) => event('output_item.added', { output_index, item });
const delta = (kind, output_index, text, more) => event(`${kind}.delta`, { output_index, delta: text, ...more });
const hi = [created, added(0, message()), delta('output_text', 0, 'H'), delta('output_text', 0, 'i')];

const read = (events, request = { input: 'Q' }) =>
  receive({ protocol: 'responses', request, body: namedSse(...events) });
const whole = (output) => receive({ protocol: 'responses', body: { status: 'completed', output, usage } });
const turnOf = (reader) => turnsOf(reader)[0];

test("llama.cpp's stream is read without its indexes, wherever it is cut", () => {
  const call = capture('llama/responses-stream-tool');
  const reader = receive(call);
  expect(faultsOf(reader)).toEqual(['message-start-incomplete', 'output-index-missing']);
  expect(turnOf(reader)).toMatchObject({
    reply: { reasoning: 'Use the tool.\n', toolCalls: [{ name: 'get_weather', arguments: '{"city": "Paris"}' }] },
    call: { finishReason: 'tool_calls', usage: { completionTokens: 28 } },
  });
  const text = call.body.toString();
  const cut = receive({ ...call, body: text.slice(0, text.indexOf('\n\n', text.indexOf('"delta":"city"'))) });
  expect(cut.exchange.outcome).toBe('cut');
  expect(turnOf(cut).reply).toMatchObject({ reasoning: 'Use the tool.\n', toolCalls: [{ arguments: '{"city' }] });
});

test('a cut stream keeps what the deltas of every kind had built', () => {
  const reader = read([
    created,
    added(0, { type: 'reasoning', summary: [] }),
    delta('reasoning_summary_text', 0, 'One', { summary_index: 0 }),
    delta('reasoning_summary_text', 0, 'Two', { summary_index: 1 }),
    added(1, message()),
    delta('refusal', 1, 'No'),
    added(2, { type: 'custom_tool_call', call_id: 'a', name: 'sql', input: '' }),
    delta('custom_tool_call_input', 2, 'SELECT'),
    added(3, { type: 'shell_call', call_id: 'b', action: { commands: [] } }),
    delta('shell_call_command', 3, 'l', { command_index: 0 }),
    delta('shell_call_command', 3, 's', { command_index: 0 }),
  ]);
  expect(faultsOf(reader)).toEqual(['stream-unterminated']);
  expect(turnOf(reader).reply).toMatchObject({
    reasoning: 'One\n\nTwo',
    content: 'No',
    toolCalls: [{ arguments: 'SELECT', type: 'custom' }, { arguments: '{"commands":["ls"]}' }],
  });
});

test('logprobs are kept from the deltas, and reasoning without any is a gap before them', () => {
  const logprobs = [{ token: 'Hi', logprob: -0.5, top_logprobs: [] }];
  const streamed = read([created, added(0, message()), delta('output_text', 0, 'Hi', { logprobs })]);
  expect([...turnOf(streamed).completion.logprobs]).toEqual([-0.5]);
  const { completion } = turnOf(whole([{ type: 'reasoning', summary: [] }, said('Hi', logprobs)]));
  expect(completion.missing).toMatchObject({ count: 1, gaps: [{ offset: 0 }] });
});

describe('endings', () => {
  test.each([
    [ended([said('Hi')]), 'stop'],
    [ended([said('Hi')], 'incomplete', { incomplete_details: { reason: 'max_output_tokens' } }), 'length'],
    [ended([said('Hi')], 'incomplete', { incomplete_details: { reason: 'content_filter' } }), 'content_filter'],
  ])('$type gives a whole reply', (last, finishReason) => {
    const reader = read([...hi, last]);
    expect([reader.exchange.outcome, faultsOf(reader), turnOf(reader).call.finishReason]).toEqual([
      'complete',
      [],
      finishReason,
    ]);
  });

  test.each([
    ended([], 'failed', { error: { code: 'server_error', message: 'Boom' } }),
    { type: 'error', code: 'server_error', message: 'Boom', param: null },
  ])('$type fails the call and keeps its text', (last) => {
    const reader = read([...hi, last]);
    expect(reader.exchange).toMatchObject({ outcome: 'failed', error: { type: 'server_error', message: 'Boom' } });
    expect(turnOf(reader).reply.content).toBe('Hi');
  });
});

test.each([
  ['stream-block-order', [...hi.slice(1), ended([said('Hi')])]],
  ['stream-block-order', [created, ...hi.slice(2), ended([said('Hi')])]],
  ['deltas-differ', [...hi, ended([said('Ho')])]],
  ['deltas-differ', [...hi, ended([])]],
  ['deltas-differ', [...hi, event('output_item.done', { output_index: 0, item: said('Ho') }), ended([said('Ho')])]],
  ['sequence-number-skipped', [...hi, ended([said('Hi')])].map((each, i) => ({ ...each, sequence_number: 2 * i }))],
  ['id-changed', [...hi, ended([said('Hi')], 'completed', { id: 'other' })]],
  ['usage-missing', [...hi, ended([said('Hi')], 'completed', { usage: null })]],
  ['data-after-end', [...hi, ended([said('Hi')]), delta('output_text', 0, '!')]],
  ['frame-malformed', [...hi, delta('output_text', 0, 7), ended([said('Hi')])]],
  ['frame-malformed', [...hi, added(1, { type: 7 }), ended([said('Hi')])]],
])('%s (%#)', (fault, events) => {
  expect(faultsOf(read(events))).toEqual([fault]);
});

describe('items', () => {
  test.each([
    [{ type: 'apply_patch_call', call_id: 'c', operation: { path: 'a' } }, 'apply_patch', '{"path":"a"}'],
    [
      { type: 'shell_call', call_id: 'c', action: { commands: ['ls'], timeout_ms: null } },
      'shell',
      '{"commands":["ls"]}',
    ],
    [{ type: 'local_shell_call', call_id: 'c', action: { command: ['ls'] } }, 'local_shell', '{"command":["ls"]}'],
    [{ type: 'mcp_call', id: 'c', name: 'ask', server_label: 'wiki', arguments: '{}', output: 'A' }, 'ask', '{}'],
    [{ type: 'web_search_call', id: 'c', action: { query: 'q' } }, 'web_search', '{"query":"q"}'],
  ])('$type is a tool call', (item, name, written) => {
    expect(turnOf(whole([item])).reply.toolCalls).toMatchObject([{ id: 'c', name, arguments: written }]);
  });

  test("a shell's result is a tool message, unless the server ran it within the reply", () => {
    const call = { type: 'shell_call', call_id: 'c', action: {} };
    const result = { type: 'shell_call_output', call_id: 'c', output: [{ stdout: 'a' }] };
    expect(readResponseItems([call, result], 'input')[1]).toEqual({
      role: 'tool',
      toolCallId: 'c',
      content: '[{"stdout":"a"}]',
    });
    const hosted = [{ ...call, environment: { type: 'container_reference' } }, result, said('Done')];
    expect(readResponseItems(hosted, 'input')).toEqual([turnOf(whole(hosted)).reply]);
  });
});
