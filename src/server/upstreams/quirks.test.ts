import { describe, expect, test } from 'vitest';
import { baseUrlOf, upstreamUrlSchema, urlAt } from '../../core/engines/upstream';
import { sendJson } from '../../testing/fake-upstream';
import { exampleTrace } from '../../testing/fixtures';
import { jsonLinesIn } from '../../testing/processes';
import { ASK, CHAT, completion, MESSAGES, proxied, recordedText, user } from '../../testing/proxy';
import { testServer, testUpstream } from '../../testing/servers';

const TOKENS = { capture: 'tokens' };
const HI = { [CHAT]: () => completion({ content: 'Hi' }) };

async function effective({ server }, request, dialect = 'chat') {
  const question = { dialect, request: { messages: [user('Hi')], ...request } };
  return (await (await server.post('/api/upstreams/gpu/sampling', question)).json()).effective;
}

describe('base URLs', () => {
  test.each([
    ['http://v1', 'http://v1/v1/models'],
    ['http://h/v1/', 'http://h/v1/models'],
    ['http://h/v1beta/openai/', 'http://h/v1beta/openai/models'],
    ['http://h/api/paas/v4', 'http://h/api/paas/v4/models'],
    ['http://h/v2/endpoint/openai/v1', 'http://h/v2/endpoint/openai/v1/models'],
    ['http://h/v2/v1', 'http://h/v2/v1/models'],
    ['http://h/deployments/d/?api-version=2024-10-21', 'http://h/deployments/d/models?api-version=2024-10-21'],
    ['http://h/openai/v1?api-version=preview', 'http://h/openai/v1/models?api-version=preview'],
  ])('%s lists its models at %s', (typed, url) => {
    const base = baseUrlOf(upstreamUrlSchema.parse(typed));
    expect([urlAt(base, '/v1/models'), baseUrlOf(base)]).toEqual([url, base]);
  });

  test('no other query is taken, as it could hold a key', () => {
    expect(upstreamUrlSchema.safeParse('http://h/?api-version=1&key=k').success).toBe(false);
  });

  test("the proxy URL that we print works for a root like Gemini's", async () => {
    const upstream = await testUpstream({ '/v1beta/openai/chat/completions': HI[CHAT] });
    const { ask, trace } = await proxied(`${upstream.url}/v1beta/openai`);
    expect((await ask(CHAT, ASK)).status).toBe(200);
    expect((await trace()).calls[0].exchange.url).toBe(`${upstream.url}/v1beta/openai/chat/completions`);
  });
});

test("Anthropic's API is given its version header and key, so that its models are listed", async () => {
  const models = ({ headers }, response) =>
    headers['anthropic-version'] && headers['x-api-key'] === 'k'
      ? { data: [{ id: 'claude' }] }
      : sendJson(response, { error: { message: 'anthropic-version: header is required' } }, 400);
  const { server } = await proxied({ '/v1/models': models }, { apiKeyEnv: 'KEY' }, { env: { KEY: 'k' } });
  expect((await server.json('/api/upstreams/gpu/probe')).models).toEqual([{ id: 'claude' }]);
});

describe('extra headers', () => {
  const SECRET = 'team-s3cret';
  const settings = { headers: { 'X-Team': 'rl', 'X-Gate': { env: 'GATE' } } };
  const env = { GATE: SECRET };

  test('go with every request, and a secret is never shown or stored, even if an error quotes it', async () => {
    const quoting = ({ headers }, response) => sendJson(response, { error: `Bad ${headers['x-gate']}` }, 401);
    const { ask, upstream, server, dataDir } = await proxied({ [CHAT]: quoting }, settings, { env });
    const shown = [
      await (await ask(CHAT, ASK, { headers: { 'x-team': 'mine' } })).text(),
      JSON.stringify([await server.json('/api/upstreams/gpu/probe'), await server.json('/api/upstreams')]),
      recordedText(dataDir),
      ...server.warnings,
    ];
    expect(shown[0]).toContain('Bad ');
    expect(shown.join()).not.toContain(SECRET);
    expect(new Set(upstream.requests.map(({ headers }) => `${headers['x-team']} ${headers['x-gate']}`))).toEqual(
      new Set([`rl ${SECRET}`]),
    );
  });

  test('stay with the address that they were given for', async () => {
    const { ask, server } = await proxied(HI, settings, { env });
    const other = await testUpstream(HI);
    await server.send('PUT', '/api/upstreams/gpu', { url: other.url });
    await ask(CHAT, ASK);
    expect(other.sent()[0].headers).not.toHaveProperty('x-gate');
  });

  test.each([
    [{ 'X-Gate': { env: 'UNSET' } }, 'UNSET, which is not set'],
    [{ 'Content-Length': '1' }, 'sets that one itself'],
    [{ 'X Gate': 'a' }, 'not a header name'],
    [{ 'X-Gate': 'a\nb' }, 'on one line'],
  ])('%j stops the launch', async (headers, reason) => {
    await expect(testServer({ upstreams: { gpu: { url: 'http://127.0.0.1:1', headers } } })).rejects.toThrow(reason);
  });
});

