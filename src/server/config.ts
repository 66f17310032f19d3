import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import * as z from 'zod/mini';
import { RULES } from '../core/checks/rules';
import { checkSettingsSchema } from '../core/checks/settings';
import { SAMPLING_DEFAULT_FIELDS } from '../core/defaults/proxy-defaults';
import { ENGINE_IDS } from '../core/engines';
import { upstreamNameSchema, upstreamUrlSchema } from '../core/engines/upstream';
import { decode, jsonObject, wholeNumber } from '../core/support/decode';
import { parseJson } from '../core/support/json';
import { ShapeError } from '../core/support/shape-error';
import { explainFileError, UsageError } from './usage-error';

const described = <T extends z.ZodMiniType>(schema: T, description: string) => schema.check(z.meta({ description }));

const samplingDefaultsSchema = z.union([z.string(), z.strictObject(SAMPLING_DEFAULT_FIELDS)], {
  error: 'a path, or an object such as {"temperature": 0.7}',
});

const servingSchema = () => z.enum(['auto', 'native', 'bridge']);

const upstreamSchema = z.strictObject({
  url: described(upstreamUrlSchema, "The server's base URL. A trailing /v1 is accepted."),
  apiKeyEnv: z.optional(described(z.string(), 'The environment variable that holds its API key.')),
  headers: z.optional(
    described(
      z.record(
        z.string(),
        z.union([z.string(), z.strictObject({ env: z.string() })], { error: 'text, or {"env": "NAME"}' }),
      ),
      'Sent with every request to it. {"env": "NAME"} takes a secret value from that environment variable.',
    ),
  ),
  tokenizer: z.optional(described(z.string(), 'A Hugging Face id, or a path relative to this file.')),
  engine: z.optional(described(z.enum(ENGINE_IDS), 'The kind of server, if it should not be recognised by asking it.')),
  messages: z.optional(described(servingSchema(), 'How /v1/messages is served. Default: auto.')),
  responses: z.optional(
    described(servingSchema(), 'How /v1/responses is served. Default: auto, which also bridges to capture tokens.'),
  ),
  capture: z.optional(
    described(z.enum(['passive', 'tokens']), 'Whether to ask for ids and logprobs. Default: passive.'),
  ),
  samplingDefaults: z.optional(
    described(
      samplingDefaultsSchema,
      'Values for fields a request leaves unset, or the path of a generation_config.json.',
    ),
  ),
  chatTemplateKwargs: z.optional(described(jsonObject, "The lowest layer of each request's chat_template_kwargs.")),
  retries: z.optional(
    described(
      z.int().check(z.gte(0), z.lte(10)),
      'Further tries after a connection failure, 429, 502 or 503. Default: 0.',
    ),
  ),
  retryDelayMs: z.optional(described(wholeNumber, 'The first wait between tries; it doubles each time. Default: 250.')),
});

export const configSchema = z.strictObject({
  $schema: z.optional(z.string()),
  upstreams: z.optional(z.record(z.string(), upstreamSchema)),
  checks: z.optional(
    described(checkSettingsSchema, 'By rule: "off", a severity, or an object of severity and thresholds.'),
  ),
});

export type UpstreamConfig = z.infer<typeof upstreamSchema>;
export type Config = z.infer<typeof configSchema>;

const DEFAULT_CONFIG = 'tokenloupe.json';

export async function readJsonFile<T>(path: string, read: (json: unknown) => T): Promise<T> {
  try {
    return read(parseJson((await readFile(path, 'utf8')).replace(/^\ufeff/, '')));
  } catch (error) {
    throw new UsageError(
      `${path}: ${error instanceof SyntaxError ? 'not valid JSON: ' : ''}${explainFileError(error)}`,
    );
  }
}

/** Reads the named config, or `tokenloupe.json` in the working folder if there is one. */
export async function readConfig(named: string | undefined): Promise<Config> {
  if (!named && !existsSync(DEFAULT_CONFIG)) return {};
  const path = named ?? DEFAULT_CONFIG;
  return readJsonFile(path, (json) => {
    const config = decode(configSchema, json);
    for (const [name, upstream] of Object.entries(config.upstreams ?? {})) {
      decode(upstreamNameSchema, name, `upstreams.${name}`);
      const beside = upstream.tokenizer && resolve(dirname(path), upstream.tokenizer);
      if (beside && existsSync(beside)) upstream.tokenizer = beside;
      if (typeof upstream.samplingDefaults === 'string')
        upstream.samplingDefaults = resolve(dirname(path), upstream.samplingDefaults);
    }
    for (const [id, own] of Object.entries(config.checks ?? {})) {
      const rule = RULES.find((each) => each.id === id);
      if (!rule) throw new ShapeError('checks', `there is no rule "${id}"`);
      const names = ['severity', ...Object.keys(rule.thresholds ?? {})];
      const unknown = Object.keys(typeof own === 'string' ? {} : own).find((name) => !names.includes(name));
      if (unknown) throw new ShapeError(`checks.${id}`, `unknown key "${unknown}"; it has ${names.join(', ')}`);
    }
    return config;
  });
}
