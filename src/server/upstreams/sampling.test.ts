import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { projectPath } from '../../testing/fixtures';
import { tempFolder } from '../../testing/processes';
import { proxied, user } from '../../testing/proxy';
import { testServer, testUpstream } from '../../testing/servers';

async function effective(routes, ownedBy, { request, settings, ...question } = {}) {
  const { server } = await proxied(routes, settings, { ownedBy });
  const body = { dialect: 'chat', request: { messages: [user('Hi')], ...request }, ...question };
  return (await (await server.post('/api/upstreams/gpu/sampling', body)).json()).effective;
}

test("vLLM's render route is believed over the request, and its omissions are the built-ins", async () => {
  const routes = { '/v1/chat/completions/render': () => ({ sampling_params: { temperature: 0.2, max_tokens: 256 } }) };
  expect(
    (await effective(routes, 'vllm', { request: { max_tokens: 1000 }, modelFile: { temperature: 0.6 } })).fields,
  ).toMatchObject({
    temperature: { value: 0.2, source: 'server_override', evidence: 'reported' },
    max_tokens: { value: 256, asked: 1000, source: 'server_override' },
    top_p: { value: 1, source: 'builtin' },
  });
});

test("SGLang's mode decides whether the model file matters", async () => {
  const info = (sampling_defaults) => ({
    '/server_info': () => ({ sampling_defaults, preferred_sampling_params: '{"temperature": 0.3}' }),
  });
  expect((await effective(info('model'), 'sglang')).fields.temperature.evidence).toBe('unknown');
  expect((await effective(info('openai'), 'sglang')).fields.temperature).toMatchObject({
    value: 1,
    beaten: [{ value: 0.3, ignored: 'not read on Chat' }],
  });
});

test("SMG gives its gRPC workers' report, unless they disagree", async () => {
  const worker = (temperature) => ({
    connection_mode: 'grpc',
    runtime_type: 'vllm',
    labels: { default_sampling_params_json: JSON.stringify({ temperature }) },
  });
  const behind = (...workers) => effective({ '/workers': () => ({ workers }) }, 'self_hosted');
  expect((await behind(worker(0.6), worker(0.6))).fields.temperature).toMatchObject({
    value: 0.6,
    evidence: 'reported',
  });
  expect(await behind(worker(0.6), worker(1))).toMatchObject({
    fields: { temperature: { evidence: 'unknown' } },
    notes: [expect.stringContaining('workers differ')],
  });
});

test("Ollama's Modelfile counts for top_k but not for temperature", async () => {
  const routes = { '/api/show': () => ({ parameters: 'stop   "<|im_end|>"\ntemperature    0.6\ntop_k    20' }) };
  expect((await effective(routes, 'library')).fields).toMatchObject({
    temperature: { value: 1 },
    top_k: { value: 20, source: 'model_config' },
  });
});

test('what llama.cpp leaves out of its samplers is off, even if the request sets it', async () => {
  const params = { temperature: 0.6, top_k: 20, top_p: 0.9, repeat_penalty: 1.2, samplers: ['top_p', 'temperature'] };
  const routes = { '/props': () => ({ default_generation_settings: { params } }) };
  expect((await effective(routes, 'llamacpp', { request: { min_p: 0.3 } })).fields).toMatchObject({
    top_p: { value: 0.9 },
    top_k: { value: 0, skipped: true, evidence: 'reported' },
    min_p: { value: 0, skipped: true, asked: 0.3, source: 'server_flag' },
    repetition_penalty: { value: 1, skipped: true },
  });
});

test('a model that the server does not list is pointed out', async () => {
  expect((await effective({}, 'vllm', { request: { model: 'other' } })).notes).toEqual([
    'The server lists no model named "other".',
  ]);
});

test("the proxy's defaults and its bridge are layers too", async () => {
  const settings = {
    samplingDefaults: { temperature: 0.4, min_p: 0.1 },
    chatTemplateKwargs: { enable_thinking: false },
  };
  expect(
    await effective({}, 'vllm', { settings, dialect: 'messages', request: { temperature: 0, max_tokens: 9 } }),
  ).toMatchObject({
    route: 'chat',
    fields: { temperature: { value: 0, source: 'request' }, min_p: { value: 0.1, source: 'proxy_default' } },
    templateKwargs: { enable_thinking: { value: false, source: 'agent_config' } },
  });
});

test('a comparison of format 1 opens and saves again whole, and its id is never a path', async () => {
  const stored = readFileSync(projectPath('src/testing/fixtures/comparison-v1.json'), 'utf8');
  const server = await testServer({ dataDir: tempFolder({ 'comparisons/bad.json': '{' }) });
  expect(
    (await (await server.send('PUT', '/api/comparisons/one', stored)).json()).map(({ title }) => title).sort(),
  ).toEqual(['Two servers', 'bad (damaged)']);
  expect(await server.json('/api/comparisons/one')).toEqual(JSON.parse(stored));
  expect((await server.send('GET', '/api/comparisons/..%2Fupstreams')).status).toBe(400);
});

test('a model file comes from the hub, and a malformed one is named', async () => {
  const path = (name) => `/org/${name}/resolve/main/generation_config.json`;
  const hub = await testUpstream({
    [path('good')]: () => ({ temperature: 0.6, do_sample: true }),
    [path('bad')]: () => ({ top_p: 7 }),
  });
  const server = await testServer({ env: { HF_ENDPOINT: hub.url, HF_HUB_OFFLINE: '' } });
  expect(await server.json('/api/model-file?name=org/good')).toEqual({ temperature: 0.6, do_sample: true });
  expect((await server.json('/api/model-file?name=org/bad')).error.message).toBe(
    'generation_config.json of org/bad: top_p: expected at most 1, found 7.',
  );
});
