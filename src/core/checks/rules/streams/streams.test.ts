import { describe, expect, test } from 'vitest';
import { capture, chunk, commitResponse, modelCalls, sse } from '../../../../testing/captures';
import { findingsIn, rulesOf } from '../../../../testing/checks';
import { exampleTrace } from '../../../../testing/fixtures';
import { encode } from '../../../../testing/token-server';
import { checkTrace } from '../../check';
import { STREAM_RULES } from '.';

const check = (response) =>
  findingsIn(commitResponse(undefined, response).trace).filter(({ severity }) => severity !== 'info');

function only(rule, response) {
  const findings = check(response);
  expect(rulesOf(findings)).toEqual([rule]);
  return findings[0];
}

const request = { messages: [{ role: 'user', content: 'Name some colours.' }], stream: true };
const stream = (...frames) => ({ request, body: sse(chunk({ role: 'assistant' }), ...frames) });
const finish = (finish_reason) => chunk({}, { finish_reason });

/** A stream with ids, from pairs of the text sent and the text sampled. */
function streamWithIds(pairs, extra = {}) {
  const prompt_token_ids = encode('<|im_start|>user\nName some colours.<|im_end|>\n<|im_start|>assistant\n');
  const frames = pairs.map(([content, sampled = content]) => chunk({ content }, { token_ids: encode(sampled) }));
  const completion_tokens = frames.flatMap(({ choices }) => choices[0].token_ids).length + 1;
  return {
    request: { ...request, return_token_ids: true, ...extra },
    body: sse(
      chunk({ role: 'assistant' }, {}, { prompt_token_ids }),
      ...frames,
      chunk({}, { finish_reason: 'stop', token_ids: encode('<|im_end|>') }),
      chunk({}, {}, { choices: [], usage: { prompt_tokens: prompt_token_ids.length, completion_tokens } }),
      '[DONE]',
    ),
  };
}

test('a trace without its responses is not checked', () => {
  const { notChecked } = checkTrace(exampleTrace('tool_calls'));
  expect(STREAM_RULES.filter(({ id }) => !notChecked[id])).toEqual([]);
});

test("no rule here loses an error that a capture's reducer named", () => {
  const faulty = modelCalls()
    .map((call) => ({ name: call.name, ...commitResponse(undefined, call) }))
    .filter(({ exchange }) => exchange.faults.some(({ severity }) => severity === 'error'));
  expect(faulty.length).toBeGreaterThan(10);
  const passed = faulty.filter(({ trace }) => !findingsIn(trace).some(({ severity }) => severity === 'error'));
  expect(passed.map(({ name }) => name)).toEqual([]);
});

describe('stream-block-order', () => {
  test("finds llama.cpp's overlapping blocks", () => {
    expect(only('stream-block-order', capture('llama/messages-stream-thinking'))).toMatchObject({
      severity: 'error',
      call: 0,
      message: expect.stringContaining('Block 1 starts before block 0 has stopped'),
    });
  });

  test('finds a missing message_start', () => {
    expect(only('stream-block-order', capture('llama/messages-stream-partial-first-token'))).toMatchObject({
      frame: 0,
      message: expect.stringContaining('Expected message_start'),
    });
  });

  test('passes a stream of one block', () => {
    expect(check(capture('llama/messages-stream'))).toEqual([]);
  });
});

describe('stream-unterminated', () => {
  const text = chunk({ content: 'Red, gr' });

  test('finds a stream that just ends', () => {
    expect(only('stream-unterminated', stream(text))).toMatchObject({ severity: 'error', node: 1, frame: 1 });
  });

  test('finds an error sent with status 200', () => {
    const finding = only('stream-unterminated', capture('vllm/error-engine-died-stream'));
    expect(finding).toMatchObject({ call: 0, frame: 0, message: expect.stringContaining('HTTP 200') });
  });

  test('warns of an end that nothing confirms, and passes a missing [DONE] and a cancel', () => {
    expect(only('stream-unterminated', stream(text, '[DONE]')).severity).toBe('warning');
    expect(check(stream(text, finish('stop')))).toEqual([]);
    expect(check({ ...stream(text), end: 'cancelled' })).toEqual([]);
  });
});

