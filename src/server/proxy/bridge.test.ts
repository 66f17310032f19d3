import { setTimeout as sleep } from 'node:timers/promises';
import Anthropic from '@anthropic-ai/sdk';
import { describe, expect, test } from 'vitest';
import { capture, chunk, faultsOf, modelCalls, receive, sse } from '../../testing/captures';
import { sendJson, startStream } from '../../testing/fake-upstream';
import {
  ASK,
  CHAT,
  completion,
  DONE,
  eventsIn,
  finishing,
  MESSAGES,
  proxied,
  reading,
  replying,
  USAGE,
} from '../../testing/proxy';

const BRIDGE = { messages: 'bridge' };
const STREAM = { ...ASK, stream: true };
const client = (baseURL) => new Anthropic({ baseURL, apiKey: 'client-key', maxRetries: 0, timeout: 20_000 }).messages;
const call = (index, text, name) => ({ tool_calls: [{ index, id: name, function: { name, arguments: text } }] });
const typesIn = (text) => eventsIn(text).map((event) => event.type);

/** The same Chat reply, bridged as a stream and as one body, through the official client. */
async function bothWays(deltas, finish = finishing(), request = {}) {
  const body = sse(chunk({ role: 'assistant' }), ...deltas.map((delta) => chunk(delta)), finish, USAGE, '[DONE]');
  const { assembled } = receive({ body }).exchange;
  const proxy = await proxied({ [CHAT]: ({ body: sent }) => (sent.stream ? body : assembled) }, BRIDGE);
  const [streamed, whole] = [
    await client(proxy.base)
      .stream({ ...ASK, ...request })
      .finalMessage(),
    await client(proxy.base).create({ ...ASK, ...request }),
  ];
  expect(JSON.parse(JSON.stringify(streamed))).toMatchObject({ ...whole, id: expect.stringMatching(/^msg_/) });
  return { ...whole, proxy };
}

describe('replies', () => {
  test('blocks come as thinking, text and tool use, even from interleaved calls and with thinking disabled', async () => {
    const deltas = [{ reasoning: 'Hm' }, call(0, '{"a":', 'f'), call(1, '{}', 'g'), { content: 'Sure' }, call(0, '1}')];
    const { content, stop_reason, usage } = await bothWays(deltas, finishing(), { thinking: { type: 'disabled' } });
    expect(content).toEqual([
      { type: 'thinking', thinking: 'Hm', signature: '' },
      { type: 'text', text: 'Sure' },
      { type: 'tool_use', id: 'f', name: 'f', input: { a: 1 } },
      { type: 'tool_use', id: 'g', name: 'g', input: {} },
    ]);
    expect([stop_reason, usage]).toEqual([
      'tool_use',
      { input_tokens: 5, cache_read_input_tokens: 2, cache_creation_input_tokens: 0, output_tokens: 3 },
    ]);
  });

  test.each([
    [['\n\n'], []],
    [['Hi<|im_', 'end|>', '\n'], ['Hi']],
    [['a <', ' b <|im_end|> c<'], ['a < b <|im_end|> c<']],
    [
      ['<thi', 'nk>Hm</th', 'ink>', 'Hi'],
      ['Hm', 'Hi'],
    ],
  ])('text %j gives %j', async (parts, expected) => {
    const { content } = await bothWays(parts.map((text) => ({ content: text })));
    expect(content.map((block) => block.text ?? block.thinking)).toEqual(expected);
  });

  test.each([
    ['end_turn', [{ content: 'Hi' }], finishing('stop', { stop_reason: 151645 })],
    ['max_tokens', [{ content: 'Hi' }], finishing('length')],
    ['stop_sequence', [{ content: 'Hi' }], finishing('length', { matched_stop: 'END' })],
    ['tool_use', [call(0, '{}', 'f')], finishing('stop', { stop_reason: 'END' })],
    ['tool_use', [call(0, '{}', 'f')], finishing('length')],
    ['max_tokens', [call(0, '{"a":', 'f')], finishing('length')],
  ])('stop_reason is %s (%#)', async (reason, deltas, finish) => {
    expect(await bothWays(deltas, finish, { stop_sequences: ['END'] })).toMatchObject({
      stop_reason: reason,
      stop_sequence: reason === 'stop_sequence' ? 'END' : null,
    });
  });

  test('a call that vLLM cut and closed by itself is max_tokens', async () => {
    const { request, body } = capture('vllm/chat-stream-tool-cut');
    const { base } = await proxied({ [CHAT]: () => body.toString() }, BRIDGE);
    expect(
      (
        await client(base)
          .stream({ ...ASK, max_tokens: request.max_tokens })
          .finalMessage()
      ).stop_reason,
    ).toBe('max_tokens');
  });

  test('arguments that are not JSON become {}, with a finding', async () => {
    const { content, proxy } = await bothWays([call(0, '{oops', 'f')], finishing('tool_calls'));
    expect(content[0].input).toEqual({});
    const { exchange } = (await proxy.trace()).calls[0];
    expect([exchange.proxy.notes, faultsOf({ exchange })]).toEqual([
      [expect.stringContaining('the client got {}: {oops')],
      ['stream-tool-delta'],
    ]);
  });

  test('every captured Chat stream becomes a Messages stream without a fault', async () => {
    let playing;
    const { ask } = await proxied({ [CHAT]: () => playing.body.toString() }, BRIDGE);
    for (playing of modelCalls().filter(
      (each) => each.protocol === 'chat' && !each.request?.n && each.path.endsWith('.sse'),
    )) {
      const source = receive(playing);
      if (source.exchange.outcome !== 'complete') continue;
      const bridged = receive({ protocol: 'messages', body: await (await ask(MESSAGES, STREAM)).text() });
      expect([playing.name, faultsOf(bridged)]).toEqual([
        playing.name,
        source.reducer.usage ? [] : ['input-tokens-zero'],
      ]);
    }
  });
});

