import { queryOptions } from '@tanstack/react-query';
import { createStore, get, set } from 'idb-keyval';
import * as z from 'zod/mini';
import { create } from 'zustand';
import { type CompareColumn, type Comparison, comparisonSchema, type Setup } from '../../../core/compare/comparison';
import type { EngineId } from '../../../core/engines/upstream';
import { decode } from '../../../core/support/decode';
import { newId } from '../../../core/support/ids';
import { once } from '../../../core/support/once';
import { api, json } from '../../data/api';
import { queryClient } from '../../data/query-client';

export const newColumn = (engine: EngineId, change: Partial<CompareColumn> = {}): CompareColumn => ({
  id: newId(),
  engine,
  route: 'chat',
  fields: {},
  launch: {},
  usesModelFile: change.upstream === undefined,
  ...change,
});

export const comparisonOf = (setup: Setup): Comparison => ({ version: 1, setup, outcomes: {}, probes: {} });

const PROMPT = { messages: [{ role: 'user', content: 'Tell me a fact about the sea.' }] };

export const exampleComparison = () =>
  comparisonOf({
    title: 'One empty request to Qwen3 on five servers',
    conversation: PROMPT,
    samples: 4,
    modelFile: { name: 'Qwen3 (example)', values: { temperature: 0.6, top_p: 0.95, top_k: 20 } },
    columns: (['vllm', 'sglang', 'tensorrt-llm', 'llama.cpp', 'ollama'] as const).map((engine) => newColumn(engine)),
  });

/** A column for each upstream, and at least two. */
export function blankComparison(upstreams: string[]): Comparison {
  const names = upstreams.length > 1 ? upstreams.slice(0, 8) : [upstreams[0], upstreams[0]];
  return comparisonOf({
    title: 'Untitled',
    conversation: PROMPT,
    samples: 4,
    columns: names.map((upstream) => newColumn('vllm', { upstream })),
  });
}

interface ComparisonState {
  comparison: Comparison;
  /** The id it is saved under, with what was saved. */
  saved?: { id: string; comparison?: Comparison };
  /** What opening another one replaced, for Undo. */
  replaced?: Pick<ComparisonState, 'comparison' | 'saved'>;
}

/** The comparison being worked on. */
export const useComparison = create<ComparisonState>(() => ({ comparison: exampleComparison() }));

export function showComparison(comparison: Comparison, id?: string): void {
  useComparison.setState((before) => ({
    comparison,
    saved: id === undefined ? undefined : { id, comparison },
    replaced:
      before.comparison === before.saved?.comparison || !touched
        ? undefined
        : { comparison: before.comparison, saved: before.saved },
  }));
}

const drafts = createStore('tokenloupe-comparison', 'draft');
let touched = false;

async function restore(): Promise<void> {
  const stored = await get<{ comparison: unknown; id?: string; isSaved?: boolean }>('draft', drafts).catch(
    () => undefined,
  );
  const comparison = z.safeParse(comparisonSchema, stored?.comparison).data;
  if (comparison)
    useComparison.setState({
      comparison,
      saved: stored?.id ? { id: stored.id, comparison: stored.isSaved ? comparison : undefined } : undefined,
    });
  touched = comparison !== undefined;
  useComparison.subscribe(({ comparison: now, saved }) => {
    touched = true;
    const isRunning = Object.values(now.outcomes).some(({ samples }) =>
      samples.some(({ state }) => state === 'waiting' || state === 'streaming'),
    );
    if (isRunning) return;
    // Without storage only the draft is lost on a reload; Save does not depend on it.
    set(
      'draft',
      { comparison: z.encode(comparisonSchema, now), id: saved?.id, isSaved: saved?.comparison === now },
      drafts,
    ).catch(() => undefined);
  });
}

/** Settles once the last visit's comparison is back. */
export const comparisonRestored = once(restore);

export const savedComparisonsQuery = queryOptions({
  queryKey: ['comparisons'],
  queryFn: () => json(api.comparisons.$get()),
  staleTime: 0,
});

const route = api.comparisons[':id'];
const byId = (id: string) => ({ param: { id: encodeURIComponent(id) } });

export const fetchComparison = async (id: string) => decode(comparisonSchema, await json(route.$get(byId(id))));

export async function saveComparison(): Promise<string> {
  const { comparison, saved } = useComparison.getState();
  const id = saved?.id ?? newId();
  await route.$put({ ...byId(id), json: z.encode(comparisonSchema, comparison) });
  useComparison.setState({ saved: { id, comparison } });
  return id;
}

export async function deleteComparison(id: string): Promise<void> {
  queryClient.setQueryData(savedComparisonsQuery.queryKey, await json(route.$delete(byId(id))));
  if (useComparison.getState().saved?.id === id) useComparison.setState({ saved: undefined });
}
