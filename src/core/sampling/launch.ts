import * as z from 'zod/mini';
import { decode } from '../support/decode';
import { parseJson } from '../support/json';

export const ROUTES = ['chat', 'messages', 'responses', 'completions', 'generate'] as const;
/** `generate` is the server's own token-in route. */
export type Route = (typeof ROUTES)[number];

const share = z.nullish(z.number().check(z.gte(0), z.lte(1)));
const notNegative = z.nullish(z.number().check(z.gte(0)));
const length = z.nullish(z.int().check(z.gte(1)));

export const SAMPLING_FILE_FIELDS = {
  temperature: notNegative,
  top_p: share,
  top_k: z.nullish(z.int().check(z.gte(-1))),
  min_p: share,
  repetition_penalty: notNegative,
  presence_penalty: z.nullish(z.number()),
  frequency_penalty: z.nullish(z.number()),
  max_tokens: length,
  max_new_tokens: length,
};

/** A `generation_config.json`, or settings shaped like one. Nulls are kept, because one can erase a value. */
export const samplingFileSchema = z.looseObject(SAMPLING_FILE_FIELDS);
export type SamplingFile = z.infer<typeof samplingFileSchema>;

const LAUNCH_FILES = [
  'override_generation_config',
  'path_generation_config',
  'preferred_sampling_params',
  'flags',
] as const;
export type LaunchFile = (typeof LAUNCH_FILES)[number];

/** How a server was started. A missing key means the launch default. */
export const launchSchema = z.strictObject({
  generation_config: z.optional(z.enum(['auto', 'vllm', 'trtllm', 'path'])),
  sampling_defaults: z.optional(z.enum(['model', 'openai'])),
  backend: z.optional(z.enum(['vllm', 'sglang', 'trtllm'])),
  applies_backend_defaults: z.optional(z.boolean()),
  since_0_32: z.optional(z.boolean()),
  allow_auto_truncate: z.optional(z.boolean()),
  max_model_len: z.optional(z.int().check(z.gte(1))),
  override_generation_config: z.optional(samplingFileSchema),
  path_generation_config: z.optional(samplingFileSchema),
  preferred_sampling_params: z.optional(samplingFileSchema),
  flags: z.optional(samplingFileSchema),
});
export type Launch = z.infer<typeof launchSchema>;
export type LaunchSwitch =
  | 'generation_config'
  | 'sampling_defaults'
  | 'backend'
  | 'applies_backend_defaults'
  | 'since_0_32'
  | 'allow_auto_truncate';

export function readSamplingFile(text: string): SamplingFile {
  try {
    return decode(samplingFileSchema, parseJson(text.replace(/^\ufeff/, '')));
  } catch (error) {
    throw error instanceof SyntaxError ? new Error(`not valid JSON: ${error.message}`) : error;
  }
}
