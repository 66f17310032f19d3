import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { freePort } from '../testing/fake-upstream';
import { exampleEpisode } from '../testing/fixtures';
import { jsonLines } from '../testing/generate';
import { tempFolder } from '../testing/processes';
import { rawGet, testServer, testUpstream } from '../testing/servers';

const CHAT = '/v1/chat/completions';

describe('callers', () => {
  test.each([
    [{ host: 'other.example' }, 403],
    [{ host: '127.0.0.1.other.example' }, 403],
    [{ origin: 'http://other.example' }, 403],
    [{ origin: 'http://127.0.0.1:1' }, 403],
    [{ origin: 'null' }, 403],
    [{ 'sec-fetch-site': 'cross-site' }, 403],
    [{ host: 'localhost:9999', origin: 'http://localhost:9999' }, 200],
    [{}, 200],
  ])('with headers %j get %i', async (headers, status) => {
    const server = await testServer();
    expect((await rawGet(server.url, '/api/runs', headers)).status).toBe(status);
  });

  test('a link from another site still opens the page', async () => {
    const server = await testServer();
    const page = await rawGet(server.url, '/trace/abc', { 'sec-fetch-site': 'cross-site' });
    expect(page.status).toBe(200);
    expect(page.headers['content-security-policy']).toContain("default-src 'self'");
  });

  test('--allow-host adds a name', async () => {
    const server = await testServer({ allowedHosts: ['head.example'] });
    expect((await rawGet(server.url, '/api/health', { host: 'head.example' })).status).toBe(200);
  });

  test('beyond loopback, everything needs the token, and the upstream never sees it', async () => {
    const upstream = await testUpstream();
    const server = await testServer({ host: '0.0.0.0', upstreams: { gpu: { url: upstream.url } } });
    const token = new URL(server.link).searchParams.get('token');
    expect(token.length).toBeGreaterThanOrEqual(32);
    for (const path of ['/', '/api/health', '/api/runs', '/proxy/gpu/v1/models', '/?token=wrong']) {
      expect((await rawGet(server.url, path)).status).toBe(401);
    }
    const entry = await rawGet(server.url, `/runs?token=${token}&sort=reward`);
    expect(entry.headers.location).toBe('/runs?sort=reward');
    expect(entry.headers['set-cookie'][0]).toContain('HttpOnly');
    const cookie = entry.headers['set-cookie'][0].split(';')[0];
    for (const headers of [
      { cookie },
      { authorization: `Bearer ${token}` },
      { 'x-api-key': token },
      { 'x-tokenloupe-token': token },
    ]) {
      expect((await rawGet(server.url, '/proxy/gpu/v1/models', headers)).status).toBe(200);
    }
    expect(JSON.stringify(upstream.requests)).not.toContain(token);
  });
});

describe('files', () => {
  test('nothing outside the page and the opened runs is served', async () => {
    const server = await testServer();
    for (const path of [
      '/../cli/main.js',
      '/assets/..%2f..%2fcli/main.js',
      '/%2e%2e/%2e%2e/package.json',
      '/api/runs/..%2f..%2fpackage.json/record',
    ]) {
      expect([400, 404]).toContain((await rawGet(server.url, path)).status);
    }
  });

  test("the page cannot name a path as a tokenizer, and a run's config is not exposed", async () => {
    const config = JSON.stringify({ model: 'org/model', client: { headers: { authorization: 'config-secret' } } });
    const tokenizer = JSON.stringify({ model: { vocab: { a: 0 } }, decoder: { type: 'ByteLevel' } });
    const folder = tempFolder({
      'traces.jsonl': jsonLines([exampleEpisode('tool_calls')]),
      'configs/eval.json': config,
      'tokenizer.json': tokenizer,
    });
    const server = await testServer({ paths: [folder] });
    await server.runs[0].done;
    expect((await server.json(`/api/tokenizer?name=${folder}`)).state).toBe('missing');
    const runs = await server.json('/api/runs');
    expect(runs[0].settings).toEqual({ model: 'org/model' });
    expect(JSON.stringify(runs)).not.toContain('config-secret');
  });
});