describe('stream-tokens-missing', () => {
  test("finds the ids that vLLM's parsers drop", () => {
    expect(only('stream-tokens-missing', capture('vllm/chat-stream-tool-logprobs'))).toMatchObject({
      severity: 'error',
      tokens: 11,
      offset: expect.any(Number),
      message: expect.stringContaining('28 completion tokens, but only 11'),
    });
  });

  test('passes one unsent stop token', () => {
    expect(check(capture('llama/chat-stream-logprobs'))).toEqual([]);
  });
});

describe('stream-tool-delta', () => {
  const call = (index, id, written) =>
    chunk({ tool_calls: [{ index, id, function: { name: 'paint', arguments: written } }] });

  test('gives one finding for two calls under one index', () => {
    const response = stream(call(0, 'a', '{}'), call(0, 'b', '{}'), finish('tool_calls'), '[DONE]');
    expect(only('stream-tool-delta', response)).toMatchObject({
      severity: 'error',
      frame: 2,
      message: expect.stringContaining('two ids: a, then b'),
    });
  });

  test('passes calls with their own indexes, and one that is openly cut', () => {
    expect(check(stream(call(0, 'a', '{}'), call(1, 'b', '{"col'), finish('length'), '[DONE]'))).toEqual([]);
  });

  test('leaves arguments that the cap cut to truncation-hidden', () => {
    const usage = chunk({}, {}, { choices: [], usage: { prompt_tokens: 9, completion_tokens: 12 } });
    const { body } = stream(call(0, 'a', '{"col'), finish('tool_calls'), usage, '[DONE]');
    expect(only('truncation-hidden', { body, request: { ...request, max_tokens: 12 } }).severity).toBe('error');
  });
});

describe('stream-differs', () => {
  test('finds a delta that lost its text', () => {
    const response = streamWithIds([['Red'], [','], ['', ' green'], [' and'], [' blue']]);
    expect(only('stream-differs', response)).toMatchObject({
      severity: 'error',
      frame: 3,
      tokens: 4,
      message: expect.stringContaining('"andblue" where its ids spell "greenandblue"'),
    });
  });

  test('passes text that lags behind its tokens and ends at a stop string', () => {
    expect(
      check(
        streamWithIds(
          [
            ['', 'Red'],
            ['Red', ' and'],
          ],
          { stop: [' and'] },
        ),
      ),
    ).toEqual([]);
  });
});

describe('token-bytes-lossy', () => {
  test("points at vLLM's first replaced token, though its id is exact", () => {
    const response = capture('vllm/chat-stream-multibyte');
    const { node, offset } = only('token-bytes-lossy', response);
    expect([...commitResponse(undefined, response).trace.nodes[node].pieces[offset]].slice(-3)).toEqual([
      239, 191, 189,
    ]);
  });

  test('passes a reply that really has U+FFFD', () => {
    const logprobs = { content: [{ token: '\ufffd', logprob: -0.5, bytes: [239, 191, 189] }] };
    const response = stream(chunk({ content: '\ufffd' }, { logprobs }), finish('length'), '[DONE]');
    expect(check(response)).toEqual([]);
  });
});

describe('wire-fault', () => {
  const choices = [0, 1].map((index) => ({
    index,
    message: { role: 'assistant', content: `Red ${index}` },
    finish_reason: 'stop',
  }));

  test('reports a fault once for all the choices of a call', () => {
    expect(only('wire-fault', { request, body: { choices } })).toMatchObject({
      severity: 'error',
      call: 0,
      frame: 0,
      message: expect.stringContaining('stream-answered-with-json'),
    });
  });

  test('passes the same body where no stream was asked for', () => {
    expect(check({ request: { ...request, stream: false }, body: { choices } })).toEqual([]);
  });
});
