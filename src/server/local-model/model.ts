import { readFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { Tokenizer } from '@huggingface/tokenizers';
import * as z from 'zod/mini';
import { MODEL_FILE_FIELDS, NEUTRAL, type Values } from '../../core/sampling/fields';
import { valuesIn } from '../../core/sampling/rules';
import { decode, jsonObject, maybe } from '../../core/support/decode';
import { type JsonObject, parseJson } from '../../core/support/json';
import { errorText } from '../../core/support/words';
import { TEMPLATE_FILE_NAMES } from '../../core/template/file-names';
import { readTemplateFiles } from '../../core/template/files';
import { ChatTemplate } from '../../core/template/render';
import { readTokenizerJson } from '../../core/tokenizer/tokenizer-json';
import type { Vocabulary } from '../../core/tokenizer/vocabulary';
import type { Settings } from './choose-token';
import { Decoder, type Graph } from './decoder';
import type { ModelFiles } from './files';
import { PromptRenderer } from './prompt';
import { SAFETENSORS, shippedGraphWith } from './shipped-graph';

export interface Model {
  name: string;
  decoder: Pick<Decoder, 'read' | 'extend'>;
  renderer: PromptRenderer;
  vocabulary: Vocabulary;
  contextLength: number;
  stopIds: number[];
  generationConfig: JsonObject;
  defaults: Settings & Values;
}

const configSchema = z.object({
  hidden_size: z.int(),
  num_attention_heads: z.int(),
  num_key_value_heads: maybe(z.int()),
  head_dim: maybe(z.int()),
  max_position_embeddings: z.int(),
});

/** The tokenizer, the template and the defaults: all but the weights. */
export async function readModelFolder(folder: string) {
  const text = (name: string) => readFile(join(folder, name), 'utf8').catch(() => undefined);
  const parsed = async <T>(name: string, read: (text: string) => T) => {
    try {
      return read((await text(name)) ?? '{}');
    } catch (error) {
      throw new Error(`${name}: ${errorText(error)}`);
    }
  };
  const json = <T>(name: string, schema: z.ZodMiniType<T>) =>
    parsed(name, (content) => decode(schema, parseJson(content)));
  const settings = await json('tokenizer_config.json', jsonObject);
  const texts = await Promise.all(TEMPLATE_FILE_NAMES.map(async (name) => [name, await text(name)] as const));
  const files = readTemplateFiles(Object.fromEntries(texts));
  if (!files) throw new Error('it has no chat template, so it is not a chat model');

  const config = await json('config.json', configSchema);
  const generationConfig = await json('generation_config.json', jsonObject);
  const [vocabulary, tokenizer] = await parsed(
    'tokenizer.json',
    (content) => [readTokenizerJson(content), new Tokenizer(JSON.parse(content), settings)] as const,
  );
  const renderer = new PromptRenderer(new ChatTemplate(files), tokenizer, vocabulary);
  const stopIds = [...(files.stops?.ids ?? []), ...renderer.encode(files.tokens.eos_token ?? '').slice(0, 1)];
  const defaults = { ...NEUTRAL, ...valuesIn(generationConfig, [...MODEL_FILE_FIELDS, 'max_tokens']) };
  return { config, renderer, vocabulary, generationConfig, defaults, stopIds };
}

async function readGraph(folder: string, [name = '', ...others]: string[]): Promise<Graph> {
  if (name === SAFETENSORS) return shippedGraphWith(join(folder, name));
  const externalData = await Promise.all(
    others.map(async (path) => ({ path: basename(path), data: await readFile(join(folder, path)) })),
  );
  return { name, bytes: await readFile(join(folder, name)), externalData };
}

export async function loadModel({ name, folder, weights }: ModelFiles): Promise<Model> {
  const { config, ...parts } = await readModelFolder(folder);
  const heads = config.num_attention_heads;
  const decoder = await Decoder.load(
    await readGraph(folder, weights),
    config.num_key_value_heads ?? heads,
    config.head_dim ?? config.hidden_size / heads,
  );
  return { ...parts, name, decoder, contextLength: Math.min(config.max_position_embeddings, decoder.longestContext) };
}
