import { expect, test } from 'vitest';
import { capture } from '../../testing/captures';
import { sendJson } from '../../testing/fake-upstream';
import { testUpstream } from '../../testing/servers';
import { detect } from './detect';

const captured = (name) => ({ '/v1/models': () => JSON.parse(capture(name).body) });
const probed = async (routes, ownedBy) =>
  detect({ name: 'gpu', url: (await testUpstream(routes, ownedBy)).url, addedBy: 'launch', learned: {} });

test.each([
  ['vllm', captured('vllm/models')],
  ['llama.cpp', captured('llama/models')],
  ['sglang', {}, 'sglang'],
  ['tensorrt-llm', {}, 'tensorrt_llm'],
  ['smg', {}, 'self_hosted'],
  ['smg', { '/workers': () => ({ workers: [] }) }, 'sglang'],
  ['areal', { '/v1/models': undefined, '/health': () => ({ status: 'ok', initialized: true }) }],
  ['ollama', {}, 'library'],
  ['generic', {}, 'system'],
])('recognises %s', async (engine, routes, ownedBy = undefined) => {
  expect(await probed(routes, ownedBy)).toMatchObject({ engine, problem: undefined });
});

test('says when a key is needed', async () => {
  expect((await probed({ '/v1/models': (_request, response) => sendJson(response, {}, 401) })).problem).toContain(
    'needs an API key',
  );
});
