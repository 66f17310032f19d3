import * as z from 'zod/mini';
import { ENGINE_IDS } from '../../core/engines';
import { upstreamUrlSchema } from '../../core/engines/upstream';

/** What the page may set. Keys from the environment are named only in the config or a flag. */
export const upstreamEditSchema = z.strictObject({
  url: upstreamUrlSchema,
  engine: z.optional(z.enum(ENGINE_IDS)),
  tokenizer: z.optional(z.string()),
  apiKey: z.optional(z.string().check(z.regex(/^[\x20-\x7e]*$/, { error: 'a key of printable ASCII on one line' }))),
});
export type UpstreamEdit = z.infer<typeof upstreamEditSchema>;
