import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { CHAT, completion, proxied, user } from '../../testing/proxy';

const question = { dialect: 'chat', request: { messages: [user('Hi')] } };

test("the probe skips the proxy's defaults, and is recorded apart from the rollouts and the metrics", async () => {
  const { server, upstream, dataDir, metrics } = await proxied(
    { [CHAT]: () => completion({ content: 'Hi' }) },
    { samplingDefaults: { presence_penalty: 0.5 }, capture: 'tokens' },
  );
  const lines = (await (await server.post('/api/upstreams/gpu/measure', question)).text()).trim().split('\n');
  const { spent } = JSON.parse(lines.at(-1));
  const [file] = readdirSync(`${dataDir}/probes`);
  expect(readFileSync(`${dataDir}/probes/${file}`, 'utf8').trim().split('\n')).toHaveLength(spent.requests);
  expect(upstream.sent()).toHaveLength(spent.requests);
  expect(upstream.sent().filter(({ body }) => body.presence_penalty === 0.5 || body.return_token_ids)).toEqual([]);
  expect(existsSync(`${dataDir}/recordings`)).toBe(false);
  expect(await metrics()).not.toContain('upstream="gpu"');
});

test('cancelling a probe frees a server that hangs', async () => {
  const { server, upstream } = await proxied({ [CHAT]: () => undefined });
  const leaving = new AbortController();
  await server.post('/api/upstreams/gpu/measure', question, { signal: leaving.signal });
  await expect.poll(() => upstream.sent()).toHaveLength(1);
  leaving.abort();
  await upstream.sent()[0].closed;
});
