import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

export async function listen(handler) {
  const server = createServer(handler).listen({ port: 0, host: '127.0.0.1', backlog: 2048 });
  await once(server, 'listening');
  const { port } = server.address();
  return {
    port,
    url: `http://127.0.0.1:${port}`,
    async stop() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      await closed;
    },
  };
}

export async function freePort() {
  const { port, stop } = await listen();
  await stop();
  return port;
}

export function sendJson(response, body, status = 200) {
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
}

export const startStream = (response) => response.writeHead(200, { 'content-type': 'text/event-stream' });

/**
 * An inference server on a real socket. `routes` maps a path to `(request, response) => …`; a handler that returns
 * a string streams it, and one that returns a plain object sends it as JSON. `requests` lists what it received.
 */
export async function fakeUpstream(routes = {}, ownedBy = 'fake') {
  const requests = [];
  const all = { '/v1/models': () => ({ data: [{ id: 'fake-qwen3', owned_by: ownedBy }] }), ...routes };
  const server = await listen(async (incoming, response) => {
    const raw = await text(incoming).catch(() => '');
    const request = {
      method: incoming.method,
      url: incoming.url,
      headers: incoming.headers,
      raw,
      closed: once(response, 'close'),
    };
    try {
      request.body = JSON.parse(raw);
    } catch {}
    requests.push(request);
    const route = all[incoming.url.split('?')[0]];
    if (!route) return sendJson(response, { detail: 'Not Found' }, 404);
    const result = await route(request, response);
    if (typeof result === 'string') startStream(response).end(result);
    else if (result?.constructor === Object) sendJson(response, result);
  });
  return {
    ...server,
    requests,
    sent: (path = '/v1/chat/completions') => requests.filter(({ url }) => url.split('?')[0] === path),
  };
}
