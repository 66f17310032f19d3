import { expect, onTestFinished, test } from 'vitest';
import { launchLlama } from '../../testing/processes';
import { testServer } from '../../testing/servers';

test('llama-server runs only the samplers that are listed, whatever their values', { timeout: 120_000 }, async () => {
  const llama = await launchLlama(['--samplers', 'top_p;temperature', '--top-k', '1', '--top-p', '1', '--temp', '2']);
  onTestFinished(() => llama.stop());
  const server = await testServer();
  await server.send('PUT', '/api/upstreams/gpu', { url: llama.url });
  const messages = [{ role: 'user', content: 'Hi' }];
  async function observe(fields) {
    const request = { messages, max_tokens: 12, ...fields };
    const { effective } = await (await server.post('/api/upstreams/gpu/sampling', { dialect: 'chat', request })).json();
    const replies = new Set();
    for (const seed of [1, 2, 3, 4]) {
      const body = JSON.stringify({ ...request, seed, grammar: 'root ::= [a-z ]{60}' });
      const reply = await (await fetch(`${llama.url}/v1/chat/completions`, { method: 'POST', body })).json();
      replies.add(JSON.stringify(reply.choices[0].message));
    }
    return { ...effective.fields, isGreedy: replies.size === 1 };
  }
  const off = { value: 0, skipped: true };
  expect(await observe({})).toMatchObject({ top_k: off, min_p: off, temperature: { value: 2 }, isGreedy: false });
  expect(await observe({ top_k: 1 })).toMatchObject({ top_k: { ...off, asked: 1 }, isGreedy: false });
  expect(await observe({ samplers: 'kt' })).toMatchObject({ top_k: { value: 1 }, isGreedy: true });
  expect(await observe({ samplers: 'kt', mirostat: 2 })).toMatchObject({ top_k: off, isGreedy: false });
  expect(await observe({ samplers: ['top_p'], temperature: 0 })).toMatchObject({
    temperature: { value: 1, skipped: true, source: 'request' },
    isGreedy: false,
  });
});