describe('SGLang', () => {
  const sglang = (routes, settings) => proxied(routes, settings, { ownedBy: 'sglang', paths: [] });
  const logprobs = { content: [{ token: 'Hi', logprob: -1 }] };

  test('0.5.12 ignores the flags for ids, and a conversation is still sent again', async () => {
    const { server } = await sglang({ [CHAT]: () => completion({ content: 'Hi' }, { logprobs }) });
    const traces = [{ id: exampleTrace('tool_calls').id }];
    const job = {
      upstream: 'gpu',
      options: { mode: 'resend', send: 'messages' },
      concurrency: 1,
      run: 'scripted',
      traces,
    };
    const lines = jsonLinesIn(await (await server.post('/api/replay', job)).text());
    const verdicts = lines.flatMap(({ verdict }) => verdict ?? []);
    expect(verdicts.length).toBeGreaterThan(0);
    expect(verdicts.filter(({ error }) => error)).toEqual([]);
  });

  test('0.5.15 gives ids through its older flags, and the client sees none of that', async () => {
    const reply = ({ body }) =>
      completion(
        { content: 'Hi' },
        {
          logprobs,
          prompt_token_ids: body.return_prompt_token_ids && [1, 2],
          meta_info: body.return_meta_info && { output_token_logprobs: [[-1, 9, 'Hi']] },
        },
      );
    const { ask, trace } = await sglang({ [CHAT]: reply }, TOKENS);
    expect(await (await ask(CHAT, ASK)).text()).not.toMatch(/meta_info|token_ids/);
    expect((await trace()).nodes.flatMap(({ tokenIds }) => [...tokenIds])).toEqual([1, 2, 9]);
  });

  test.each([
    [false, 4096, 'the prompt takes 2'],
    [false, 32000, 'the context holds 4,096'],
    [true, 32000, undefined],
  ])('with allow_auto_truncate %s, a length of %i', async (allow_auto_truncate, max_tokens, reason) => {
    const info = { context_length: 4096, allow_auto_truncate };
    const proxy = await sglang({ '/server_info': () => info, '/tokenize': () => ({ tokens: [1, 2] }) });
    expect((await effective(proxy, { max_tokens })).rejected?.reason).toEqual(
      reason && expect.stringContaining(reason),
    );
  });

  test('the effort reaches the rendered prompt, min_p changes the order, and an idle seed is noted', async () => {
    const info = { version: '0.5.23', sampling_backend: 'flashinfer', enable_deterministic_inference: false };
    const proxy = await sglang({ '/server_info': () => info });
    expect(await effective(proxy, { reasoning_effort: 'low', min_p: 0.1, seed: 1 })).toMatchObject({
      order: ['temperature', 'top_k', 'top_p', 'min_p'],
      notes: [expect.stringContaining('ignores the seed')],
    });
    expect(proxy.upstream.sent('/tokenize')[0].body.reasoning_effort).toBe('low');
  });
});

