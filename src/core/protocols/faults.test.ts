import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { chunk, faultsOf, namedSse, receive, sse } from '../../testing/captures';
import { projectPath } from '../../testing/fixtures';
import { FAULT_SEVERITIES } from '../trace/fault';
import { timingOf } from './timing';
import { turnsOf } from './turns';

const ROLE = chunk({ role: 'assistant' });
const HI = chunk({ content: 'Hi' });
const finish = (reason = 'stop') => chunk({}, { finish_reason: reason });
const call = (fragment) => chunk({ tool_calls: [fragment] });
const CALL = call({ index: 0, id: 'a', function: { name: 'f', arguments: '{}' } });
const entry = (token, tops = []) => ({
  token,
  logprob: -1,
  top_logprobs: tops.map((other) => ({ token: other, logprob: -2 })),
});
const scored = (...entries) => chunk({ content: 'Hi' }, { logprobs: { content: entries } });
const USAGE = chunk({}, {}, { choices: [], usage: { prompt_tokens: 5, completion_tokens: 1 } });
const whole = (...middle) => sse(ROLE, ...middle, finish(), '[DONE]');

const located = (reader) => reader.exchange.faults.map(({ rule, frame }) => `${rule}@${frame}`);

describe('Chat faults are named at their frame', () => {
  test.each([
    ['done-missing@2', sse(ROLE, HI, finish())],
    ['stream-unterminated@1', sse(ROLE, HI)],
    ['end-unconfirmed@2', sse(ROLE, HI, '[DONE]')],
    ['finish-reason-missing@3', sse(ROLE, HI, USAGE, '[DONE]')],
    ['end-unconfirmed@3', sse(ROLE, HI, USAGE, '[DONE]'), { max_tokens: 1 }],
    ['stream-unterminated@2', sse(ROLE, HI, '[DONE]'), { stream_options: { include_usage: true } }],
    ['stream-unterminated@1', sse(ROLE, '[DONE]')],
    ['data-after-end@4', whole(HI) + sse(HI)],
    ['id-changed@1', whole({ ...HI, id: 'other' })],
    ['finish-reason-changed@2', whole(finish('length'))],
    ['finish-reason-repeated@2', whole(finish())],
    ['error-frame-not-json@1', whole('{oops')],
    ['frame-malformed@1', whole(chunk({ content: 5 }))],
    ['error-in-200@1', sse(ROLE, { error: { message: 'boom' } }, '[DONE]')],
    ['error-field-nonstandard@1,error-in-200@1', `${sse(ROLE)}error: {"message":"boom"}\n\n`],
    ['special-token-leak@2', whole(HI, chunk({ content: '<|im_end|>' }))],
    ['reasoning-field-renamed@1', whole(chunk({ reasoning: 'Hm' }))],
    ['finish-reason-mismatch@2', whole(CALL)],
    ['tool-index-missing@1', sse(ROLE, call({ id: 'a', function: { name: 'f' } }), finish('tool_calls'), '[DONE]')],
    [
      'tool-name-blanked@2',
      sse(ROLE, CALL, call({ index: 0, function: { name: '' } }), finish('tool_calls'), '[DONE]'),
    ],
    ['stream-tool-delta@2', sse(ROLE, CALL, call({ index: 0, id: 'b' }), finish('tool_calls'), '[DONE]')],
    [
      'stream-tool-delta@2',
      sse(ROLE, CALL, call({ index: 0, function: { arguments: '{}' } }), finish('tool_calls'), '[DONE]'),
    ],
    ['token-text-garbled@1', whole(scored(entry('ĠHi')))],
    ['top-logprobs-repeated@1', whole(scored(entry('H', ['a', 'b']), entry('i', ['a', 'b'])))],
    ['stream-differs@1', whole(scored(entry('Yo'))), { logprobs: true }],
    ['alternatives-collapsed@1', whole(scored(entry('Hi', ['a']))), { top_logprobs: 2 }],
    ['logprobs-missing@3', whole(HI), { logprobs: true }],
    ['usage-missing@3', whole(HI), { stream_options: { include_usage: true } }],
    [
      'stream-answered-with-json@0',
      { choices: [{ message: { content: 'Hi' }, finish_reason: 'stop' }] },
      { stream: true },
    ],
  ])('%s', (expected, body, request = {}) => {
    expect(located(receive({ body, request })).join()).toBe(expected);
  });

  test.each([
    [
      'comments, no space after the colon, and no last blank line',
      `: ping\n\n${whole(HI).replaceAll('data: ', 'data:').trimEnd()}`,
    ],
    ['a marker in the middle of the text', whole(chunk({ content: 'Use <|im_end|> to end.' }))],
    ['an empty chunk after [DONE]', whole(HI) + sse({ choices: [], cost: '0' })],
    ['a required tool that ends with stop', whole(CALL), { tool_choice: 'required' }],
    ['both reasoning names', whole(chunk({ reasoning: 'Hm', reasoning_content: 'Hm' }))],
    ['a named tool that ends with stop', whole(CALL), { tool_choice: { function: { name: 'f' } } }],
    [
      'arguments cut by the length limit',
      sse(ROLE, call({ index: 0, id: 'a', function: { name: 'f', arguments: '{' } }), finish('length'), '[DONE]'),
    ],
  ])('%s is no fault', (_name, body, request = {}) => expect(faultsOf(receive({ body, request }))).toEqual([]));
});

