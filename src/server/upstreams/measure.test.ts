import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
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

test('only the 20 newest probes are kept, and any that was renamed', async () => {
  const { server, dataDir } = await proxied({ [CHAT]: () => completion({ content: 'Hi' }) });
  const old = Array.from({ length: 22 }, (_, day) => `2020-01-${10 + day}_12-00-00-abcd.jsonl`);
  mkdirSync(`${dataDir}/probes`, { recursive: true });
  for (const name of [...old, '2019-mine.jsonl']) writeFileSync(`${dataDir}/probes/${name}`, '');
  await (await server.post('/api/upstreams/gpu/measure', question)).text();
  expect(readdirSync(`${dataDir}/probes`).sort()).toEqual(['2019-mine.jsonl', ...old.slice(3), expect.any(String)]);
});

test('cancelling a probe frees a server that hangs', async () => {
  const { server, upstream } = await proxied({ [CHAT]: () => undefined });
  const leaving = new AbortController();
  await server.post('/api/upstreams/gpu/measure', question, { signal: leaving.signal });
  await expect.poll(() => upstream.sent()).toHaveLength(1);
  leaving.abort();
  await upstream.sent()[0].closed;
});
