import { queryOptions } from '@tanstack/react-query';
import * as z from 'zod/mini';
import { type Comparison, comparisonSchema } from '../../../core/compare/comparison';
import { decode } from '../../../core/support/decode';
import { newId } from '../../../core/support/ids';
import { canonicalJson } from '../../../core/support/json';
import { api, json } from '../../data/api';
import { queryClient } from '../../data/query-client';
import { createUndo } from '../../ui/undo';
import { useComparison } from './store';

export const savedComparisonsQuery = queryOptions({
  queryKey: ['comparisons'],
  queryFn: () => json(api.comparisons.$get()),
  staleTime: 0,
});

const route = api.comparisons[':id'];
const byId = (id: string) => ({ param: { id: encodeURIComponent(id) } });

export const fetchComparison = async (id: string) => decode(comparisonSchema, await json(route.$get(byId(id))));

async function write(id: string, comparison: Comparison): Promise<void> {
  const list = await json(route.$put({ ...byId(id), json: z.encode(comparisonSchema, comparison) }));
  queryClient.setQueryData(savedComparisonsQuery.queryKey, list);
}

let lastWrite: Promise<unknown> = Promise.resolve();

/** A second save waits for the first, and so learns the id that the first chose. */
function inTurn<T>(work: () => Promise<T>): Promise<T> {
  const result = lastWrite.then(work);
  lastWrite = result.catch(() => undefined);
  return result;
}

async function saveShown(id: string, title?: string): Promise<string> {
  const { comparison: shown, opening } = useComparison.getState();
  const titled = (own: Comparison) => (title === undefined ? own : { ...own, setup: { ...own.setup, title } });
  const comparison = titled(shown);
  await write(id, comparison);
  useComparison.setState((now) =>
    now.opening === opening
      ? { saved: { id, comparison }, comparison: now.comparison === shown ? comparison : titled(now.comparison) }
      : {},
  );
  return id;
}

export const saveComparison = () => inTurn(() => saveShown(useComparison.getState().saved?.id ?? newId()));

export const saveComparisonAs = (id: string, title: string) => inTurn(() => saveShown(id, title));

const linkedCopies = new WeakMap<Comparison, string>();
const textOf = (comparison: Comparison) =>
  canonicalJson(JSON.parse(JSON.stringify(z.encode(comparisonSchema, comparison))));

/** The id of a file that holds exactly what is shown. If none does, a new one is written: never an existing one. */
export const idToLink = () =>
  inTurn(async () => {
    const { comparison, saved } = useComparison.getState();
    if (!saved) return saveShown(newId());
    const known = linkedCopies.get(comparison) ?? saved.id;
    const stored = await fetchComparison(known).catch(() => undefined);
    if (stored && textOf(stored) === textOf(comparison)) return known;
    const id = newId();
    await write(id, comparison);
    linkedCopies.set(comparison, id);
    return id;
  });

export const undoDeleting = createUndo();

/** Its content is fetched first, for Undo. A file that cannot be read is deleted only when `forGood` is set. */
export async function deleteComparison(id: string, forGood = false): Promise<void> {
  const content = forGood ? undefined : await fetchComparison(id);
  queryClient.setQueryData(savedComparisonsQuery.queryKey, await json(route.$delete(byId(id))));
  const { saved, opening } = useComparison.getState();
  const wasShown = saved?.id === id;
  if (wasShown) useComparison.setState({ saved: undefined });
  if (!content) return;
  undoDeleting.offer(`Deleted “${content.setup.title || 'Untitled'}”.`, async () => {
    await write(id, content);
    useComparison.setState((now) => (wasShown && now.opening === opening && !now.saved ? { saved } : {}));
  });
}