test('interleaved choices and tool calls are kept apart', () => {
  const second = (delta) => chunk(delta, { index: 1 });
  const part = (index, text, name) => call({ index, id: name, function: { name, arguments: text } });
  const body = sse(
    second({ content: 'B' }),
    part(1, '[', 'g'),
    part(0, '{', 'f'),
    second({ content: 'b' }),
    part(1, ']'),
    part(0, '}'),
  );
  const [first, other] = receive({ body }).reducer.choices();
  expect([first.message.toolCalls.map((each) => each.name + each.arguments), other.message.content]).toEqual([
    ['f{}', 'g[]'],
    'Bb',
  ]);
});

test("SGLang's ids, sent once at the end, join the logprobs that came before", () => {
  const ids = { id: 'chatcmpl-1', choices: [], sglext: { input_ids: [1, 2], output_ids: [[7]] } };
  const [{ prompt, completion }] = turnsOf(receive({ body: sse(ROLE, scored(entry('Hi')), finish(), ids, '[DONE]') }));
  expect([[...prompt.ids], [...completion.ids], [...completion.logprobs]]).toEqual([[1, 2], [7], [-1]]);
});

test('a cancelled or broken stream keeps its text, and only the broken one is a fault', () => {
  const [cancelled, broken] = ['cancelled', 'broken'].map((end) => receive({ body: sse(ROLE, HI), end }));
  expect([cancelled.exchange.outcome, faultsOf(cancelled), broken.exchange.outcome]).toEqual(['cancelled', [], 'cut']);
  expect([cancelled, broken].map((reader) => turnsOf(reader)[0].reply.content)).toEqual(['Hi', 'Hi']);
});

test('an event over 32 MiB fails its exchange, with what arrived kept', () => {
  const reader = receive({ body: `${sse(ROLE, HI)}data: ${'x'.repeat(32 * 2 ** 20)}\n\n` });
  expect([reader.exchange.outcome, reader.exchange.error.message]).toEqual([
    'failed',
    expect.stringContaining('32 MiB'),
  ]);
  expect(turnsOf(reader)[0].reply.content).toBe('Hi');
});

describe('Messages', () => {
  const START = {
    type: 'message_start',
    message: {
      type: 'message',
      role: 'assistant',
      content: [],
      usage: { input_tokens: 1, cache_read_input_tokens: 4 },
    },
  };
  const OPEN = { type: 'content_block_start', index: 0, content_block: { type: 'thinking', thinking: '' } };
  const delta = (body) => ({ type: 'content_block_delta', index: 0, delta: body });
  const THINK = delta({ type: 'thinking_delta', thinking: 'Hm' });
  const CLOSE = { type: 'content_block_stop', index: 0 };
  const END = [
    {
      type: 'message_delta',
      delta: { stop_reason: 'end_turn', stop_sequence: null },
      usage: { output_tokens: 2, input_tokens: null },
    },
    { type: 'message_stop' },
  ];
  const read = (body) => receive({ protocol: 'messages', body });

  test.each([
    ['stream-block-order@2', namedSse(START, OPEN, delta({ type: 'text_delta', text: 'x' }), CLOSE, ...END)],
    ['stream-block-order@3', namedSse(START, OPEN, CLOSE, THINK, ...END)],
    ['stream-block-order@2', namedSse(START, OPEN, ...END)],
    ['stream-unterminated@4', namedSse(START, OPEN, THINK, CLOSE, END[0])],
    ['done-in-messages-stream@3', namedSse(START, ...END) + sse('[DONE]')],
    ['event-name-mismatch@0', sse(START) + namedSse(...END)],
    ['message-start-incomplete@0', namedSse({ type: 'message_start', message: {} }, ...END)],
    ['input-tokens-zero@0', namedSse({ ...START, message: { ...START.message, usage: { input_tokens: 0 } } }, ...END)],
    [
      'stop-sequence-key-missing@1',
      namedSse(START, { type: 'message_delta', delta: { stop_reason: 'end_turn' } }, END[1]),
    ],
    ['error-in-200@1', namedSse(START, { type: 'error', error: { type: 'overloaded_error', message: 'Busy' } })],
  ])('%s', (expected, body) => expect(located(read(body)).join()).toBe(expected));

  test('pings, unknown events and unknown deltas pass; signatures and cached tokens are kept', () => {
    const signature = delta({ type: 'signature_delta', signature: 'sig' });
    const reader = read(
      namedSse(
        { type: 'ping' },
        START,
        OPEN,
        THINK,
        { type: 'future' },
        delta({ type: 'future_delta' }),
        signature,
        CLOSE,
        ...END,
      ),
    );
    expect([faultsOf(reader), reader.reducer.usage]).toEqual([
      [],
      { promptTokens: 5, completionTokens: 2, cachedTokens: 4 },
    ]);
    expect(reader.exchange.assembled.content).toEqual([
      { type: 'thinking', thinking: 'Hm', signature: 'sig', unknown_deltas: [{ type: 'future_delta' }] },
    ]);
  });
});

test('speed leaves out the wait for the first token', () => {
  const frames = [
    [100, 0],
    [500, 1],
    [600, 1],
    [1500, 1],
  ].map(([at, output]) => ({ at, output }));
  expect(timingOf({ frames, streamed: true }, 5, 10)).toEqual({
    firstTokenSeconds: 0.5,
    tokensPerSecond: 4,
    waits: [100, 900],
  });
});

test('the manual lists exactly the faults there are', () => {
  const listed = [...readFileSync(projectPath('docs/stream-faults.md'), 'utf8').matchAll(/^\| `([\w-]+)`/gm)].map(
    ([, rule]) => rule,
  );
  expect(listed.sort()).toEqual(Object.keys(FAULT_SEVERITIES).toSorted());
});
