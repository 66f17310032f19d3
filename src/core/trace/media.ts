import { isObject } from '../support/json';
import type { Trace } from './trace';

/** Reads `mm_token_type_id_map`, which maps a token id to 1 for an image or 2 for a video. */
export function readMediaTokens(map: unknown): Trace['mediaTokens'] {
  if (!isObject(map)) return undefined;
  const known = Object.entries(map).filter(([, kind]) => kind === 1 || kind === 2);
  return Object.fromEntries(known.map(([id, kind]) => [Number(id), kind === 1 ? 'image' : 'video'] as const));
}
