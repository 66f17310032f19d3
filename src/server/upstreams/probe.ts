import { readModels, recogniseEngine } from '../../core/engines';
import type { CallRoute } from '../../core/engines/engine';
import { type JsonObject, tryParseJson } from '../../core/support/json';
import { errorText } from '../../core/support/words';
import type { UpstreamProbe } from '../../core/upstreams/upstream';
import { headersForUpstream } from '../proxy/headers';
import { readAll, requestUpstream } from '../proxy/upstream-request';
import type { Upstream } from './registry';

const PROBE_TIMEOUT_MS = 8000;

async function callUpstream(upstream: Upstream, path: string, body: JsonObject | undefined, signal: AbortSignal) {
  const headers = headersForUpstream(body ? { 'content-type': 'application/json' } : {}, upstream);
  const request = { method: body ? 'POST' : 'GET', path, headers, body: Buffer.from(body ? JSON.stringify(body) : '') };
  const response = await requestUpstream(upstream, request, signal);
  const status = response.statusCode ?? 502;
  const json = tryParseJson((await readAll(response)).toString('utf8'));
  return { status, json: status === 200 ? json : undefined };
}

export function routeCaller(upstream: Upstream, signal: AbortSignal): CallRoute {
  return (path, body) =>
    callUpstream(upstream, path, body, signal).then(
      ({ json }) => json,
      () => undefined,
    );
}

/** Asks only routes that cost the server nothing. */
export async function probe(upstream: Upstream): Promise<UpstreamProbe> {
  const signal = AbortSignal.timeout(PROBE_TIMEOUT_MS);
  try {
    const { status, json } = await callUpstream(upstream, '/v1/models', undefined, signal);
    const engine = (await recogniseEngine(json, routeCaller(upstream, signal))).id;
    return {
      engine,
      models: readModels(json),
      problem: json || engine === 'areal' ? undefined : explainNoModels(status, upstream),
    };
  } catch (error) {
    const problem = signal.aborted
      ? `${upstream.url} did not answer within ${PROBE_TIMEOUT_MS / 1000} seconds.`
      : errorText(error);
    return { engine: 'generic', models: [], problem };
  }
}

function explainNoModels(status: number, { url, apiKey }: Upstream): string {
  if (status === 401 || status === 403)
    return `${url} ${apiKey ? 'refused the API key' : 'needs an API key'} (HTTP ${status}).`;
  return `${url}/v1/models ${status === 200 ? 'is not JSON' : `answered with HTTP ${status}`}. Check the URL, or type the model's name.`;
}
