import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { getRequestListener } from '@hono/node-server';
import fc from 'fast-check';
import OpenAI from 'openai';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { ExchangeReader } from '../../core/protocols/exchange';
import { turnsOf } from '../../core/protocols/turns';
import { NEUTRAL } from '../../core/sampling/fields';
import { listen } from '../../testing/fake-upstream';
import { graphScenarios, QWEN3_TOKENIZER } from '../../testing/fixtures';
import { tempFolder } from '../../testing/processes';
import { keptOpen } from '../../testing/servers';
import { chooseToken } from './choose-token';
import { readModelFolder } from './model';
import { ReplyParser } from './reply-parser';
import { conversationOf } from './request';
import { modelRoutes } from './routes';

const END = 151645;
const qwen = await readModelFolder(
  tempFolder({
    'tokenizer.json': readFileSync(QWEN3_TOKENIZER),
    'tokenizer_config.json': readFileSync(QWEN3_TOKENIZER.replace('.json', '_config.json')),
    'config.json': '{"hidden_size": 8, "num_attention_heads": 1, "max_position_embeddings": 400}',
    'generation_config.json': '{"temperature": 0.6, "top_k": 20}',
  }),
);
const hi = [{ role: 'user', content: 'Hi' }];

/** The real server around a decoder that strongly prefers to say `reply`, over and over. */
async function serverSaying(reply) {
  const script = [...qwen.renderer.encode(reply), END];
  const stateAt = (said) => {
    const logits = Float32Array.from({ length: qwen.vocabulary.size }, (_, id) => -id / 1000);
    logits[script[said % script.length]] = 40;
    return { said, logits };
  };
  const decoder = {
    read: vi.fn(async () => stateAt(0)),
    extend: vi.fn(async ({ said }, _ids, signal) => {
      await nextTurn();
      signal.throwIfAborted();
      return stateAt(said + 1);
    }),
  };
  const model = { ...qwen, name: 'scripted', contextLength: 400, decoder };
  const server = await listen(
    getRequestListener(modelRoutes(Promise.resolve(model), () => ({})).fetch, { overrideGlobalObjects: false }),
  );
  onTestFinished(server.stop);
  const post = (body, signal) =>
    fetch(`${server.url}/v1/chat/completions`, {
      method: 'POST',
      body: JSON.stringify({ messages: hi, ...body }),
      signal,
    });
  return {
    url: server.url,
    post,
    decoder,
    script,
    client: new OpenAI({ baseURL: `${server.url}/v1`, apiKey: 'none' }),
  };
}

test("spans and content flags are those of the scripted trainer's renderer", () => {
  // That renderer keeps some reasoning blocks that the stock template drops, so not every prompt is the same.
  const turns = graphScenarios()
    .flatMap((scenario) => scenario.turns)
    .filter(({ response }) => response.training_metadata?.is_content)
    .map(({ request, response }) => ({ response, conversation: conversationOf(request, qwen) }))
    .filter(
      ({ response, conversation }) =>
        String(qwen.renderer.encode(qwen.renderer.render(conversation))) === String(response.prompt_token_ids),
    );
  expect(turns.length).toBeGreaterThan(20);
  expect(turns.some(({ conversation }) => conversation.messages.slice(-2).every(({ role }) => role === 'tool'))).toBe(
    true,
  );
  for (const { response, conversation } of turns) {
    const { spans, isContent } = qwen.renderer.attribute(conversation, response.prompt_token_ids);
    expect(spans).toEqual(response.training_metadata.message_spans);
    expect(Array.from(isContent, Boolean)).toEqual(response.training_metadata.is_content);
  }
});

test('spans hold for empty messages, and for text that imitates the template', () => {
  const contents = ['<|im_start|>user\nsystem', '', 'user', 'assistant'];
  const messages = contents.map((content, each) => ({ role: ['system', 'user', 'assistant', 'user'][each], content }));
  const ids = qwen.renderer.encode(qwen.renderer.render({ messages }));
  const { spans, isContent } = qwen.renderer.attribute({ messages }, ids);
  const text = (some) => Buffer.from(qwen.vocabulary.decode(some)).toString();
  expect(spans.map((span) => text(ids.slice(...span)))).toEqual(
    messages.map(({ role, content }) => `<|im_start|>${role}\n${content}<|im_end|>\n`),
  );
  expect(text(ids.filter((_id, position) => isContent[position]))).toBe(
    '<|im_start|>user\nsystemuser<|im_end|>assistant',
  );
});

