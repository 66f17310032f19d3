import { skipToken, useQuery } from '@tanstack/react-query';
import { create } from 'zustand';
import { persist } from 'zustand/middleware';
import type { NoteChange } from '../../core/runs/notes';
import type { RunInfo } from '../../core/runs/run-source';
import type { Note } from '../../core/trace/note-schema';
import { marksByTrace } from '../../core/trace/notes';
import { keys } from './freshness';
import { queryClient } from './query-client';
import { sourceOf } from './run-sources';

const keyOf = (runId: string | undefined) => keys.run(runId, 'notes');

/** A run's labels and notes, by trace. */
export const useNotes = (run: RunInfo | undefined) =>
  useQuery({
    queryKey: keyOf(run?.id),
    queryFn: run ? () => sourceOf(run.id).notes() : skipToken,
    select: marksByTrace,
    // Nothing else tells of what another tab has stored in the browser.
    refetchOnWindowFocus: 'always',
  });

export async function changeNotes(runId: string, change: NoteChange): Promise<void> {
  const notes = await sourceOf(runId).changeNotes(change);
  await queryClient.cancelQueries({ queryKey: keyOf(runId) });
  queryClient.setQueryData(keyOf(runId), notes);
}

export interface NoteDraft {
  run: string;
  trace: string;
  note: Note;
  replaces?: Note;
}

/** A note stays here, in the browser, from its first character until it has been saved or discarded. */
export const useNoteDrafts = create<{ drafts: NoteDraft[] }>()(
  persist(() => ({ drafts: [] as NoteDraft[] }), { name: 'tokenloupe.note-drafts', version: 1 }),
);

// Each tab writes all the drafts, so it must first have what the others wrote.
globalThis.addEventListener?.('storage', () => void useNoteDrafts.persist.rehydrate());

export function keepDraft(draft: NoteDraft, isKept = true): void {
  useNoteDrafts.setState(({ drafts }) => ({
    drafts: [...drafts.filter(({ note }) => note.id !== draft.note.id), ...(isKept ? [draft] : [])],
  }));
}
