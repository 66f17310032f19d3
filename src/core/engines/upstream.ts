import * as z from 'zod/mini';
import type { ENGINES } from '.';
import type { Gateway } from './engine';

// The first page loads this file, so it takes only types from the engines.
export type EngineId = (typeof ENGINES)[number]['id'];

export const upstreamNameSchema = z
  .string()
  .check(z.regex(/^[A-Za-z0-9][\w.-]{0,63}$/, { error: 'a name of letters, digits, ".", "_" and "-"' }));

function isPlainHttpUrl(text: string): boolean {
  if (!URL.canParse(text)) return false;
  const url = new URL(text);
  return /^https?:$/.test(url.protocol) && !url.username && !url.password && !url.search && !url.hash;
}

export const upstreamUrlSchema = z
  .string()
  .check(z.refine(isPlainHttpUrl, { error: 'an http:// or https:// URL with no password or query' }));

/** Clients add `/v1` themselves, so a base that already has it is cut back. */
export const baseUrlOf = (url: string) => new URL(url).href.replace(/\/+$/, '').replace(/\/v1$/, '');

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