describe('vLLM under token capture', () => {
  const vllm = (reply) => proxied({ [CHAT]: () => reply }, TOKENS, { ownedBy: 'vllm' });
  const prompt = { prompt_token_ids: [1, 2, 3] };

  test('hidden reasoning leaves a reply without tokens, and not a 502', async () => {
    const { ask, trace } = await vllm(completion({ content: 'Hi' }, { token_ids: null, logprobs: null }, prompt));
    expect((await ask(CHAT, { ...ASK, include_reasoning: false })).status).toBe(200);
    const { nodes } = await trace();
    expect([nodes.at(-1).message.content, nodes.flatMap(({ tokenIds }) => [...tokenIds])]).toEqual(['Hi', []]);
  });

  test('routed experts start where the request said', async () => {
    const header = "{'descr': '|u1', 'fortran_order': False, 'shape': (1, 1, 2), }\n";
    const npy = Buffer.from(`\x93NUMPY\x01\x00${String.fromCharCode(header.length)}\x00${header}\x05\x06`, 'latin1');
    const choice = {
      token_ids: [9],
      logprobs: { content: [{ token: 'Hi', logprob: -1 }] },
      routed_experts: npy.toString('base64'),
    };
    const { ask } = await vllm(completion({ content: 'Hi' }, choice, prompt));
    const statusFrom = async (start) => (await ask(CHAT, { ...ASK, routed_experts_prompt_start: start })).status;
    expect([await statusFrom(2), await statusFrom(1)]).toEqual([200, 502]);
  });
});

describe('Ollama', () => {
  const data = [
    { id: 'hf.co/me/model:Q4', owned_by: 'me' },
    { id: 'you/model:latest', owned_by: 'you' },
  ];
  const ollama = (settings) =>
    proxied({ ...HI, [MESSAGES]: () => ({}), '/v1/models': () => ({ data }), '/api/show': () => ({}) }, settings);

  test('is known without a library model, and reads each route in its own way', async () => {
    const proxy = await ollama();
    const { engine, fields } = await effective(proxy, { top_k: 5, max_completion_tokens: 9 });
    expect([engine, fields.top_k.value, fields.max_tokens.value, fields.repetition_penalty.value]).toEqual([
      'ollama',
      40,
      undefined,
      1,
    ]);
    expect((await effective(proxy, { top_k: 5, max_tokens: 9 }, 'messages')).fields).toMatchObject({
      top_k: { value: 5 },
      temperature: { value: 0.8 },
      top_p: { value: 0.9 },
    });
  });

  test('has thinking switched off in the way that it reads', async () => {
    const { ask, upstream } = await ollama({ messages: 'bridge' });
    await ask(MESSAGES, { ...ASK, thinking: { type: 'disabled' }, output_config: { effort: 'high' } });
    expect(upstream.sent()[0].body).toEqual({ ...ASK, reasoning_effort: 'none' });
  });
});

test("Mistral's list of thinking and text is read as a reply, and sending it back does not fork", async () => {
  const content = [
    { type: 'thinking', thinking: [{ type: 'text', text: 'Easy.' }] },
    { type: 'text', text: 'Two.' },
  ];
  const { ask, trace } = await proxied({ [CHAT]: () => completion({ content }) });
  await (await ask(CHAT, ASK)).text();
  await (
    await ask(CHAT, { ...ASK, messages: [...ASK.messages, { role: 'assistant', content }, user('Sure?')] })
  ).text();
  const { nodes } = await trace();
  expect(nodes[1].message).toMatchObject({ reasoning: 'Easy.', content: 'Two.' });
  expect(nodes.length).toBe(4);
});

describe('the Messages bridge', () => {
  test('carries tool search, with every tool offered from the start', async () => {
    const { ask, upstream, trace } = await proxied(HI, { messages: 'bridge' });
    const result = { type: 'tool_result', tool_use_id: 't', content: [{ type: 'tool_reference', tool_name: 'Late' }] };
    const tools = [
      { type: 'tool_search_tool_regex_20251119', name: 'search' },
      { name: 'Late', defer_loading: true, input_schema: { type: 'object' } },
    ];
    expect((await ask(MESSAGES, { ...ASK, tools, messages: [user([result])] })).status).toBe(200);
    expect(upstream.sent()[0].body).toMatchObject({
      messages: [{ role: 'tool', content: 'The tool Late is available.' }],
      tools: [{ function: { name: 'Late' } }],
    });
    expect((await trace()).calls[0].exchange.proxy.notes[0]).toContain('defer_loading');
  });

  test.each([{ thread: { type: 'continue' } }, { compaction: {} }])(
    'refuses %j, which changes what is asked',
    async (field) => {
      const { ask } = await proxied(HI, { messages: 'bridge' });
      expect((await ask(MESSAGES, { ...ASK, ...field })).status).toBe(400);
    },
  );
});
