import { describe, expect, test } from 'vitest';
import { column, imported, outline, traceOf } from '../../../testing/inspection';
import { anthropicMessage, chatCompletion, RECORDS, responsesObject } from '../../../testing/records';
import { describeTrace, summarise } from '../../trace/summary';

const { request } = RECORDS['request-response-pair'];
const ANSWERED = ['user Q', 'assistant* Hi -1'];

test.each([
  ['plain', (half) => half],
  ['as JSON text', JSON.stringify],
  ['under body', (half) => ({ body: JSON.stringify(half) })],
])('a pair is read %s', (_, wrap) => {
  const trace = traceOf({ request: wrap({ ...request, top_p: 1, api_key: 'k' }), response: wrap(chatCompletion) });
  expect(outline(trace)).toEqual(ANSWERED);
  expect(column(trace, 'logprobs')).toEqual([-0.5]);
  expect(describeTrace(trace)).toMatchObject({ id: 'chatcmpl-1', reward: null, truncated: true });
  expect(trace.calls[0].sampling).toEqual({ top_p: 1 });
});

test('a response may be the text of a stream', () => {
  const chunk = { choices: [{ index: 0, delta: { content: 'Hi' }, finish_reason: 'stop' }] };
  const response = `data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`;
  expect(outline(traceOf({ request, response }))).toEqual(['user Q', 'assistant* Hi']);
});

test('a failed call keeps its prompt and its error', () => {
  const trace = traceOf({ request, response: { status_code: 429, body: { error: { message: 'Slow down' } } } });
  expect(outline(trace)).toEqual(['user Q']);
  expect(trace).toMatchObject({ ok: false, errors: [{ message: 'Slow down', statusCode: 429 }] });
});

test.each([chatCompletion, anthropicMessage, responsesObject])('$id is read without its request', (response) => {
  expect(describeTrace(traceOf(response))).toMatchObject({ id: response.id, ok: true, turns: 1, nodes: 1 });
});

test('the items of a Responses reply are one message, and history held by the server is reported', () => {
  const input = [
    { role: 'user', content: [{ type: 'input_text', text: 'Q' }] },
    { type: 'function_call', call_id: 'c1', name: 'add', arguments: '{}' },
    { type: 'function_call_output', call_id: 'c1', output: '2' },
  ];
  const trace = traceOf({
    request: { instructions: 'S', input, previous_response_id: 'r' },
    response: responsesObject,
  });
  expect(outline(trace)).toEqual(['system S', 'user Q', 'assistant', 'tool 2', 'assistant* Adding']);
  expect(describeTrace(trace).reply).toMatchObject({ reasoning: 'Hm', finishReason: 'tool_calls' });
  expect(trace.problems).toMatchObject([{ path: 'previous_response_id' }]);
});

test('a conversation in Anthropic’s blocks is split into tool messages', () => {
  const results = { role: 'user', content: [{ type: 'tool_result', tool_use_id: 't1', content: '2' }] };
  const trace = traceOf({ messages: [...request.messages, anthropicMessage, results] });
  expect(outline(trace)).toEqual(['user Q', 'assistant*', 'tool 2']);
});

describe('batches', () => {
  const input = RECORDS['batch-input'];
  const output = RECORDS['batch-output'];

  test('an input is a prompt that its output replaces', () => {
    expect(imported(input, [input])).toMatchObject({ rank: 0, belongsTo: { trace: 'b1' }, traces: [{ id: 'b1' }] });
    expect(outline(traceOf(input))).toEqual(['user Q']);
    expect(imported(output)).toMatchObject({ rank: 1, traces: [{ id: 'b1', ok: true }] });
    expect(outline(traceOf(output, [input, { ...input, custom_id: 'b2', body: {} }]))).toEqual(ANSWERED);
  });

  test.each([
    [{ type: 'succeeded', message: anthropicMessage }, [], 3],
    [{ type: 'errored', error: { type: 'error', error: { type: 'overloaded', message: 'x' } } }, ['overloaded'], 2],
    [{ type: 'expired' }, ['expired'], 2],
  ])('an Anthropic result of type $type', (result, errors, nodes) => {
    const trace = traceOf({ custom_id: 'a', result }, [{ custom_id: 'a', params: { ...request, system: 'S' } }]);
    expect(trace.errors.map(({ type }) => type)).toEqual(errors);
    expect(trace.nodes).toHaveLength(nodes);
  });
});

test.each([
  ['a pair', { request, response: chatCompletion }],
  ['a response with its messages', { ...chatCompletion, messages: request.messages }],
  ['a request with its response', { ...request, response: chatCompletion }],
])('%s takes labels and a session', (_, row) => {
  const labels = { session: 7, reward: true, metrics: { tests: 3, note: 'text' }, task: 12, step: 4 };
  const trace = traceOf({ ...row, ...labels });
  expect(summarise(trace)).toMatchObject({ id: '7', reward: 1, task: '12', step: 4, group: '4/12', problems: 0 });
  expect(trace.metrics).toEqual({ tests: 3 });
  expect(trace.calls[0].sampling).toEqual({});
});

test('a label of the wrong type is reported, and the call is kept', () => {
  const trace = traceOf({ request, response: chatCompletion, reward: '1', step: -1, group: 'g' });
  expect(summarise(trace)).toMatchObject({ turns: 1, reward: null, step: null, group: 'g' });
  expect(trace.problems.map(({ path }) => path)).toEqual(['reward', 'step']);
});
