import type { IncomingHttpHeaders, OutgoingHttpHeaders } from 'node:http';
import type { Header } from '../../core/trace/exchange';
import { isToken } from '../guards';
import type { Upstream } from '../upstreams/registry';

const HOP_BY_HOP = /^(connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade)$/;
// These describe the caller's visit to us, and are no business of the upstream's.
const OURS = /^(host|cookie|origin|referer|expect|content-length|sec-.*|x-tokenloupe-.*)$/;
// These would act on our own origin in the caller's browser.
const FOR_THE_BROWSER =
  /^(set-cookie|access-control-.*|content-security-policy|clear-site-data|refresh|link|alt-svc|service-worker-allowed)$/;

function endToEnd(headers: IncomingHttpHeaders, alsoDropped: RegExp): OutgoingHttpHeaders {
  const named = (headers.connection ?? '').toLowerCase().split(/\s*,\s*/);
  const kept = ([name]: [string, unknown]) =>
    !HOP_BY_HOP.test(name) && !alsoDropped.test(name) && !named.includes(name);
  return Object.fromEntries(Object.entries(headers).filter(kept));
}

/** `asChat` is for calls made in Chat's protocol on a Messages client's behalf, whose key goes in another header. */
export function headersForUpstream(
  incoming: IncomingHttpHeaders,
  upstream: Upstream,
  accessToken?: string,
  asChat = false,
) {
  const headers = endToEnd(incoming, OURS);
  for (const name of ['authorization', 'x-api-key']) {
    if (upstream.apiKey || (accessToken && isToken(String(headers[name]), accessToken))) delete headers[name];
  }
  if (asChat) {
    if (headers['x-api-key']) headers.authorization ??= `Bearer ${headers['x-api-key']}`;
    for (const name of Object.keys(headers)) if (/^(x-api-key|anthropic-.*)$/.test(name)) delete headers[name];
  }
  if (upstream.apiKey) {
    headers.authorization = `Bearer ${upstream.apiKey}`;
    if (headers['anthropic-version']) headers['x-api-key'] = upstream.apiKey;
  }
  // `requestUpstream` adds the upstream's own.
  for (const name of Object.keys(upstream.extraHeaders?.values ?? {})) delete headers[name];
  // Compression holds events back until a block fills.
  headers['accept-encoding'] = 'identity';
  return headers;
}

export function headersForClient(fromUpstream: IncomingHttpHeaders): OutgoingHttpHeaders {
  return {
    ...endToEnd(fromUpstream, FOR_THE_BROWSER),
    // An upstream's HTML must never run as our page.
    'content-security-policy': "sandbox; default-src 'none'",
    'x-content-type-options': 'nosniff',
  };
}

/** Anything shorter would blank parts of dates and lengths. */
const SHORTEST_KEY = 4;

/** Servers echo keys in headers of any name. */
export function withoutKeys(headers: Header[], keys: string[]): Header[] {
  const hidden = keys.filter((key) => key.length >= SHORTEST_KEY).sort((a, b) => b.length - a.length);
  return headers.map(([name, value]) => [name, hidden.reduce((safe, key) => safe.replaceAll(key, '(hidden)'), value)]);
}

/** A body with stars for each secret. Its length stays that of its `content-length`. */
export function masked(chunks: Uint8Array[], secrets: string[]): Buffer {
  const hidden = secrets
    .map((secret) => secret.replace(/^(Bearer|Basic) /i, ''))
    .filter(({ length }) => length >= SHORTEST_KEY);
  const text = Buffer.concat(chunks).toString('latin1');
  return Buffer.from(
    hidden.reduce((safe, secret) => safe.replaceAll(secret, '*'.repeat(secret.length)), text),
    'latin1',
  );
}
