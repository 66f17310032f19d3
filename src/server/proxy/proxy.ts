import type { IncomingMessage, ServerResponse } from 'node:http';
import { pipeline } from 'node:stream/promises';
import { dialectOfPath, errorBody } from '../../core/protocols/dialect';
import { errorText } from '../../core/support/words';
import type { Upstreams } from '../upstreams/registry';
import { headersForClient, headersForUpstream } from './headers';
import { ProxyError, readAll, requestUpstream } from './upstream-request';

/** Serves `/proxy/<name>/…` straight on Node's streams, which keeps backpressure and costs least per event. */
export async function proxy(
  incoming: IncomingMessage,
  outgoing: ServerResponse,
  url: URL,
  { upstreams, accessToken }: { upstreams: Upstreams; accessToken?: string },
): Promise<void> {
  const [, name = '', path = ''] = /^\/proxy\/([^/]*)(.*)$/.exec(url.pathname) ?? [];
  const clientLeft = new AbortController();
  outgoing.on('close', () => clientLeft.abort());
  try {
    const upstream = upstreams.get(name);
    if (!upstream) {
      const known = upstreams.list().map((each) => each.name);
      throw new ProxyError(404, `No upstream is named "${name}". Known upstreams: ${known.join(', ') || 'none'}.`);
    }
    const request = {
      method: incoming.method ?? 'GET',
      path: path + url.search,
      headers: headersForUpstream(incoming.headers, upstream, accessToken),
      body: await readAll(incoming, 413),
    };
    const response = await requestUpstream(upstream, request, clientLeft.signal);
    outgoing.writeHead(response.statusCode ?? 502, headersForClient(response.headers)).flushHeaders();
    await pipeline(response, outgoing);
  } catch (error) {
    if (outgoing.headersSent || clientLeft.signal.aborted) {
      outgoing.destroy();
      return;
    }
    const status = error instanceof ProxyError ? error.status : 502;
    incoming.resume();
    outgoing.writeHead(status, { 'content-type': 'application/json' });
    outgoing.end(JSON.stringify(errorBody(dialectOfPath(path), status, errorText(error))));
  }
}