describe('the end of the stream', () => {
  async function held() {
    let stream;
    const proxy = await proxied(
      {
        [CHAT]: (_request, response) => {
          stream = startStream(response);
          stream.write(replying({ content: 'Hi' }));
        },
      },
      BRIDGE,
    );
    const body = reading(await proxy.ask(MESSAGES, STREAM));
    await body.until('"Hi"');
    return { ...proxy, stream, body, ended: body.until() };
  }

  test('message_delta and message_stop wait for the upstream to end, and what follows [DONE] is dropped', async () => {
    const { stream, body, ended } = await held();
    for (const part of ['data: [DO', 'NE]\n', '\n', sse(chunk({ content: 'late' }))])
      await sleep(30, stream.write(part));
    expect(body.soFar()).not.toMatch(/message_delta|message_stop/);
    stream.end();
    expect(typesIn(await ended)).toEqual([
      'message_start',
      'content_block_start',
      'content_block_delta',
      'content_block_stop',
      'message_delta',
      'message_stop',
    ]);
    expect(body.soFar()).not.toContain('late');
  });

  test.each(['fails', 'stalls'])('if draining %s, that is logged and the message still closes', async (how) => {
    const { stream, ended, server, trace } = await held();
    stream.write(DONE, () => how === 'fails' && setTimeout(() => stream.destroy(), 50));
    expect(typesIn(await ended).slice(-2)).toEqual(['message_delta', 'message_stop']);
    expect([server.warnings, (await trace()).ok]).toEqual([[expect.stringContaining('did not close properly')], true]);
  });

  test.each([
    ['closes without [DONE]', (stream) => stream.end()],
    ['is cut', (stream) => stream.destroy()],
    ['sends an error', (stream) => stream.end(sse({ error: { message: 'boom' } }, '[DONE]'))],
  ])('an upstream that %s gives an error event, never message_stop', async (_how, end) => {
    const { stream, ended, metrics } = await held();
    end(stream);
    expect(typesIn(await ended)).toEqual(['message_start', 'content_block_start', 'content_block_delta', 'error']);
    await expect.poll(metrics).toContain('outcome="error"} 1');
  });

  test('[DONE] inside the text is not the end', async () => {
    const { content } = await bothWays([{ content: 'data: [DONE]\n\n' }, { content: 'more' }]);
    expect(content[0].text).toBe('data: [DONE]\n\nmore');
  });
});

