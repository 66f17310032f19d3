import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { startServer } from '../server/start';
import { fakeUpstream } from './fake-upstream';
import { projectPath } from './fixtures';
import { isolatedEnv, tempFolder } from './processes';

const ONE_ROLLOUT = '{"token_ids": [1, 2], "mask": [0, 1]}\n';

/** `fetch` cancels a response that is collected unread, and the server then sees its client leave. */
export const keptOpen = (responding) => {
  onTestFinished(() => void responding);
  return responding;
};

/** The server inside the test's own process, closed when the test ends. `paths: []` gives the examples, which take a second to check. */
export async function testServer({ env, ...options } = {}) {
  const warnings = [];
  const defaults = {
    paths: [tempFolder({ 'rollouts.jsonl': ONE_ROLLOUT })],
    host: '127.0.0.1',
    port: 0,
    webRoot: projectPath('dist/web'),
    warn: (message) => warnings.push(message),
  };
  const server = await startServer({ ...defaults, env: isolatedEnv(env), ...options });
  onTestFinished(() => server.close());
  const url = `http://127.0.0.1:${new URL(server.origin).port}`;
  const send = (method, path, body, init = {}) =>
    keptOpen(fetch(url + path, { method, body: typeof body === 'string' ? body : JSON.stringify(body), ...init }));
  return {
    ...server,
    url,
    warnings,
    send,
    post: (path, body, init) => send('POST', path, body, init),
    json: async (path) => (await fetch(url + path)).json(),
  };
}

export async function testUpstream(routes, ownedBy) {
  const upstream = await fakeUpstream(routes, ownedBy);
  onTestFinished(upstream.stop);
  return upstream;
}

/** Unlike `fetch`, this sends any Host header and any path exactly as given. */
export function rawGet(url, path, headers = {}) {
  return new Promise((resolve, reject) => {
    request(url, { path, headers, agent: false }, async (response) =>
      resolve({ status: response.statusCode, headers: response.headers, body: await text(response) }),
    )
      .on('error', reject)
      .end();
  });
}
