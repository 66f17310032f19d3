// Nothing here needs the page, so the reader's worker can use it too.
import type { TraceRecord } from '../../core/runs/run-source';
import { asString, dig, tryParseJson } from '../../core/support/json';

/** Rejects with the server's own words for a failure. `name` stands for the address if it gives none. */
export async function fetchOk(url: string, name: string, init?: RequestInit): Promise<Response> {
  const response = await fetch(url, init).catch((error: unknown) => {
    throw init?.signal?.aborted ? error : new Error('The Tokenloupe server does not answer. Is it still running?');
  });
  if (response.ok) return response;
  const message = asString(dig(tryParseJson(await response.text()), 'error', 'message'));
  throw new Error(message ?? `${name} answered with HTTP ${response.status}.`);
}

/** Null if the run has no such trace. */
export async function fetchRecord(url: string): Promise<TraceRecord | null> {
  const response = await fetchOk(url, url);
  const location = response.headers.get('x-record-location');
  return location
    ? { ...JSON.parse(decodeURIComponent(location)), bytes: new Uint8Array(await response.arrayBuffer()) }
    : null;
}