describe('requests', () => {
  const answering = { [CHAT]: () => completion({ content: 'Hi' }) };

  test('are mapped, with the key moved and large integers kept', async () => {
    const { server, upstream, trace } = await proxied(answering, BRIDGE, { ownedBy: 'vllm' });
    const request = {
      ...ASK,
      system: [
        { type: 'text', text: 'x-anthropic-billing-header: 1' },
        { type: 'text', text: 'A' },
        { type: 'text', text: 'B' },
      ],
      stop_sequences: ['END'],
      thinking: { type: 'disabled' },
      metadata: { user_id: 'u' },
      tools: [{ name: 'f', input_schema: { type: 'object' } }],
      tool_choice: { type: 'tool', name: 'f' },
      messages: [
        {
          role: 'assistant',
          content: [
            { type: 'thinking', thinking: 'Hm', signature: '' },
            { type: 'tool_use', id: 'a', name: 'f', input: { id: 'BIG' } },
          ],
        },
        {
          role: 'user',
          content: [
            { type: 'text', text: 'Go on' },
            { type: 'tool_result', tool_use_id: 'a', content: 'ok' },
          ],
        },
      ],
    };
    await server.post(
      `/proxy/gpu/s/test${MESSAGES}?beta=true`,
      JSON.stringify(request).replace('"BIG"', '12345678901234567891'),
      { headers: { 'x-api-key': 'key' } },
    );
    const [{ body, headers }] = upstream.sent();
    expect([headers.authorization, headers['x-api-key']]).toEqual(['Bearer key', undefined]);
    expect(body).toEqual({
      model: 'fake',
      max_tokens: 50,
      stop: ['END'],
      chat_template_kwargs: { enable_thinking: false, thinking: false },
      tools: [{ type: 'function', function: { name: 'f', parameters: { type: 'object' } } }],
      tool_choice: { type: 'function', function: { name: 'f' } },
      messages: [
        { role: 'system', content: 'A\nB' },
        {
          role: 'assistant',
          content: null,
          reasoning: 'Hm',
          tool_calls: [
            { id: 'a', type: 'function', function: { name: 'f', arguments: '{"id":12345678901234567891}' } },
          ],
        },
        { role: 'tool', tool_call_id: 'a', content: 'ok' },
        { role: 'user', content: 'Go on' },
      ],
    });
    expect((await trace()).calls[0].exchange.proxy).toMatchObject({
      bridged: true,
      clientRequest: { stop_sequences: ['END'] },
      notes: [expect.stringContaining('metadata')],
    });
  });

  test.each([
    [{ ...ASK, messages: [{ role: 'user', content: [{ type: 'document' }] }] }, 'cannot carry document blocks'],
    [{ ...ASK, tools: [{ type: 'web_search_20250305', name: 'web_search' }] }, 'server-side tool web_search_20250305'],
    [{ ...ASK, messages: [{ role: 'user', content: 5 }] }, 'messages[0].content: expected a string or an array'],
    [{ ...ASK, max_tokens: undefined }, 'max_tokens'],
    ['{', 'not a JSON object'],
  ])('what cannot be mapped is a recorded 400 (%#)', async (body, message) => {
    const { ask, upstream, trace } = await proxied(answering, BRIDGE);
    const response = await ask(MESSAGES, body);
    expect([response.status, await response.json()]).toEqual([
      400,
      { type: 'error', error: { type: 'invalid_request_error', message: expect.stringContaining(message) } },
    ]);
    expect([upstream.sent(), (await trace()).calls[0].error.statusCode]).toEqual([[], 400]);
  });

  test("an upstream's error takes Anthropic's shape", async () => {
    const { base } = await proxied(
      { [CHAT]: (_request, response) => sendJson(response, { object: 'error', message: 'Slow down' }, 429) },
      BRIDGE,
    );
    await expect(client(base).create(ASK)).rejects.toMatchObject({
      status: 429,
      error: { type: 'error', error: { type: 'rate_limit_error', message: 'Slow down' } },
    });
  });

  test('auto bridges once the route proves missing, but passes on a 404 about the model', async () => {
    const { base, upstream, trace } = await proxied(answering);
    for (const _ of [1, 2]) expect((await client(base).create(ASK)).content[0].text).toBe('Hi');
    expect([upstream.sent(MESSAGES).length, (await trace()).calls.length]).toEqual([1, 2]);
    const native = await proxied({
      ...answering,
      [MESSAGES]: (_request, response) =>
        sendJson(response, { error: { message: 'The model `fake` does not exist.' } }, 404),
    });
    expect([(await native.ask(MESSAGES, ASK)).status, native.upstream.sent()]).toEqual([404, []]);
  });

  test("count_tokens uses the engine's tokenizer with the configured kwargs, or says that there is none", async () => {
    const { max_tokens: _limit, ...request } = ASK;
    const { base, upstream } = await proxied(
      { '/tokenize': () => ({ tokens: [1, 2, 3] }) },
      { chatTemplateKwargs: { enable_thinking: false } },
      { ownedBy: 'vllm' },
    );
    expect(await client(base).countTokens(request)).toEqual({ input_tokens: 3 });
    expect(upstream.sent('/tokenize')[0].body.chat_template_kwargs).toEqual({ enable_thinking: false });
    await expect(client((await proxied({}, BRIDGE)).base).countTokens(request)).rejects.toThrow(
      'has no route that counts',
    );
  });
});
