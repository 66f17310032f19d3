import { urlOf } from '../../../core/links/url-schema';
import { count } from '../../../core/support/words';
import { api, json } from '../../data/api';
import type { DroppedRun } from '../../data/dropped-files';
import { currentUrl, navigate } from '../../data/url';
import { keepTokenizer, replaceTemplate, restored, type Side, useDraft } from './draft';
import { type DroppedTemplate, readDropped } from './read-dropped';

async function open(side: Side, { name, files, tokenizer: text, isAddition }: DroppedTemplate): Promise<void> {
  const tokenizer = text === undefined ? undefined : await keepTokenizer(text);
  const earlier = useDraft.getState()[side];
  replaceTemplate(
    side,
    isAddition && earlier
      ? { ...earlier, files, tokenizer: tokenizer ?? earlier.tokenizer }
      : { name, files, tokenizer, kwargs: '' },
  );
}

/** One template replaces the one being edited. Two are compared. */
export async function openDropped(dropped: DroppedRun[]): Promise<void> {
  await restored();
  const { a, b } = useDraft.getState();
  const [side, shown] = b && currentUrl().params.side === 'b' ? (['b', b] as const) : (['a', a] as const);
  const found = (await Promise.all(dropped.map((each) => readDropped(each, shown.files)))).flat();
  const [first, second] = found;
  if (!first) return;
  if (found.length > 2) throw new Error(`they hold ${count(found.length, 'template')}. Choose one or two.`);
  if (second && found.some(({ isAddition }) => isAddition))
    throw new Error('one of them holds no template. Drop them one after the other.');
  await open(second ? 'a' : side, first);
  if (second) await open('b', second);
  if (currentUrl().page !== 'template') navigate(urlOf('template'));
}

/** `name` is a Hugging Face id, or a path that the server was started with. */
export async function openModel(side: Side, name: string): Promise<void> {
  await open(side, { name, ...(await json(api.template.$get({ query: { name } }))) });
}

/** Takes a template's text, and keeps the tokenizer and settings of the open one. */
export async function openForSameModel(side: Side, file: File): Promise<void> {
  const source = await file.text();
  const earlier = useDraft.getState()[side];
  if (!earlier) return;
  const files = { ...earlier.files, source, toolSource: undefined, origin: file.name };
  replaceTemplate(side, { name: file.name, files, tokenizer: earlier.tokenizer, kwargs: earlier.kwargs });
}
