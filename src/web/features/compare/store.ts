import { createStore } from 'idb-keyval';
import * as z from 'zod/mini';
import { create } from 'zustand';
import {
  type CompareColumn,
  type Comparison,
  comparisonSchema,
  type Sample,
  type Setup,
} from '../../../core/compare/comparison';
import type { EngineId } from '../../../core/engines/upstream';
import { newId } from '../../../core/support/ids';
import { once } from '../../../core/support/once';
import { setTypos, typosOf } from '../../components/request/typos';
import { isReload, tabDraft } from '../../data/tab-draft';
import { currentUrl, setParams } from '../../data/url';
import { createUndo } from '../../ui/undo';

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
  /** Counts the comparisons shown, so that work begun on one does not end in the next. */
  opening: number;
}

/** The comparison being worked on. */
export const useComparison = create<ComparisonState>(() => ({ comparison: exampleComparison(), opening: 0 }));

/** Takes back a change to the comparison that is shown. */
export const undoEdits = createUndo();
/** Brings back an unsaved comparison that another replaced. */
export const undoOpening = createUndo();

/** The form of the boxes that belong to no one column. Each column is a form named by its id. */
export const SHARED_FORM = 'compare';
export const formsOf = ({ columns }: Setup) => [SHARED_FORM, ...columns.map(({ id }) => id)];

let touched = false;

function replaceShown(next: Omit<ComparisonState, 'opening'>): void {
  const { comparison, saved, opening } = useComparison.getState();
  const typos = formsOf(comparison.setup).map((form) => ({ form, own: typosOf(form) }));
  if (touched && comparison !== saved?.comparison) {
    undoOpening.offer(`This replaced “${comparison.setup.title}”, which had unsaved changes.`, () => {
      replaceShown({ comparison, saved });
      for (const { form, own } of typos) setTypos(form, own);
      touched = true;
      setParams({ id: saved?.id }, 'replace');
    });
  }
  for (const { form } of typos) setTypos(form, []);
  undoEdits.clear();
  useComparison.setState({ ...next, opening: opening + 1 });
  touched = false;
}

export const showComparison = (comparison: Comparison, id?: string) =>
  replaceShown({ comparison, saved: id === undefined ? undefined : { id, comparison } });

const draft = tabDraft(createStore('tokenloupe-comparison', 'draft'), 'tokenloupe.compare-draft');
const draftSchema = z.object({
  comparison: comparisonSchema,
  id: z.optional(z.string()),
  isSaved: z.optional(z.boolean()),
});

export type ColumnOutcome = Comparison['outcomes'][string];

const isUnfinished = ({ state }: Sample) => state === 'waiting' || state === 'streaming';

/** Samples that are still coming take this state, for when nothing more will arrive. */
export const withoutUnfinished = (outcome: ColumnOutcome, end: Partial<Sample> = { state: 'stopped' }) => ({
  ...outcome,
  samples: outcome.samples.map((sample) => (isUnfinished(sample) ? { ...sample, ...end } : sample)),
});

async function restore(): Promise<void> {
  const stored = z.safeParse(draftSchema, await draft.load().catch(() => undefined)).data;
  if (stored) {
    const { comparison, id, isSaved } = stored;
    // A link opens what is saved, and not another tab's unsaved changes to it. Without its id the page fetches it.
    const followsLink = currentUrl().params.id !== undefined && !isReload();
    const saved = id && !followsLink ? { id, comparison: isSaved ? comparison : undefined } : undefined;
    useComparison.setState({ comparison, saved });
    touched = !isSaved;
  }
  useComparison.subscribe(({ comparison, saved }, before) => {
    touched = true;
    const isRunning = Object.values(comparison.outcomes).some(({ samples }) => samples.some(isUnfinished));
    if (isRunning && comparison.setup === before.comparison.setup) return;
    const outcomes = Object.fromEntries(
      Object.entries(comparison.outcomes).map(([id, own]) => [id, withoutUnfinished(own)]),
    );
    const value = { comparison: { ...comparison, outcomes }, id: saved?.id, isSaved: saved?.comparison === comparison };
    // Without storage only the draft is lost on a reload; Save does not depend on it.
    draft.save(z.encode(draftSchema, value)).catch(() => undefined);
  });
}

/** Settles once the last visit's comparison is back. */
export const comparisonRestored = once(restore);