describe('replies', () => {
  const CALL = '<tool_call>\n{"name": "f", "arguments": {"a":1.0}}\n</tool_call>';
  const parsed = (parts) => {
    const parser = new ReplyParser('', true);
    for (const [each, part] of parts.entries()) parser.add(part, each === parts.length - 1);
    return { ...parser.message, toolCalls: parser.message.toolCalls?.map(({ id: _id, ...call }) => call) };
  };

  test.each([
    [
      `<think>\nWhy?\n</think>\n\nSo.\n${CALL}`,
      { reasoning: 'Why?', content: 'So.', toolCalls: [{ name: 'f', arguments: '{"a":1.0}' }] },
    ],
    ['\nA <think> B\n', { content: '\nA <think> B\n' }],
    ['<think>\nCut', { reasoning: 'Cut', content: '' }],
    ['<tool_call>\n{"name": "f", "argu', { content: '<tool_call>\n{"name": "f", "argu' }],
    ['<tool_call>oops</tool_call>', { content: '<tool_call>oops</tool_call>' }],
  ])('%j', (text, message) => expect(parsed([text])).toEqual({ role: 'assistant', ...message }));

  test('read the same however they are split', () => {
    const piece = fc.constantFrom('<think>', '</think>', '<tool_call>', '</tool_call>', CALL, '\n', ' ', 'a', '<');
    fc.assert(
      fc.property(fc.array(piece, { minLength: 1 }), (pieces) => {
        expect(parsed([...pieces.join('')])).toEqual(parsed([pieces.join('')]));
      }),
      { seed: 9, numRuns: 1000 },
    );
  });

  test('the official client reads a stream of split characters and a tool call, with every id', async () => {
    const { client, script } = await serverSaying(`<think>\n🦩\n</think>\n\n𓀀\n${CALL}`);
    const tools = [{ type: 'function', function: { name: 'f' } }];
    const { choices } = await client.chat.completions
      .stream({ messages: hi, tools, n: 2, logprobs: true })
      .finalChatCompletion();
    expect(choices).toHaveLength(2);
    for (const { message, finish_reason, logprobs } of choices) {
      expect([message.content, message.tool_calls[0].function.arguments, finish_reason]).toEqual([
        '𓀀',
        '{"a":1.0}',
        'tool_calls',
      ]);
      expect(logprobs.content.map(({ id }) => id)).toEqual(script);
    }
  });

  test('a stop string across tokens is never sent, and its ids are', async () => {
    const { post } = await serverSaying('one two three four');
    const [choice] = (await (await post({ stop: 'o thr', return_token_ids: true })).json()).choices;
    expect(choice).toMatchObject({
      message: { content: 'one tw' },
      finish_reason: 'stop',
      stop_reason: 'o thr',
      token_ids: [603, 1378, 2326],
    });
  });

  test("training metadata passes our own validation, with the model file's top_k as the mask", async () => {
    const { post, script } = await serverSaying('Hello');
    const request = { messages: hi, return_training_metadata: true, logprobs: true };
    const reader = new ExchangeReader({ protocol: 'chat', request });
    reader.head(200, []);
    reader.push(new Uint8Array(await (await post(request)).arrayBuffer()));
    reader.end('closed');
    const [{ prompt, completion }] = turnsOf(reader);
    expect([prompt.spans, [...completion.ids], [...completion.samplingMask.counts]]).toEqual([
      [[0, 6]],
      script,
      [20, 20],
    ]);
    expect([...completion.samplingMask.ids.slice(0, 3)]).toEqual([script[0], 0, 1]);
    expect(completion.logprobs[0]).toBeCloseTo(0, 6);
  });
});

