import { readFile, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { TEMPLATE_FILE_NAMES } from '../../core/template/file-names';
import { readTemplateFiles, type TemplateFiles } from '../../core/template/files';
import { isHubId } from '../../core/tokenizer/status';
import { errorCode, explainFileError, UsageError } from '../usage-error';
import { type Hub, NotOnHub, type Progress } from './hub';

const TOKENIZER = 'tokenizer.json';

export interface TemplateSource {
  files: TemplateFiles;
  /** The text of `tokenizer.json`, if the model has one. */
  tokenizer?: string;
}

type Texts = Record<string, string | undefined>;

async function readEach(names: string[], read: (name: string) => Promise<string | undefined>): Promise<Texts> {
  const texts = names.map(async (name) => {
    try {
      return [name, await read(name)];
    } catch (error) {
      if (error instanceof NotOnHub || errorCode(error) === 'ENOENT') return [name, undefined];
      throw new Error(`${name}: ${explainFileError(error)}`);
    }
  });
  return Object.fromEntries(await Promise.all(texts));
}

/** The named files of a folder, of the folder that a file is in, or of a model on the hub. */
async function readModelFiles(name: string, wanted: string[], hub: Hub, onProgress: Progress, mayBePath = true) {
  const entry = mayBePath ? await stat(name).catch(() => undefined) : undefined;
  if (entry) {
    const folder = entry.isDirectory() ? name : dirname(name);
    return {
      isFile: !entry.isDirectory(),
      texts: await readEach(wanted, (file) => readFile(join(folder, file), 'utf8')),
    };
  }
  if (!isHubId(name) || /\.(jinja2?|j2|json)$/.test(name))
    throw new Error(
      mayBePath ? 'no such file or folder' : 'it is not a Hugging Face id. To open a path, drop it on the page',
    );
  const texts = await readEach(wanted, async (file) => {
    const cached = await hub.findCached(name, file);
    if (cached) return readFile(cached, 'utf8');
    return hub.offline ? undefined : String(await hub.download(name, file, onProgress));
  });
  if (Object.values(texts).some((text) => text !== undefined)) return { isFile: false, texts };
  throw new Error(
    hub.offline
      ? 'it is not in the Hugging Face cache, and HF_HUB_OFFLINE is set'
      : `${mayBePath ? 'no such folder, and ' : ''}no model on the hub with ${wanted.length > 1 ? 'a chat template' : wanted}`,
  );
}

async function naming<T>(name: string, load: () => Promise<T>): Promise<T> {
  try {
    return await load();
  } catch (error) {
    throw new UsageError(`${name}: ${explainFileError(error)}.`);
  }
}

/** Reads a model's folder, a hub id, or a template file with the model's files beside it. Never any weights. */
export const loadTemplateSource = (name: string, hub: Hub, onProgress: Progress = () => undefined) =>
  naming(name, async (): Promise<TemplateSource> => {
    const { isFile, texts } = await readModelFiles(name, [...TEMPLATE_FILE_NAMES, TOKENIZER], hub, onProgress);
    const own = isFile ? await readFile(name, 'utf8') : undefined;
    const files =
      own === undefined ? readTemplateFiles(texts) : readTemplateFiles(texts, { name: basename(name), text: own });
    if (!files) throw new Error('it has no chat template');
    return { files, tokenizer: texts[TOKENIZER] };
  });

/** For the page, which may name a path only if the user gave it to the server. A file stands for its folder. */
export const loadModelTemplate = (name: string, hub: Hub, mayBePath: boolean) =>
  naming(name, async (): Promise<TemplateSource> => {
    const { texts } = await readModelFiles(name, [...TEMPLATE_FILE_NAMES, TOKENIZER], hub, () => undefined, mayBePath);
    const files = readTemplateFiles(texts);
    if (!files) throw new Error('it has no chat template');
    return { files, tokenizer: texts[TOKENIZER] };
  });

/** A template with the tokenizer, and so the special tokens, of another model. */
export const withTokenizerOf = ({ files }: TemplateSource, name: string, hub: Hub, onProgress: Progress) =>
  naming(`--tokenizer ${name}`, async (): Promise<TemplateSource> => {
    const { isFile, texts } = await readModelFiles(name, [...TEMPLATE_FILE_NAMES, TOKENIZER], hub, onProgress);
    const tokenizer = isFile ? await readFile(name, 'utf8') : texts[TOKENIZER];
    if (tokenizer === undefined) throw new Error(`it has no ${TOKENIZER}`);
    const model = readTemplateFiles(texts, { name: 'chat_template.jinja', text: files.source });
    const tokens = { ...files.tokens, ...model?.tokens };
    return { files: { ...files, tokens, stops: files.stops ?? model?.stops, addsBos: model?.addsBos }, tokenizer };
  });
