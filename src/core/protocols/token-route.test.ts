import { describe, expect, test } from 'vitest';
import { capture, faultsOf, namedSse, receive, sse } from '../../testing/captures';
import { column, outline, traceOf } from '../../testing/inspection';
import { responsesObject } from '../../testing/records';
import { PROTOCOLS, protocolOfPath, recogniseProtocol } from '.';
import { turnsOf } from './turns';

const turnOf = (call) => turnsOf(receive(call))[0];

test('each protocol is found by its own path', () => {
  expect(PROTOCOLS.map(({ path }) => protocolOfPath(`/proxy/gpu${path}`))).toEqual(PROTOCOLS);
});

test('a logged /v1/completions call opens with its ids and logprobs, under its own route', () => {
  const { request, body } = capture('vllm-0.32/continue');
  const response = JSON.parse(body);
  const trace = traceOf({ request, response });
  expect(trace.calls[0]).toMatchObject({ endpoint: '/v1/completions', exchange: { protocol: 'completions' } });
  expect(trace.nodes.map((node) => [...node.tokenIds])).toEqual([request.prompt, response.choices[0].token_ids]);
  expect(column(trace, 'logprobs').slice(-4)).toEqual(response.choices[0].logprobs.token_logprobs);
  expect(trace.problems).toEqual([]);
});

test.each(['vllm/completions-token-ids', 'llama/completions-token-ids'])('%s reads alike, streamed or not', (name) => {
  const [whole, streamed] = [name, `${name}-stream`].map(capture).map((call) => {
    expect(recogniseProtocol(undefined, String(call.body)).id).toBe('completions');
    expect(faultsOf(receive(call))).toEqual([]);
    return turnOf(call);
  });
  expect(whole.completion.logprobs[0]).toBeCloseTo(-0.3644, 3);
  expect(streamed.completion.ids).toEqual(whole.completion.ids);
  expect(streamed.reply).toEqual({ role: 'assistant', content: 'Hello! How can I help you today?' });
  expect([...streamed.prompt.ids]).toEqual(capture(name).request.prompt);
});

test('an echoed prompt is not taken for sampled tokens', () => {
  const { reply, completion } = turnOf(capture('vllm/completions-echo-no-ids'));
  expect(reply.content).toBe('');
  expect(completion).toBeUndefined();
});

test('each choice of a batch keeps its own prompt', () => {
  const choices = [0, 1, 2, 3].map((index) => ({ index, text: 'x', finish_reason: 'stop' }));
  const turns = turnsOf(receive({ protocol: 'completions', request: { prompt: [[1], [2]], n: 2 }, body: { choices } }));
  expect(turns.map(({ prompt }) => prompt.ids[0])).toEqual([1, 1, 2, 2]);
});

describe("llama.cpp's own route", () => {
  test('a whole reply has every id, and no logprob for those that end inside a character', () => {
    const call = capture('llama/native-completion');
    const { ids, logprobs, missing } = turnOf(call).completion;
    expect([...ids]).toEqual(JSON.parse(call.body).tokens);
    expect([...ids].filter((_, offset) => Number.isNaN(logprobs[offset]))).toEqual([11162, 99, 18137, 109]);
    expect(missing).toBeUndefined();
  });

  test('a stream is complete without [DONE], and shows where those tokens are missing', () => {
    const reader = receive(capture('llama/native-completion-stream'));
    expect(reader.exchange.outcome).toBe('complete');
    expect(faultsOf(reader)).toEqual(['partial-character-token-dropped', 'stream-tokens-missing']);
    expect(turnsOf(reader)[0].completion.missing).toMatchObject({ count: 4, gaps: [{ offset: 2 }, { offset: 7 }] });
  });
});

describe("SGLang's /generate, from its documented shapes", () => {
  const result = (text, ids, total) => ({
    text,
    output_ids: ids,
    meta_info: {
      completion_tokens: total,
      output_token_logprobs: ids.map((id) => [-id, id, null]),
      finish_reason: total === 2 ? { type: 'length' } : null,
    },
  });
  test.each([
    ['a body', result('ab', [5, 6], 2)],
    ["SMG's array", [result('ab', [5, 6], 2)]],
    ['cumulative frames', sse(result('a', [5], 1), result('ab', [5, 6], 2), '[DONE]')],
    ['incremental frames', sse(result('a', [5], 1), result('b', [6], 2), '[DONE]')],
    ["SMG's frames", sse(result('a', [5], 1), result('ab', [6], 2), '[DONE]')],
  ])('%s', (_, response) => {
    const trace = traceOf({ request: { input_ids: [1, 2], sampling_params: { top_k: 3 } }, response });
    expect(trace.nodes.map((node) => [...node.tokenIds])).toEqual([
      [1, 2],
      [5, 6],
    ]);
    expect(column(trace, 'logprobs').slice(-2)).toEqual([-5, -6]);
    expect(trace.nodes[1].message.content).toBe('ab');
    expect(trace.calls[0]).toMatchObject({ endpoint: '/generate', finishReason: 'length', sampling: { top_k: 3 } });
  });
});

test('a Responses stream gives the reply of its last event, and without that event is cut', () => {
  const request = { input: 'Q' };
  const done = responsesObject.output.map((item) => ({ type: 'response.output_item.done', item }));
  const whole = traceOf({
    request,
    response: namedSse(...done, { type: 'response.completed', response: responsesObject }),
  });
  expect(outline(whole)).toEqual(['user Q', 'assistant* Adding']);
  expect(whole.ok).toBe(true);
  expect(traceOf({ request, response: namedSse(...done) }).errors).toMatchObject([{ type: 'StreamCut' }]);
});
