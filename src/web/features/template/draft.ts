import { createStore, delMany, get, keys, set, values } from 'idb-keyval';
import * as z from 'zod/mini';
import { create } from 'zustand';
import { digest, toUtf8 } from '../../../core/support/bytes';
import { decode } from '../../../core/support/decode';
import { once } from '../../../core/support/once';
import { errorText } from '../../../core/support/words';
import type { TemplateFiles } from '../../../core/template/files';
import { tabDraft } from '../../data/tab-draft';
import { useParam } from '../../data/url';
import { createUndo } from '../../ui/undo';
import { EXAMPLE, EXAMPLE_CONVERSATION } from './example';

const filesSchema: z.ZodMiniType<TemplateFiles> = z.looseObject({
  source: z.string(),
  tokens: z.record(z.string(), z.string()),
  origin: z.string(),
});
const templateSchema = z.object({
  name: z.string(),
  files: filesSchema,
  /** The key under which its `tokenizer.json` is kept, which is too large to save at each keystroke. */
  tokenizer: z.optional(z.string()),
  /** `chat_template_kwargs`, as typed. */
  kwargs: z.string(),
  isEdited: z.optional(z.boolean()),
  isExample: z.optional(z.boolean()),
});
const draftSchema = z.object({
  version: z.literal(1),
  a: templateSchema,
  b: z.optional(templateSchema),
  conversation: z.string(),
});

export type Template = z.infer<typeof templateSchema>;
type Draft = z.infer<typeof draftSchema>;
export type Side = 'a' | 'b';

export const EXAMPLE_TEMPLATE: Template = { name: 'Example', files: EXAMPLE, kwargs: '', isExample: true };

export const useDraft = create<Draft>(() => ({ version: 1, a: EXAMPLE_TEMPLATE, conversation: EXAMPLE_CONVERSATION }));
export const useStorageProblem = create<{ problem?: string }>(() => ({}));
const report = (error: unknown) => useStorageProblem.setState({ problem: errorText(error) });

const draftStore = createStore('tokenloupe-template', 'draft');
const drafts = tabDraft(draftStore, 'tokenloupe.template');
const tokenizerStore = createStore('tokenloupe-template-tokenizers', 'json');
/** Those that the browser refused to store, which still serve until a reload. */
const unstored = new Map<string, string>();

async function dropUnusedTokenizers(): Promise<void> {
  const saved = decode(z.array(draftSchema), await values(draftStore));
  const used = saved.flatMap(({ a, b }) => [a.tokenizer, b?.tokenizer]);
  const unused = (await keys<string>(tokenizerStore)).filter((key) => !used.includes(key));
  await delMany(unused, tokenizerStore);
}

/** A draft that cannot be read is left as it is: nothing is saved over it. */
export const restored = once(async () => {
  try {
    const saved = decode(z.optional(draftSchema), await drafts.load(), 'draft');
    if (saved) useDraft.setState(saved);
    useDraft.subscribe((draft) => void drafts.save(draft).catch(report));
    await dropUnusedTokenizers();
  } catch (error) {
    report(error);
  }
});

export async function keepTokenizer(text: string): Promise<string> {
  const key = digest(toUtf8(text));
  await set(key, text, tokenizerStore).catch((error: unknown) => {
    unstored.set(key, text);
    report(error);
  });
  return key;
}

export async function keptTokenizer(key: string): Promise<string> {
  const text = unstored.get(key) ?? (await get(key, tokenizerStore));
  if (typeof text !== 'string') throw new Error('This browser no longer has the tokenizer.json. Drop it again.');
  return text;
}

export const changeTemplate = (side: Side, changes: Partial<Template>) =>
  useDraft.setState((draft) => ({ [side]: { ...draft[side], ...changes } }));

export const undoReplacing = createUndo();

/** Undo brings back the old template, and offers the new one again if it has been edited since. */
export function replaceTemplate(side: Side, template: Template | undefined): void {
  const earlier = useDraft.getState()[side];
  useDraft.setState({ [side]: template });
  if (!earlier || (earlier.isExample && !earlier.isEdited && !earlier.kwargs)) return;
  const verb = !template
    ? 'Closed'
    : template.files.source === earlier.files.source
      ? 'Changed the files of'
      : 'Replaced';
  undoReplacing.offer(`${verb} ${earlier.name}.`, () => {
    if (useDraft.getState()[side] === template) useDraft.setState({ [side]: earlier });
    else replaceTemplate(side, earlier);
  });
}

/** The template that is edited, that a drop replaces, and whose traces are shown. */
export function useSide(): Side {
  const isComparing = useDraft(({ b }) => b !== undefined);
  return useParam('side') === 'b' && isComparing ? 'b' : 'a';
}