describe('the proxy', () => {
  test('reaches only upstreams that were added, and stays below their base path', async () => {
    const upstream = await testUpstream();
    const server = await testServer({ upstreams: { gpu: { url: `${upstream.url}/base/v1/` } } });
    const unknown = await server.post(`/proxy/other${CHAT}`, {});
    expect([unknown.status, (await unknown.json()).error.message]).toEqual([
      404,
      expect.stringContaining('Known upstreams: gpu'),
    ]);
    for (const path of [
      '/proxy/gpu/../../outside',
      '/proxy/gpu/%2e%2e/outside',
      '/proxy/gpu//outside',
      '/proxy/gpu/v1/models?a=1',
    ])
      await rawGet(server.url, path);
    expect(upstream.requests.map(({ url }) => url)).toEqual(['/base//outside', '/base/v1/models?a=1']);
  });

  test('follows no redirect, and does not let the client follow it', async () => {
    const elsewhere = await testUpstream();
    const upstream = await testUpstream({
      [CHAT]: (_request, response) => void response.writeHead(307, { location: elsewhere.url }).end(),
    });
    const server = await testServer({ upstreams: { gpu: { url: upstream.url } } });
    const response = await server.post(`/proxy/gpu${CHAT}`, {});
    expect([response.status, (await response.json()).error.message]).toEqual([
      502,
      expect.stringContaining('Redirects are not followed'),
    ]);
    expect(elsewhere.requests).toEqual([]);
  });

  test("refuses a body over 64 MiB in the caller's protocol", async () => {
    const upstream = await testUpstream();
    const server = await testServer({ upstreams: { gpu: { url: upstream.url } } });
    const body = 'x'.repeat(64 * 2 ** 20 + 1);
    const messages = await server.post('/proxy/gpu/v1/messages', body);
    expect([messages.status, await messages.json()]).toMatchObject([
      413,
      { type: 'error', error: { type: 'request_too_large' } },
    ]);
    const chunked = await fetch(`${server.url}/proxy/gpu${CHAT}`, {
      method: 'POST',
      body: new Blob([body]).stream(),
      duplex: 'half',
    });
    expect([chunked.status, (await chunked.json()).error.message]).toEqual([413, expect.stringContaining('64 MiB')]);
    expect(upstream.requests).toEqual([]);
  });

  test('names a dead upstream', async () => {
    const url = `http://127.0.0.1:${await freePort()}`;
    const server = await testServer({ upstreams: { gpu: { url } } });
    const response = await server.post(`/proxy/gpu${CHAT}`, {});
    expect(response.status).toBe(502);
    expect((await response.json()).error.message).toContain(
      `Upstream "gpu" at ${url} could not be reached: the connection was refused`,
    );
  });

  test("an upstream's page cannot run as ours or set our cookies", async () => {
    const upstream = await testUpstream({
      '/page': (_request, response) =>
        void response.writeHead(200, { 'content-type': 'text/html', 'set-cookie': 'a=b' }).end('<p>'),
    });
    const server = await testServer({ upstreams: { gpu: { url: upstream.url } } });
    const { headers } = await rawGet(server.url, '/proxy/gpu/page');
    expect(headers['content-security-policy']).toContain('sandbox');
    expect(headers['set-cookie']).toBeUndefined();
  });
});

describe('keys', () => {
  test('a key from the environment goes to its upstream only, and cannot be named or moved over HTTP', async () => {
    const [upstream, other] = [await testUpstream(), await testUpstream()];
    const server = await testServer({
      upstreams: { gpu: { url: upstream.url, apiKeyEnv: 'GPU_KEY' } },
      env: { GPU_KEY: 'env-secret' },
    });
    await server.json('/proxy/gpu/v1/models');
    expect(upstream.requests[0].headers.authorization).toBe('Bearer env-secret');
    expect(JSON.stringify(await server.json('/api/upstreams'))).not.toContain('env-secret');
    expect((await server.send('PUT', '/api/upstreams/new', { url: other.url, apiKeyEnv: 'GPU_KEY' })).status).toBe(400);
    await server.send('PUT', '/api/upstreams/gpu', { url: other.url });
    await server.json('/proxy/gpu/v1/models');
    expect(other.requests[0].headers.authorization).toBeUndefined();
  });

  test('an upstream added in the page comes back after a restart, without its typed key', async () => {
    const [upstream, dataDir] = [await testUpstream(), tempFolder()];
    const first = await testServer({ dataDir });
    await first.send('PUT', '/api/upstreams/gpu', {
      url: `${upstream.url}/v1`,
      apiKey: 'typed-secret',
      engine: 'vllm',
    });
    await first.post(`/proxy/gpu${CHAT}`, { messages: [] });
    expect(upstream.sent()[0].headers.authorization).toBe('Bearer typed-secret');
    await first.close();
    const files = readdirSync(dataDir, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
    expect(files.map((file) => readFileSync(`${file.parentPath}/${file.name}`, 'utf8')).join()).not.toContain(
      'typed-secret',
    );
    const second = await testServer({ dataDir });
    expect(await second.json('/api/upstreams')).toEqual([
      { name: 'gpu', url: upstream.url, engine: 'vllm', key: 'none', addedBy: 'page' },
    ]);
    await second.send('DELETE', '/api/upstreams/gpu');
    expect(await (await testServer({ dataDir })).json('/api/upstreams')).toEqual([]);
  });
});