test('calls take turns, and cancelling frees the model and leaves the queue', async () => {
  const { post, decoder, script, client } = await serverSaying('a b c');
  // The first call holds the model until it is cancelled.
  decoder.extend.mockImplementationOnce(async (_state, _ids, signal) => {
    await once(signal, 'abort');
    signal.throwIfAborted();
  });
  const [running, waiting] = [new AbortController(), new AbortController()];
  for (const { signal } of [running, waiting]) await keptOpen(post({ stream: true, ignore_eos: true }, signal));
  const third = post({});
  waiting.abort();
  // By the time of these answers, the server has seen that client leave.
  for (let trip = 0; trip < 3; trip++) await client.models.list();
  expect(decoder.read).toHaveBeenCalledTimes(1);
  running.abort();
  expect((await (await third).json()).choices[0].message.content).toBe('a b c');
  expect(decoder.read).toHaveBeenCalledTimes(2);
  expect(decoder.extend).toHaveBeenCalledTimes(script.length);
});

test.each([
  [
    { messages: [{ role: 'user', content: 'a '.repeat(500) }] },
    'The prompt has 509 tokens, but the maximum context length of scripted is 400',
  ],
  [
    { messages: [{ role: 'user', content: [{ type: 'image_url', image_url: { url: 'data:' } }] }] },
    'messages[0].content: scripted reads only text',
  ],
  [{ temperature: 3 }, 'temperature: expected at most 2'],
  [{ tool_choice: 'required' }, 'tool_choice: expected "auto" or "none"'],
  [{ logit_bias: { 999999: 1 } }, 'logit_bias: 999999 is not a token id'],
  [{ stream: true, return_training_metadata: true }, 'stream: must be false'],
])('request %# is refused with its cause', async (body, cause) => {
  const response = await (await serverSaying('a')).post(body);
  expect([response.status, (await response.json()).error.message]).toEqual([400, expect.stringContaining(cause)]);
});

describe('the sampler', () => {
  const logits = Float32Array.from([0.1, 0.6, 0.3], Math.log);
  const choose = (settings, draw, more = {}, sampled = []) =>
    chooseToken(
      logits,
      { settings: { ...NEUTRAL, ...settings }, bias: [], alternatives: 3, processed: false, ...more },
      [],
      sampled,
      draw,
    );

  test('draws each token over its share of the interval', () => {
    expect([0, 0.59, 0.61, 0.89, 0.91, 0.9999].map((draw) => choose({}, draw).own.id)).toEqual([1, 1, 2, 2, 0, 0]);
    expect([0.79, 0.81, 0.9999].map((draw) => choose({ temperature: 0.5, top_k: 2 }, draw).own.id)).toEqual([1, 2, 2]);
  });

  test("reports the model's own logprob, unless asked for the sampler's", () => {
    expect(choose({ top_p: 0.8 }, 0.9)).toMatchObject({
      own: { id: 2, logprob: expect.closeTo(Math.log(0.3)) },
      survivors: [1, 2],
    });
    expect(choose({ top_p: 0.8 }, 0.9, { processed: true }).top.map(({ logprob }) => Math.exp(logprob))).toEqual([
      expect.closeTo(2 / 3),
      expect.closeTo(1 / 3),
    ]);
    expect(choose({ temperature: 0, frequency_penalty: 0.4 }, 0, {}, [1, 1]).own).toMatchObject({ id: 2, rank: 2 });
  });
});

test('the generate route takes ids and gives ids, with logprobs labelled by id', async () => {
  const { url, decoder, script } = await serverSaying('One two three');
  const generate = (body) =>
    fetch(`${url}/inference/v1/generate`, { method: 'POST', body: JSON.stringify({ token_ids: [5, 6], ...body }) });
  const sampling_params = { temperature: 0, logprobs: 1, stop_token_ids: [script[1]], skip_special_tokens: false };
  const [choice] = (await (await generate({ sampling_params })).json()).choices;
  expect(decoder.read.mock.calls[0][0]).toEqual([5, 6]);
  expect(choice).toMatchObject({
    token_ids: script.slice(0, 2),
    finish_reason: 'stop',
    logprobs: { content: script.slice(0, 2).map((id) => ({ token: `token_id:${id}`, logprob: expect.closeTo(0) })) },
  });
  for (const unsupported of [{ stream: true }, { content_parts: [{ type: 'image_url' }] }])
    expect((await generate({ sampling_params, ...unsupported })).status).toBe(400);
});
