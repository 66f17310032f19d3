import { describe, expect, test } from 'vitest';
import { chunk, sse } from '../../testing/captures';
import { read } from '../../testing/fixtures';
import { checkTrace } from './check';

const user = { role: 'user', content: 'Is the ferry running?' };
const request = { model: 'm', messages: [user] };
const reply = (content) => ({
  object: 'chat.completion',
  choices: [{ index: 0, message: { role: 'assistant', content }, finish_reason: 'stop' }],
});

const findingsOf = (record) =>
  checkTrace(read(record).traces[0]).findings.map(({ severity, rule }) => `${severity} ${rule}`);

describe('a logged call', () => {
  test('may hold the reply that was assembled from its stream', () => {
    expect(findingsOf({ request: { ...request, stream: true }, response: reply('Yes.') })).toEqual([]);
  });

  test('may have a list of parts for content', () => {
    const thinking = { type: 'thinking', thinking: [{ type: 'text', text: 'The sea is calm.' }] };
    const record = { request, response: reply([thinking, { type: 'text', text: 'Yes.' }]) };
    expect(findingsOf(record)).toEqual([]);
    expect(read(record).traces[0].nodes.at(-1).message).toMatchObject({
      content: 'Yes.',
      reasoning: 'The sea is calm.',
    });
  });

  test('that repeats its finish reason, or has only usage in its place, gets a note', () => {
    const text = chunk({ role: 'assistant', content: 'Yes.' });
    const usage = { usage: { prompt_tokens: 9, completion_tokens: 2 } };
    const streaming = (...frames) =>
      findingsOf({ request: { ...request, stream: true }, response: sse(text, ...frames, '[DONE]') });
    const stop = { finish_reason: 'stop' };
    expect(streaming(chunk({}, stop), chunk({}, stop, usage))).toEqual(['info wire-fault']);
    expect(streaming(chunk({}, {}, usage))).toEqual(['info stream-unterminated']);
  });

  test.each([
    ['a page of HTML', '<html>Signed out</html>'],
    ['no choices', { object: 'chat.completion', choices: [] }],
    ['a choice with no message', { object: 'chat.completion', choices: [{ index: 0, finish_reason: 'stop' }] }],
    ['a number for content', reply(5)],
  ])('that was answered with %s is an error', (_name, response) => {
    expect(findingsOf({ request, response })).toEqual(['error reply-unreadable']);
  });

  test('that the server openly refused is no finding', () => {
    expect(findingsOf({ request, status: 429, response: { error: { message: 'Slow down' } } })).toEqual([]);
  });
});

test('thinking is owed at the start of a Messages turn, and not where the turn is resumed', () => {
  const answering = (...messages) =>
    findingsOf({
      request: { model: 'm', max_tokens: 2048, thinking: { type: 'enabled', budget_tokens: 1024 }, messages },
      response: {
        type: 'message',
        role: 'assistant',
        content: [{ type: 'text', text: 'Yes.' }],
        stop_reason: 'end_turn',
        stop_sequence: null,
        usage: { input_tokens: 9, output_tokens: 2 },
      },
    });
  const call = { role: 'assistant', content: [{ type: 'tool_use', id: 'a', name: 'ferries', input: {} }] };
  const result = { role: 'user', content: [{ type: 'tool_result', tool_use_id: 'a', content: 'On time' }] };
  expect(answering(user)).toEqual(['warning wire-fault']);
  expect(answering(user, call, result)).toEqual([]);
  expect(answering(user, { role: 'assistant', content: 'Let me look.' })).toEqual([]);
});

test("an ATIF link to a sub-agent's file is a note", () => {
  const results = [{ subagent_trajectory_ref: [{ session_id: 'child', trajectory_path: 'child.json' }] }];
  const steps = [
    { step_id: 1, source: 'user', message: 'Is the ferry running?' },
    { step_id: 2, source: 'agent', message: 'I will ask.', observation: { results } },
  ];
  const record = { schema_version: 'ATIF-v1.6', session_id: 's', agent: { name: 'a', version: '1' }, steps };
  expect(findingsOf(record)).toEqual(['info part-elsewhere']);
});
