import * as z from 'zod/mini';
import { decode, maybe } from '../support/decode';
import { asString, dig, parseJson } from '../support/json';
import { errorText } from '../support/words';
import { TOOL_FILE } from './file-names';

/** What a model's small files say about its chat format. Plain data, so it can cross to a worker. */
export interface TemplateFiles {
  source: string;
  /** The template named `tool_use`, which `transformers` takes instead whenever tools are given. */
  toolSource?: string;
  /** The variables that name special tokens, such as `eos_token`. */
  tokens: Record<string, string>;
  /** The file that `source` came from. */
  origin: string;
  /** The ids on which a server stops, and the file that lists them. */
  stops?: { ids: number[]; origin: string; spellings?: string[] };
  /** Whether the tokenizer's settings say that it adds a start token. */
  addsBos?: boolean;
}

const namedTemplates = z.array(z.object({ name: z.string(), template: z.string() }));
const settingsSchema = z.looseObject({
  chat_template: maybe(z.union([z.string(), namedTemplates], { error: 'a template, or a list of named templates' })),
});
const stopsSchema = z.object({
  eos_token_id: maybe(z.union([z.int(), z.array(z.int())], { error: 'a token id, or a list of them' })),
});

/**
 * `texts` holds those of `TEMPLATE_FILE_NAMES` that the model has. Undefined if none holds a template. Throws, naming
 * the file, if one is malformed. The template in `chosen` is taken in place of any that they hold.
 */
export function readTemplateFiles(
  texts: Record<string, string | undefined>,
  chosen?: { name: string; text: string },
): TemplateFiles | undefined {
  const json = <T>(name: string, schema: z.ZodMiniType<T>, text = texts[name]) => {
    try {
      return decode(schema, parseJson(text?.replace(/^\ufeff/, '') ?? '{}'));
    } catch (error) {
      throw new Error(`${name}: ${errorText(error)}`);
    }
  };
  const settings = json('tokenizer_config.json', settingsSchema);
  const [origin, found] =
    Object.entries(
      chosen
        ? {
            [chosen.name]: chosen.name.endsWith('.json')
              ? json(chosen.name, settingsSchema, chosen.text).chat_template
              : chosen.text,
          }
        : {
            'chat_template.jinja': texts['chat_template.jinja'],
            'tokenizer_config.json': settings.chat_template,
            'chat_template.json': json('chat_template.json', settingsSchema).chat_template,
          },
    ).find(([, each]) => each) ?? [];
  if (!origin || !found) return undefined;
  const named = (name: string) =>
    Array.isArray(found) ? found.find((each) => each.name === name)?.template : undefined;
  const source = asString(found) ?? named('default');
  if (source === undefined) throw new Error(`${origin}: none of its chat templates is named "default"`);

  const declared = {
    ...json('special_tokens_map.json', settingsSchema),
    ...Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== null)),
    ...(settings.extra_special_tokens as object),
  };
  const tokens = Object.entries(declared).flatMap(([name, value]) => {
    const spelling = asString(dig(value, 'content') ?? value);
    return name.endsWith('_token') && spelling !== undefined ? [[name, spelling] as const] : [];
  });
  const [stops] = ['generation_config.json', 'config.json'].flatMap((name) => {
    const ids = [json(name, stopsSchema).eos_token_id ?? []].flat();
    const known = ids.flatMap((id) => asString(dig(settings.added_tokens_decoder, String(id), 'content')) ?? []);
    return ids.length ? { ids, origin: name, spellings: known.length === ids.length ? known : undefined } : [];
  });
  return {
    source,
    toolSource: (chosen ? undefined : texts[TOOL_FILE]) ?? named('tool_use'),
    tokens: Object.fromEntries(tokens),
    origin,
    stops,
    addsBos: typeof settings.add_bos_token === 'boolean' ? settings.add_bos_token : undefined,
  };
}
