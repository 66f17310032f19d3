import { Agent as HttpAgent, request as httpRequest, type IncomingMessage, type OutgoingHttpHeaders } from 'node:http';
import { Agent as HttpsAgent, request as httpsRequest } from 'node:https';
import { urlAt } from '../../core/engines/upstream';
import { errorText } from '../../core/support/words';
import type { Upstream } from '../upstreams/registry';
import { errorCode } from '../usage-error';

/** A failure that the proxy answers itself, in the caller's protocol. */
export class ProxyError extends Error {
  constructor(
    readonly status: number,
    message: string,
    /** The same request might succeed if it were sent again. */
    readonly isTransient = false,
  ) {
    super(message);
  }
}

export interface UpstreamRequest {
  method: string;
  /** Below the upstream's base URL, with its query. */
  path: string;
  headers: OutgoingHttpHeaders;
  body: Uint8Array;
}

// No keep-alive: servers close idle sockets within seconds, and a POST that loses that race cannot safely be resent.
const transports = {
  'http:': { request: httpRequest, agent: new HttpAgent() },
  'https:': { request: httpsRequest, agent: new HttpsAgent() },
};

const CAUSES: Record<string, string> = {
  ECONNREFUSED: 'the connection was refused. Is the server running, and on that port?',
  ENOTFOUND: 'no such host.',
  EAI_AGAIN: 'its name could not be looked up.',
  ECONNRESET: 'it closed the connection without answering.',
  ETIMEDOUT: 'the connection timed out.',
  EHOSTUNREACH: 'there is no route to that host.',
  EPROTO: 'the TLS handshake failed. Should the URL start with http://?',
};

/** Uses `node:http`, because `fetch` gives up on a generation that is silent for five minutes. */
export function requestUpstream(
  upstream: Upstream,
  { method, path, headers, body }: UpstreamRequest,
  signal: AbortSignal,
) {
  const url = new URL(urlAt(upstream.url, path));
  const { request, agent } = transports[url.protocol === 'https:' ? 'https:' : 'http:'];
  const label = `Upstream "${upstream.name}" at ${upstream.url}`;
  const length = body.length || method === 'POST' ? { 'content-length': body.length } : {};
  // Added last of all, so that no record of the request holds them.
  const sent = { ...headers, ...upstream.extraHeaders?.values, ...length };
  return new Promise<IncomingMessage>((resolve, reject) => {
    const outgoing = request(url, { method, headers: sent, agent, signal }, (response) => {
      const { statusCode = 0, headers: received } = response;
      if (statusCode < 300 || statusCode >= 400 || !received.location) return resolve(response);
      // Relaying it would have the client follow it instead.
      response.destroy();
      const target = received.location.split('?')[0];
      reject(new ProxyError(502, `${label} redirected to ${target}. Redirects are not followed; correct its URL.`));
    });
    outgoing.on('error', (error) => {
      reject(
        new ProxyError(
          502,
          `${label} could not be reached: ${CAUSES[errorCode(error) ?? ''] ?? errorText(error)}`,
          true,
        ),
      );
    });
    outgoing.end(body);
  });
}

const MAX_BODY_BYTES = 64 * 2 ** 20;

/** Reads a whole body, and answers with `status` if it is over the limit. */
export async function readAll(message: IncomingMessage, status = 502): Promise<Buffer> {
  const tooLarge = () => new ProxyError(status, 'The body is over the limit of 64 MiB.');
  if (Number(message.headers['content-length']) > MAX_BODY_BYTES) throw tooLarge();
  const parts: Buffer[] = [];
  let size = 0;
  for await (const part of message.iterator({ destroyOnReturn: false })) {
    size += part.length;
    if (size > MAX_BODY_BYTES) throw tooLarge();
    parts.push(part);
  }
  return Buffer.concat(parts);
}
