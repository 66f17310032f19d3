import { byteSize, count } from '../../../core/support/words';
import { isJinjaName, TEMPLATE_FILE_NAMES } from '../../../core/template/file-names';
import { readTemplateFiles, type TemplateFiles } from '../../../core/template/files';
import type { DroppedRun } from '../../data/dropped-files';

const TOKENIZER = 'tokenizer.json';
const MOST_BYTES = 256 * 2 ** 20;

export interface DroppedTemplate {
  name: string;
  files: TemplateFiles;
  /** The text of `tokenizer.json`. */
  tokenizer?: string;
  /** No template was dropped: `files` is the open one, with what the dropped files add. */
  isAddition?: boolean;
}

/** The templates in a folder, or among loose files. A model's other files alone are added to `open`. */
export async function readDropped(
  { name, folder, files: loose }: DroppedRun,
  open: TemplateFiles,
): Promise<DroppedTemplate[]> {
  const entries = await folder.list('');
  const paths = entries.filter(({ isFolder }) => !isFolder).map((entry) => entry.name);
  for (const { name: inner, isFolder } of entries)
    if (isFolder && TEMPLATE_FILE_NAMES.some((known) => known.startsWith(`${inner}/`)))
      paths.push(...(await folder.list(inner)).map((entry) => `${inner}/${entry.name}`));
  const read = async (path: string) => {
    const file = await folder.file(path);
    if (file.size > MOST_BYTES) throw new Error(`${path}: it is larger than ${byteSize(MOST_BYTES)}.`);
    return file.text();
  };
  const known = paths.filter((path) => TEMPLATE_FILE_NAMES.includes(path));
  const texts = Object.fromEntries(await Promise.all(known.map(async (path) => [path, await read(path)])));
  const tokenizer = paths.includes(TOKENIZER) ? await read(TOKENIZER) : undefined;

  // A model's folder stands for its own template. Files that were picked one by one stand for themselves.
  const own = readTemplateFiles(texts);
  const chosen = own && !loose ? [] : paths.filter(isJinjaName);
  if (chosen.length > 2) throw new Error(`${name} holds ${count(chosen.length, 'template')}. Choose one or two.`);
  const found: DroppedTemplate[] = [];
  for (const path of chosen) {
    const files = readTemplateFiles(texts, { name: path, text: await read(path) });
    if (!files) throw new Error(`${path} is empty.`);
    found.push({ name: path, files, tokenizer });
  }
  if (found.length) return found;
  if (own) return [{ name: loose ? own.origin : name, files: own, tokenizer }];
  if (!known.length && tokenizer === undefined)
    throw new Error(
      `${name} holds no .jinja file, tokenizer_config.json or tokenizer.json. To open a run, drop it on the Runs page.`,
    );
  const added = readTemplateFiles(texts, { name: 'chat_template.jinja', text: open.source || ' ' });
  const files = {
    ...open,
    tokens: { ...open.tokens, ...added?.tokens },
    stops: added?.stops ?? open.stops,
    addsBos: added?.addsBos ?? open.addsBos,
  };
  return [{ name, files, tokenizer, isAddition: true }];
}
