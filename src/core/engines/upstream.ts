import * as z from 'zod/mini';
import type { ENGINES } from '.';
import type { Gateway } from './engine';

// The first page loads this file, so it takes only types from the engines.
export type EngineId = (typeof ENGINES)[number]['id'];

export const upstreamNameSchema = z.string().check(
  z.regex(/^[A-Za-z0-9][\w.-]{0,63}$/, {
    error: 'a name of up to 64 letters, digits, ".", "_" or "-" that starts with a letter or digit',
  }),
);

function isPlainHttpUrl(text: string): boolean {
  if (!URL.canParse(text)) return false;
  const url = new URL(text);
  // The URL is shown and saved, so no query that could hold a key is allowed.
  return (
    /^https?:$/.test(url.protocol) &&
    !url.username &&
    !url.password &&
    !url.hash &&
    /^(\?api-version=[\w.-]+)?$/.test(url.search)
  );
}

export const upstreamUrlSchema = z.string().check(
  z.refine(isPlainHttpUrl, {
    error: 'an http:// or https:// URL with no password, fragment or query (api-version is allowed)',
  }),
);

/** Whether `/chat/completions` comes straight after it, as after Gemini's `/v1beta/openai` or an Azure deployment. */
const namesVersion = (base: string) => /\/\/[^/]+.*(\/v\d+((alpha|beta)\d*)?(\/openai)?$|\?api-version=)/.test(base);

/** Clients add `/v1` themselves, so a base that already has it is cut back, where `urlAt` would put it back. */
export function baseUrlOf(url: string): string {
  const base = new URL(url).href.replace(/\/+(?=\?|$)/, '');
  const cut = base.replace(/(?<!\/)\/v1$/, '');
  return namesVersion(cut) ? base : cut;
}

/** The URL of a route on an upstream. `path` may have a query, and its api-version wins over the base's. */
export function urlAt(base: string, path: string): string {
  const [root, query] = base.split('?');
  const url = root + (namesVersion(base) ? path.replace(/^\/v1(?=\/)/, '') : path);
  return query && !/[?&]api-version=/.test(path) ? `${url}${path.includes('?') ? '&' : '?'}${query}` : url;
}

/** An upstream as the page sees it: never the key itself. */
export interface UpstreamInfo {
  name: string;
  url: string;
  /** Overrides recognition. */
  engine?: EngineId;
  tokenizer?: string;
  /** Settings by which the proxy may change a request on its way. */
  rewrites?: string[];
  key: 'none' | 'environment' | 'typed';
  addedBy: 'launch' | 'page';
}

export interface ServedModel {
  id: string;
  /** The weights behind an alias, where the server says. */
  root?: string;
  contextLength?: number;
}

/** Behind a gateway that only relays, the kind is that of its workers, since theirs are the fields to send. */
export interface Recognised {
  engine: EngineId;
  gateway?: Gateway;
}

/** What asking an upstream about itself showed. */
export interface Detection extends Recognised {
  models: ServedModel[];
  /** Why it cannot be used as it stands. */
  problem?: string;
  /** It did not answer, or refused the key, so no other route is worth asking. */
  unreachable?: boolean;
}
