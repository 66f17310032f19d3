import Anthropic from '@anthropic-ai/sdk';
import fc from 'fast-check';
import OpenAI from 'openai';
import { describe, expect, test } from 'vitest';
import { capture, commitResponse, faultsOf, modelCalls, receive } from '../../testing/captures';
import { fromUtf8 } from '../support/bytes';
import { turnsOf } from './turns';

const BASE = 'http://127.0.0.1:9';

function officialReply({ protocol, request, status, headers, body }) {
  const type = headers.find(([name]) => /content-type/i.test(name))[1];
  const fetch = async () => new Response(body, { status, headers: { 'content-type': type } });
  const options = { apiKey: 'none', maxRetries: 0, timeout: 20_000, fetch };
  if (protocol === 'messages') {
    const { messages } = new Anthropic({ ...options, baseURL: BASE });
    return request.stream ? messages.stream(request).finalMessage() : messages.create(request);
  }
  const { completions } = new OpenAI({ ...options, baseURL: `${BASE}/v1` }).chat;
  return request.stream ? completions.stream(request).finalChatCompletion() : completions.create(request);
}

const CLIENTS_THROW = {
  'llama/chat-stream-partial-first-token': 'role-missing',
  'llama/messages-stream-partial-first-token': 'stream-block-order',
};

const essentials = ({ index, finish_reason, message }) => ({
  index,
  finish_reason,
  content: message.content || '',
  calls: (message.tool_calls ?? []).map(({ id, function: call }) => [id, call.name, call.arguments]),
});

const calls = modelCalls();

describe.each(calls.filter(({ request }) => request))('$name', (call) => {
  test('assembles to what the official client gives', async () => {
    const reader = receive(call);
    const { outcome, assembled, error } = reader.exchange;
    const official = await officialReply(call).catch((thrown) => thrown);
    if (call.name in CLIENTS_THROW) {
      expect(official).toBeInstanceOf(Error);
      expect(reader.reducer.choices()[0].message.content).not.toBe('');
      expect(faultsOf(reader)).toContain(CLIENTS_THROW[call.name]);
    } else if (official instanceof Error) {
      expect(outcome).toBe('failed');
      expect(error.message).not.toBe('');
    } else if (call.protocol === 'messages') {
      expect(outcome).toBe('complete');
      expect(JSON.parse(JSON.stringify(official))).toMatchObject(assembled);
      expect(assembled.content).toEqual(JSON.parse(JSON.stringify(official.content)));
    } else {
      expect(outcome).toBe('complete');
      const ours = reader.reducer.choices().map(({ index, finishReason, message }) => ({
        index,
        finish_reason: finishReason,
        content: message.content,
        calls: (message.toolCalls ?? []).map((each) => [each.id, each.name, each.arguments]),
      }));
      expect(ours).toEqual(official.choices.map(essentials));
      expect(assembled.choices.map(essentials)).toEqual(ours);
      expect(assembled.usage).toEqual(official.usage);
    }
  });
});

test.each([
  ['llama/chat-stream-logprobs', 9, 10],
  ['llama/chat-stream-reasoning', 13, 17],
  ['llama/chat-stream-tool-n-probs', 12, 28],
  ['llama/chat-stream-multibyte', 10, 15],
  ['llama/chat-multibyte', 11, 15],
  ['llama/chat-stream-stop', 3, 7],
  ['llama/chat-stop', 5, 7],
  ['llama/chat-tool', 28, 28],
  ['vllm/chat-stream-reasoning', 15, 17],
  ['vllm/chat-stream-tool-logprobs', 11, 28],
  ['vllm/chat-stream-multibyte', 15, 15],
  ['vllm-0.32/chat-stream-reasoning', 17, 17],
  ['vllm-0.32/chat-stream-tool', 28, 28],
  ['vllm-0.32/chat-stream-stop', 7, 7],
  ['smg/chat-stream-vllm', 6, 6],
])('%s carries %i of %i tokens, and says so', (name, received, counted) => {
  const reader = receive(capture(name));
  const { ids, missing } = turnsOf(reader)[0].completion;
  expect([ids.length, missing?.count ?? 0]).toEqual([received, counted - received]);
  expect(faultsOf(reader).includes('stream-tokens-missing')).toBe(counted - received > 1);
});

test('gaps are placed where the parser swallowed tokens', () => {
  const offsets = (name) => turnsOf(receive(capture(name)))[0].completion.missing.gaps.map((gap) => gap.offset);
  expect(offsets('vllm/chat-stream-reasoning')).toEqual([0, 7]);
  expect(offsets('llama/chat-stream-reasoning')).toEqual([1, 7, 13]);
  expect(offsets('llama/chat-stream-logprobs')).toEqual([9]);
});

