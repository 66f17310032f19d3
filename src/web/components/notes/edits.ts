import { create } from 'zustand';
import type { NoteChange } from '../../../core/runs/notes';
import { errorText } from '../../../core/support/words';
import { marksByTrace } from '../../../core/trace/notes';
import { changeNotes, type NoteDraft } from '../../data/notes';
import { sourceOf } from '../../data/run-sources';
import { createUndo } from '../../ui/undo';

export const marksUndo = createUndo();

/** The note that is being written. */
export const useOpenDraft = create<{ draft?: NoteDraft }>(() => ({}));
export const openDraft = (draft: NoteDraft | undefined) => useOpenDraft.setState({ draft });

/** Why the last change that has no form of its own was not made. */
export const useMarksProblem = create<{ problem?: string }>(() => ({}));

let queue: Promise<unknown> = Promise.resolve();

/** Keys come faster than answers, and each must act on what the one before it left. */
export function inTurn(work: () => Promise<unknown>): Promise<unknown> {
  queue = queue.then(work).then(
    () => useMarksProblem.setState({ problem: undefined }),
    (error: unknown) => useMarksProblem.setState({ problem: errorText(error) }),
  );
  return queue;
}

/** `done` says what was done, beside the offer to undo it. */
export async function editMarks(runId: string, change: NoteChange, done: string): Promise<void> {
  await changeNotes(runId, change);
  marksUndo.offer(done, () => changeNotes(runId, { trace: change.trace, add: change.remove, remove: change.add }));
}

/** Turns a label on or off, or without `on` to what it is not. */
export const setLabel = (runId: string, trace: string, label: string, on?: boolean) =>
  inTurn(async () => {
    const marks = marksByTrace(await sourceOf(runId).notes()).get(trace);
    const has = marks?.labels.includes(label) ?? false;
    if (on === has) return;
    const labels = [label];
    await (has
      ? editMarks(runId, { trace, remove: { labels } }, `Took the label "${label}" off ${trace}.`)
      : editMarks(runId, { trace, add: { labels } }, `Labelled ${trace} "${label}".`));
  });
