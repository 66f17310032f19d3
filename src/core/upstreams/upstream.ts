import * as z from 'zod/mini';

export const ENGINE_IDS = [
  'vllm',
  'sglang',
  'tensorrt-llm',
  'llama.cpp',
  'smg',
  'areal',
  'ollama',
  'local',
  'generic',
] as const;
export type EngineId = (typeof ENGINE_IDS)[number];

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

/** What the page may set. Keys from the environment are named only in the config or a flag. */
export const upstreamEditSchema = z.strictObject({
  url: upstreamUrlSchema,
  engine: z.optional(z.enum(ENGINE_IDS)),
  tokenizer: z.optional(z.string()),
  apiKey: z.optional(z.string().check(z.regex(/^[\x20-\x7e]*$/, { error: 'a key of printable ASCII on one line' }))),
});
export type UpstreamEdit = z.infer<typeof upstreamEditSchema>;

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

/** What asking an upstream about itself showed. */
export interface UpstreamProbe {
  engine: EngineId;
  models: ServedModel[];
  /** Why it cannot be used as it stands. */
  problem?: string;
  /** It did not answer, or refused the key, so no other route is worth asking. */
  unreachable?: boolean;
}
