import OpenAI from 'openai';
import { expect, test } from 'vitest';
import { setIn } from '../../core/support/json';
import { capture, chunk, faultsOf, receive, sse } from '../../testing/captures';
import { sendJson } from '../../testing/fake-upstream';
import { graphScenarios } from '../../testing/fixtures';
import { ASK, CHAT, completion, DONE, finishing, MESSAGES, proxied } from '../../testing/proxy';

const TOKENS = { capture: 'tokens' };
const [{ request: trainerRequest, response }] = graphScenarios().find(({ name }) => name === 'masks_and_experts').turns;
const request = { model: trainerRequest.model, messages: trainerRequest.messages };
const { token_ids: ids } = response.choices[0];
const trainer = (body = response, settings = {}) =>
  proxied({ [CHAT]: () => body }, { ...TOKENS, ...settings }, { ownedBy: 'vllm' });
const chat = (base) => new OpenAI({ baseURL: `${base}/v1`, apiKey: 'none', maxRetries: 0 }).chat.completions;
const OURS = /token_ids|training_metadata|completion_logprobs|sampling_mask|routed_experts|"logprobs":\{/;

test.each([true, false])(
  'the arrays only we asked for stay in the trace and out of the reply (stream: %s)',
  async (stream) => {
    const { ask, upstream, trace } = await trainer();
    const text = await (
      await ask(CHAT, {
        ...request,
        stream,
        logprobs: false,
        stream_options: stream ? { include_usage: true } : undefined,
      })
    ).text();
    expect(upstream.sent()[0].body).toEqual({
      ...request,
      stream: false,
      logprobs: true,
      return_token_ids: true,
      return_training_metadata: true,
    });
    expect(text).not.toMatch(OURS);
    const reply = receive({ body: text, request: { stream } });
    expect([faultsOf(reply), reply.reducer.choices()[0].message.content, reply.reducer.usage.completionTokens]).toEqual(
      [[], 'One, two, three.', 7],
    );
    const { nodes } = await trace();
    expect([
      [...nodes[1].tokenIds.slice(-7)],
      nodes[1].samplingMask.counts.length,
      nodes[1].routing.layers,
      nodes[0].provenance.spans,
    ]).toEqual([ids, 7, 2, 'recorded']);
  },
);

test('a client that asks for ids and logprobs gets them in its stream, as text and not packed', async () => {
  const { base } = await trainer();
  const reply = await chat(base)
    .stream({ ...request, logprobs: true, return_token_ids: true })
    .finalChatCompletion();
  const [choice] = reply.choices;
  expect([choice.token_ids, reply.prompt_token_ids, reply.training_metadata, choice.sampling_mask]).toEqual([
    ids,
    response.prompt_token_ids,
    undefined,
    undefined,
  ]);
  expect(choice.logprobs.content.map(({ token }) => token).join('')).toBe('One, two, three.<|im_end|>');
  expect(choice.logprobs.content[0].logprob).toBeCloseTo(-0.53389, 5);
});

test('a client that asks for the metadata itself gets all of it', async () => {
  const { ask } = await trainer();
  expect(await (await ask(CHAT, trainerRequest)).json()).toEqual(response);
});

test.each([
  [6, ['training_metadata', 'message_spans'], []],
  [5, ['training_metadata', 'message_spans'], null],
  [4, ['choices', 0, 'completion_logprobs', 'shape'], [6]],
  [1, ['prompt_token_ids'], undefined],
])('metadata that breaks rule %i gives a 502 and commits nothing', async (rule, path, value) => {
  const { ask, trace } = await trainer(setIn(response, path, value));
  const reply = await ask(CHAT, { ...request, stream: true });
  expect([reply.status, (await reply.json()).error.message]).toEqual([502, expect.stringContaining(`Rule ${rule}`)]);
  expect(await trace()).toMatchObject({ nodes: [], calls: [{ exchange: { refusal: { rule } } }] });
});

test('stock vLLM ignores the metadata flag, so spans are derived; its tool call streams to the client', async () => {
  const { request: asked, body } = capture('vllm/chat-tool');
  const { base, trace } = await trainer(JSON.parse(body));
  const reply = await chat(base)
    .stream({ model: asked.model, messages: asked.messages, tools: asked.tools })
    .finalChatCompletion();
  expect(reply.choices[0]).toMatchObject({
    finish_reason: 'tool_calls',
    message: { tool_calls: [{ function: { name: 'get_weather', arguments: '{"city": "Paris"}' } }] },
  });
  const { nodes } = await trace();
  expect([nodes[0].tokenIds.length, nodes[0].provenance, nodes[1].mask.filter(Boolean).length]).toEqual([
    144,
    { promptIds: 'recorded', spans: 'derived' },
    28,
  ]);
});

test('a server that refuses the training fields is asked again without them, once', async () => {
  const strict = ({ body }, reply) =>
    body.return_token_ids
      ? sendJson(reply, { error: 'Unknown parameter return_token_ids' }, 400)
      : completion({ content: 'Hi' });
  const { ask, upstream } = await proxied({ [CHAT]: strict }, TOKENS);
  expect([(await ask(CHAT, ASK)).status, (await ask(CHAT, ASK)).status, upstream.sent().length]).toEqual([200, 200, 3]);
});

test('a bridged Messages client gets exact tokens too', async () => {
  const { ask, trace } = await trainer(response, { messages: 'bridge' });
  const reply = receive({
    protocol: 'messages',
    body: await (await ask(MESSAGES, { ...request, max_tokens: 9, stream: true })).text(),
  });
  expect([faultsOf(reply), reply.exchange.assembled.content]).toEqual([
    [],
    [{ type: 'text', text: 'One, two, three.' }],
  ]);
  expect([...(await trace()).nodes[1].tokenIds.slice(-7)]).toEqual(ids);
});

const capturing = (settings) => ({ headers: { 'x-tokenloupe-capture': JSON.stringify(settings) } });

test('a call that asks for capture gets its stream untouched, and its rendered prompt is recorded', async () => {
  const entry = { id: 9, token: 'Yo', logprob: -1, top_logprobs: [] };
  const stream = sse(chunk({ content: 'Yo' }, { logprobs: { content: [entry] } }), finishing()) + DONE;
  const { ask, upstream, trace } = await proxied(
    {
      [CHAT]: () => stream,
      '/apply-template': () => ({ prompt: 'Hi' }),
      '/tokenize': () => ({ tokens: [{ id: 7, piece: 'Hi' }] }),
    },
    { ...TOKENS, engine: 'llama.cpp' },
  );
  const reply = await ask(CHAT, { ...ASK, stream: true }, capturing({ mode: 'tokens', alternatives: 3 }));
  expect(await reply.text()).toBe(stream);
  expect(upstream.sent()[0].body).toMatchObject({ stream: true, logprobs: true, top_logprobs: 3 });
  expect((await trace()).nodes.map(({ tokenIds }) => [...tokenIds])).toEqual([[7], [9]]);
});

test("a call can turn the upstream's capture off, and a mode that does not exist is a 400", async () => {
  const { ask, upstream } = await trainer(completion({ content: 'Hi' }));
  await (await ask(CHAT, ASK, capturing({ mode: 'off' }))).text();
  const refused = await ask(CHAT, ASK, capturing({ mode: 'all' }));
  expect([refused.status, (await refused.json()).error.message]).toEqual([
    400,
    expect.stringContaining('capture.mode'),
  ]);
  expect(upstream.sent().map(({ body }) => body)).toEqual([ASK]);
});