test("a split character keeps its last token's own bytes, and the gap has the rest", () => {
  const { pieces, missing } = turnsOf(receive(capture('llama/chat-stream-multibyte')))[0].completion;
  expect([...pieces[2]]).toEqual([169]);
  expect(missing.gaps[0].offset).toBe(2);
  expect(fromUtf8(Uint8Array.from([...missing.gaps[0].bytes, 169]))).toBe(' 🦩');
});

test('reasoning is joined from every delta', () => {
  expect(receive(capture('llama/chat-stream-reasoning')).reducer.choices()[0].message.reasoning).toBe(
    'Two plus three is five.\n',
  );
});

test.each([
  ['llama/messages-stream-thinking', 'stream-block-order'],
  ['llama/messages-stream-stop', 'stop-sequence-unreported'],
  ['llama/messages-thinking-disabled', 'thinking-ignored'],
  ['llama/chat-stream-tool-logprobs', 'logprobs-refused'],
  ['llama/chat-stream-multibyte', 'partial-character-token-dropped'],
  ['vllm/chat-stream-multibyte', 'token-bytes-lossy'],
  ['vllm/chat-stream-tool-cut', 'finish-reason-mismatch'],
  ['vllm/error-engine-died-stream', 'error-in-200'],
  ['vllm-0.32/messages-tool', 'stop-sequence-key-missing'],
])('%s shows %s', (name, rule) => {
  expect(faultsOf(receive(capture(name)))).toContain(rule);
});

test.each([
  'llama/chat-logprobs',
  'llama/messages-stream',
  'llama/chat-stream-n2',
  'vllm/chat-stream-logprobs',
  'vllm/chat-stream-n2',
  'vllm-0.32/chat-stream-multibyte',
  'vllm-0.32/messages-stream-tool',
  'vllm-0.32/messages-stream-stop',
])('%s has no fault', (name) => expect(faultsOf(receive(capture(name)))).toEqual([]));

test('each choice becomes a sibling reply', () => {
  const { trace, replies } = commitResponse(undefined, capture('vllm/chat-stream-n2'));
  expect(replies.map((node) => trace.nodes[node].parent)).toEqual([0, 0]);
});

describe('properties', () => {
  const anyCall = fc.constantFrom(...calls);
  const resultOf = (reader) => ({ ...reader.exchange, chunks: undefined, choices: reader.reducer.choices() });

  test('a response cut at any bytes, with any line ending, gives the same result', () => {
    const property = fc.property(
      anyCall,
      fc.constantFrom('\n', '\r\n', '\r'),
      fc.array(fc.nat(), { maxLength: 60, size: 'max' }),
      (call, ending, at) => {
        const body = Buffer.from(call.body.toString().replaceAll('\n', ending));
        const lineEnds = [...body.keys()].filter((i) => body[i - 1] < 0x20 || body[i] > 0x7f);
        const cuts = at
          .map((n) => (n % 2 && lineEnds.length ? lineEnds[n % lineEnds.length] : n % body.length))
          .sort((a, b) => a - b);
        const whole = receive({ ...call, body });
        expect(resultOf(receive({ ...call, body, cuts }))).toEqual(resultOf(whole));
        expect(whole.reducer.choices()).toEqual(receive(call).reducer.choices());
      },
    );
    fc.assert(property, { seed: 2, numRuns: 300 });
  });

  test('damaged bytes never crash the reader or the commit', () => {
    const edit = fc.record({
      at: fc.nat(),
      remove: fc.nat(40),
      insert: fc.string({ unit: fc.constantFrom(...'{}[]":,\n0-ex') }),
    });
    const property = fc.property(anyCall, fc.array(edit, { minLength: 1 }), (call, edits) => {
      let body = call.body.toString();
      for (const { at, remove, insert } of edits) {
        const start = at % (body.length + 1);
        body = body.slice(0, start) + insert + body.slice(start + remove);
      }
      expect(commitResponse(undefined, { ...call, body }).trace.calls.length).toBeGreaterThan(0);
    });
    fc.assert(property, { seed: 3, numRuns: 600 });
  });

  test('nor does any value in any field of a well-formed frame', () => {
    const property = fc.property(
      anyCall,
      fc.nat(),
      fc.nat(),
      fc.jsonValue({ maxDepth: 2 }),
      (call, line, field, value) => {
        const lines = call.body.toString().split('\n');
        const frames = [...lines.keys()].filter((i) => /^(data: )?\{.*\}$/.test(lines[i]));
        fc.pre(frames.length > 0);
        const chosen = frames[line % frames.length];
        const [, prefix = '', json] = /^(data: )?(.*)$/.exec(lines[chosen]);
        let remaining = (field % 40) + 1;
        lines[chosen] = prefix + JSON.stringify(JSON.parse(json), (_key, old) => (remaining-- === 0 ? value : old));
        expect(commitResponse(undefined, { ...call, body: lines.join('\n') }).trace.calls.length).toBeGreaterThan(0);
      },
    );
    fc.assert(property, { seed: 4, numRuns: 1500 });
  });
});
