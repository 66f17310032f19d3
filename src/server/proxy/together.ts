import { once, setMaxListeners } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import type { HttpBindings } from '@hono/node-server';
import { Hono } from 'hono';
import { forEachLimited } from '../../core/support/concurrency';
import { errorText } from '../../core/support/words';
import { type Lanes, lanesSchema, type TogetherEvent } from '../../core/together';
import { TOKEN_HEADER } from '../guards';
import { streamLines } from '../json-lines';
import { requestJson } from '../request-json';
import { SESSION_HEADER } from './sessions';

const CALLS_AT_ONCE = 4;

/** Goes to the address that the page itself reached, so that each call is an ordinary client of the proxy. */
async function callOwnProxy(
  visit: IncomingMessage,
  call: Lanes[number][number],
  token: string | undefined,
  signal: AbortSignal,
) {
  const headers = {
    host: visit.headers.host,
    'content-type': 'application/json',
    [SESSION_HEADER]: call.session,
    ...(call.path === '/v1/messages' && { 'anthropic-version': '2023-06-01' }),
    ...(token && { [TOKEN_HEADER]: token }),
  };
  const { localAddress: host, localPort: port } = visit.socket;
  const outgoing = request({
    host,
    port,
    method: 'POST',
    path: `/proxy/${call.upstream}${call.path}`,
    headers,
    signal,
    agent: false,
  });
  // A later error also ends the response, which is where it is reported.
  outgoing.on('error', () => undefined).end(JSON.stringify(call.body));
  const [response] = await once(outgoing, 'response');
  return response as IncomingMessage;
}

/** Many model calls over one of the six connections that a browser allows to a host. */
export function togetherRoute(accessToken: string | undefined) {
  return new Hono<{ Bindings: HttpBindings }>().post('/', async (c) => {
    const lanes = await requestJson(c, lanesSchema);
    return streamLines<TogetherEvent>(c, (write, signal) => {
      setMaxListeners(0, signal);
      const runLane = (calls: Lanes[number], lane: number) =>
        forEachLimited(calls, CALLS_AT_ONCE, signal, async (each, call) => {
          const start = performance.now();
          const place = () => ({ lane, call, at: performance.now() - start });
          try {
            const response = await callOwnProxy(c.env.incoming, each, accessToken, signal);
            await write({
              ...place(),
              status: response.statusCode ?? 502,
              headers: Object.entries(response.headers).map(([name, value]) => [name, String(value)]),
            });
            for await (const chunk of response as AsyncIterable<Buffer>)
              await write({ ...place(), bytes: chunk.toString('latin1') });
            await write({ ...place(), end: 'closed' });
          } catch (error) {
            await write({ ...place(), end: 'broken', cause: `The connection was lost (${errorText(error)}).` });
          }
        });
      return Promise.all(lanes.map(runLane));
    });
  });
}
