import type { IncomingHttpHeaders, OutgoingHttpHeaders } from 'node:http';
import { engineOf, readModels, recogniseEngine } from '../../core/engines';
import type { CallRoute, Engine } from '../../core/engines/engine';
import { relayedKind } from '../../core/engines/smg';
import { type Detection, type Recognised, urlAt } from '../../core/engines/upstream';
import { messages } from '../../core/protocols';
import { restoreIntegers } from '../../core/support/big-integers';
import { asString, type JsonObject, tryParseJson, withoutUndefined } from '../../core/support/json';
import { errorText } from '../../core/support/words';
import { headersForUpstream } from '../calls/headers';
import { withTimeout } from '../calls/timeout';
import { readAll, requestUpstream } from '../calls/upstream-request';
import type { Upstream } from './registry';

const DETECTION_TIMEOUT_MS = 8000;

/** A client's own key, for the calls made on its behalf to an upstream that has none configured. */
export interface Caller {
  headers?: IncomingHttpHeaders;
  accessToken?: string;
}

/** For routes that run no model. `json` is the body only of a success. */
export async function callUpstream(
  upstream: Upstream,
  path: string,
  body: JsonObject | undefined,
  signal: AbortSignal,
  caller: Caller = {},
) {
  const { authorization, 'x-api-key': key } = caller.headers ?? {};
  const given = withoutUndefined({ authorization, 'x-api-key': key, 'content-type': body && 'application/json' });
  const headersWith = (more?: IncomingHttpHeaders) =>
    headersForUpstream({ ...(given as IncomingHttpHeaders), ...more }, upstream, caller.accessToken, !more);
  const request = {
    method: body ? 'POST' : 'GET',
    path,
    body: Buffer.from(body ? restoreIntegers(JSON.stringify(body)) : ''),
  };
  const send = async (sent: OutgoingHttpHeaders) => {
    const response = await requestUpstream(upstream, { ...request, headers: sent }, signal);
    const status = response.statusCode ?? 502;
    const text = (await readAll(response)).toString('utf8');
    return { status, headers: response.headers, text, json: status === 200 ? tryParseJson(text) : undefined };
  };
  const answer = await send(headersWith());
  if (answer.status < 400 || !/anthropic-version|x-api-key/i.test(answer.text)) return answer;
  // Not sent at first, since gateways that see these list their models in another form.
  return send(headersWith(Object.fromEntries(messages.headers ?? [])));
}

export function routeCaller(upstream: Upstream, signal: AbortSignal, caller: Caller = {}): CallRoute {
  return (path, body) =>
    callUpstream(upstream, path, body, signal, caller).then(
      ({ json }) => json,
      () => undefined,
    );
}

async function recognise(
  upstream: Upstream,
  models: unknown,
  signal: AbortSignal,
  caller: Caller,
): Promise<Recognised> {
  const call = routeCaller(upstream, signal, caller);
  const { id } = await recogniseEngine(models, call);
  if (id !== 'smg') return { engine: id };
  const serverHeader = (path: string) =>
    callUpstream(upstream, path, undefined, signal, caller).then(
      ({ headers }) => asString(headers.server),
      () => undefined,
    );
  const relayed = await relayedKind(call, serverHeader);
  return relayed ? { engine: relayed === 'generic' ? id : relayed, gateway: id } : { engine: id };
}

/** Asks only routes that cost the server nothing. */
export function detect(upstream: Upstream, cancelled?: AbortSignal, caller: Caller = {}): Promise<Detection> {
  const tooSlow = `${upstream.url} did not answer within ${DETECTION_TIMEOUT_MS / 1000} seconds.`;
  return withTimeout(DETECTION_TIMEOUT_MS, cancelled, async (signal) => {
    try {
      const { status, json } = await callUpstream(upstream, '/v1/models', undefined, signal, caller);
      const { engine, gateway } = await recognise(upstream, json, signal, caller);
      // An engine that is known by a route which hung would otherwise pass for a generic one.
      const hung = signal.aborted ? tooSlow : undefined;
      return {
        engine,
        gateway,
        models: readModels(json),
        unreachable: status === 401 || status === 403 || undefined,
        problem: json || engine === 'areal' ? hung : explainNoModels(status, upstream),
      };
    } catch (error) {
      const problem = signal.aborted ? tooSlow : errorText(error);
      return { engine: 'generic', models: [], problem, unreachable: true };
    }
  });
}

/** Calls that arrive together share one detection. A server that could not be asked is asked again next time. */
export async function engineBehind(upstream: Upstream, caller: Caller): Promise<Engine> {
  if (upstream.engine) return engineOf(upstream.engine);
  const { learned } = upstream;
  learned.engine ??= detect(upstream, undefined, caller).then(({ engine, gateway, problem }) => {
    if (problem) learned.engine = undefined;
    return { engine, gateway };
  });
  const { engine, gateway } = await learned.engine;
  return engineOf(engine, gateway);
}

function explainNoModels(status: number, { url, apiKey }: Upstream): string {
  if (status === 401 || status === 403)
    return `${url} ${apiKey ? 'refused the API key' : 'needs an API key'} (HTTP ${status}).`;
  return `${urlAt(url, '/v1/models')} ${status === 200 ? 'is not JSON' : `answered with HTTP ${status}`}. Check the URL, or type the model's name.`;
}
