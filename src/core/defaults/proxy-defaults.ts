import * as z from 'zod/mini';
import { protocolOf } from '../protocols';
import { carriesField, fieldName } from '../protocols/protocol';
import { OTHER_NAMES, type SamplingField } from '../sampling/fields';
import { SAMPLING_FILE_FIELDS } from '../sampling/launch';
import { mergeTemplateKwargs } from '../sampling/template-kwargs';
import { decode, jsonObject, maybe } from '../support/decode';
import { canonicalJson, dig, isObject, type JsonObject, setIn } from '../support/json';
import type { Addition, ProtocolId } from '../trace/exchange';

export const SAMPLING_DEFAULT_FIELDS = { ...SAMPLING_FILE_FIELDS, seed: z.nullish(z.int()) };

/** Reads inline defaults or a `generation_config.json`, whose other keys are not request fields. */
export function readSamplingDefaults(value: unknown): JsonObject {
  const { max_new_tokens, ...fields } = decode(z.object(SAMPLING_DEFAULT_FIELDS), value);
  const named = Object.entries({ ...fields, max_tokens: fields.max_tokens ?? max_new_tokens });
  return Object.fromEntries(named.filter(([, given]) => typeof given === 'number'));
}

export interface ProxyDefaults {
  sampling?: JsonObject;
  configuredKwargs?: JsonObject;
  sessionKwargs?: JsonObject;
  /** The server's own names for fields, where they differ. */
  spellings?: Record<string, string>;
}

/** Returns `request` itself when there is nothing to add, so that its bytes can pass unchanged. It is never mutated. */
export function applyDefaults(
  request: JsonObject,
  protocol: ProtocolId,
  defaults: ProxyDefaults,
): { body: JsonObject; added: Addition[] } {
  const added: Addition[] = [];
  let body = request;
  for (const [name, value] of Object.entries(defaults.sampling ?? {})) {
    const isSet = [name, ...(OTHER_NAMES[name as SamplingField] ?? [])].some((key) => dig(request, key) !== undefined);
    if (isSet || !carriesField(protocolOf(protocol), name)) continue;
    const field = defaults.spellings?.[name] ?? fieldName(protocolOf(protocol), name);
    body = { ...body, [field]: value };
    added.push({ field, value, layer: 'samplingDefaults' });
  }
  if (!defaults.configuredKwargs && !defaults.sessionKwargs) return { body, added };

  const layer = (...path: string[]) => decode(maybe(jsonObject), dig(request, ...path), path.join('.'));
  const nested = layer('extra_body', 'chat_template_kwargs');
  const flat = layer('chat_template_kwargs');
  const merged = [
    ...mergeTemplateKwargs({
      agent_config: defaults.configuredKwargs,
      session: defaults.sessionKwargs,
      request_nested: nested,
      request_flat: flat,
    }),
  ];
  const kwargs = merged.length ? Object.fromEntries(merged.map(([key, { value }]) => [key, value])) : undefined;
  if (!nested && canonicalJson(kwargs) === canonicalJson(flat)) return { body, added };

  for (const [key, { value, source }] of merged) {
    if (source !== 'request_flat') added.push({ field: `chat_template_kwargs.${key}`, value, layer: source });
  }
  for (const key of Object.keys(flat ?? {}).filter((own) => !Object.hasOwn(kwargs ?? {}, own))) {
    added.push({ field: `chat_template_kwargs.${key}`, layer: flat?.[key] === null ? 'request_flat' : 'session' });
  }
  body = setIn(setIn(body, ['chat_template_kwargs'], kwargs), ['extra_body', 'chat_template_kwargs'], undefined);
  // An `extra_body` left empty would be a 400 on servers that refuse unknown fields.
  const isEmptied = isObject(body.extra_body) && !Object.keys(body.extra_body).length;
  return { body: isEmptied ? setIn(body, ['extra_body'], undefined) : body, added };
}
