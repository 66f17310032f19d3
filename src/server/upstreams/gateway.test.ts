import { expect, test } from 'vitest';
import { pinValues } from '../../core/defaults/pin';
import { predict } from '../../core/defaults/prediction';
import { resolveSampling } from '../../core/defaults/resolve';
import { engineOf } from '../../core/engines';
import { asCaptured, capture } from '../../testing/captures';
import { ASK, CHAT, completion, proxied } from '../../testing/proxy';

const SMG = { '/v1/models': asCaptured('smg/models') };
const VLLM = { ...SMG, '/workers': asCaptured('smg/workers-vllm') };
const UNNAMED = { ...SMG, '/workers': asCaptured('smg/workers-llama') };
const LLAMA = { ...UNNAMED, '/get_server_info': asCaptured('smg/server-info-llama') };
const firstWorker = (name) => JSON.parse(capture(`smg/workers-${name}`).body).workers[0];
const listing = (...workers) => ({ ...LLAMA, '/workers': () => ({ workers }) });

const behind = (id, route, request = {}) =>
  resolveSampling({ engine: engineOf(id, 'smg'), route, request, launch: {} });

test.each([
  ['vLLM workers', VLLM, 'vllm', 'smg'],
  ['llama.cpp workers', LLAMA, 'llama.cpp', 'smg'],
  ['workers of no known kind', UNNAMED, 'smg', 'smg'],
  ['workers of two kinds', listing(firstWorker('vllm'), firstWorker('llama')), 'smg', 'smg'],
  ['gRPC workers', listing({ ...firstWorker('vllm'), connection_mode: 'grpc' }), 'smg', undefined],
])('recognises SMG with %s', async (_workers, routes, engine, gateway) => {
  const found = await (await proxied(routes)).server.json('/api/upstreams/gpu/probe');
  expect([found.engine, found.gateway]).toEqual([engine, gateway]);
});

test("token capture sends the workers' fields, and asks no route that the gateway hides", async () => {
  const reply = () =>
    completion({ content: 'Hi' }, { token_ids: [1, 2, 3] }, { prompt_token_ids: [4, 5, 6, 7, 8, 9, 10] });
  const { ask, upstream, trace } = await proxied({ ...VLLM, [CHAT]: reply }, { capture: 'tokens' });
  await (await ask(CHAT, { ...ASK, logprobs: false })).text();
  expect(upstream.sent()[0].body.return_token_ids).toBe(true);
  expect(upstream.sent('/tokenize')).toEqual([]);
  expect((await trace()).calls).toHaveLength(1);
});

test('no defaults are reported for workers that may differ', async () => {
  const { server } = await proxied(LLAMA);
  const answer = await server.post('/api/upstreams/gpu/sampling', {
    dialect: 'chat',
    request: { ...ASK, model: undefined },
  });
  expect((await answer.json()).effective).toMatchObject({
    engine: 'llama.cpp',
    gateway: 'smg',
    fields: { temperature: { evidence: 'unknown' } },
    notes: [expect.stringMatching(/2 workers.*which worker is picked/)],
  });
});

test("vLLM's rules follow the version that the gateway lists", async () => {
  const { server } = await proxied(VLLM);
  const question = { dialect: 'chat', request: ASK, modelFile: { presence_penalty: 0.5 } };
  const { effective } = await (await server.post('/api/upstreams/gpu/sampling', question)).json();
  expect(effective.fields.presence_penalty).toMatchObject({ value: 0.5, evidence: 'predicted' });
});

test.each([
  ['chat-top-k-zero', 'top_k'],
  ['chat-penalty-high', 'repetition_penalty'],
  ['messages-hot', 'temperature'],
  ['messages-top-k-negative', 'top_k'],
])('foresees the refusal of %s, which vLLM alone would take', (name, field) => {
  const { protocol: route, request, status } = capture(`smg/${name}`);
  expect([status, behind('vllm', route, request).rejected?.field]).toEqual([400, field]);
  expect(resolveSampling({ engine: engineOf('vllm'), route, request, launch: {} }).rejected).toBeUndefined();
});

test("Pin writes the worker's names and the gateway's top_k", () => {
  const source = predict({ server: 'vllm', model_generation_config: { repetition_penalty: 3 } }).effective;
  const { fields, warnings } = pinValues(source, behind('llama.cpp', 'chat'));
  expect(fields).toMatchObject({ top_k: -1, repeat_penalty: 3 });
  expect(warnings.join()).not.toContain('needs');
  expect(pinValues(source, behind('llama.cpp', 'messages')).fields.top_k).toBe(2 ** 30);
});

test('asks for no more alternatives than the gateway allows', () => {
  expect(engineOf('vllm', 'smg').tokenFields({}, 50).top_logprobs).toBe(20);
});
