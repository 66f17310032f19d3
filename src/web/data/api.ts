import { type ClientResponse, hc } from 'hono/client';
import { asString, dig } from '../../core/support/json';
import type { Api } from '../../server/app';
import { pageUrl } from './environment';
import { fetchOk } from './responses';

export const request = (path: RequestInfo | URL, init?: RequestInit) =>
  fetchOk(pageUrl(String(path)), String(path), init);

/** The server's routes, with their types. It does not escape path parameters: pass them through `encodeURIComponent`. */
export const api = hc<Api>(pageUrl('api'), { fetch: request });

export const json = async <T>(response: Promise<{ json(): Promise<T> }>) => (await response).json();

/** The lines of a `streamLines` route, as they come. */
export async function* jsonLines<Line>(response: Promise<ClientResponse<Line, 200, 'lines'>>): AsyncGenerator<Line> {
  const reader = (await response).body?.pipeThrough(new TextDecoderStream()).getReader();
  let partial = '';
  for (let read = await reader?.read(); read && !read.done; read = await reader?.read()) {
    const lines = read.value.split('\n');
    lines[0] = partial + lines[0];
    partial = lines.pop() ?? '';
    for (const line of lines.map((text) => JSON.parse(text))) {
      const failure = asString(dig(line, 'error', 'message'));
      if (failure !== undefined) throw new Error(failure);
      yield line;
    }
  }
}
