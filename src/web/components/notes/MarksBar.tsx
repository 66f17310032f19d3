import './notes.css';
import { X } from 'lucide-react';
import { useState } from 'react';
import { useStore } from 'zustand';
import type { RunInfo } from '../../../core/runs/run-source';
import { useNotes } from '../../data/notes';
import { usePreferences } from '../../data/preferences';
import { IconButton } from '../../ui/controls';
import { ErrorNotice, Notice } from '../../ui/feedback';
import { UndoNotice } from '../../ui/undo';
import { useCommands } from '../commands/handlers';
import { inTurn, marksUndo, setLabel, useMarksProblem, useOpenDraft } from './edits';
import { LabelForm } from './LabelForm';
import { NoteForm } from './NoteForm';

/** Where the current rollout is labelled and its notes are written. It goes below its pane, so that it moves no row. */
export function MarksBar({ run, traceId }: { run: RunInfo; traceId: string | undefined }) {
  const { data, error, refetch } = useNotes(run);
  const problem = useMarksProblem((state) => state.problem);
  const canUndo = useStore(marksUndo.store, ({ offers }) => offers.length > 0);
  const { draft } = useOpenDraft();
  const [isChoosing, setChoosing] = useState(false);
  useCommands({
    label: traceId !== undefined && (() => setLabel(run.id, traceId, usePreferences.getState().label)),
    chooseLabel: traceId !== undefined && (() => setChoosing(true)),
    undoMark: (canUndo || traceId !== undefined) && (() => inTurn(marksUndo.undoLast)),
  });
  const dismiss = () => useMarksProblem.setState({ problem: undefined });
  return (
    <div className="marks-bar">
      {problem ? (
        <Notice tone="error" actions={<IconButton icon={X} label="Dismiss" onClick={dismiss} />}>
          <strong>That change was not saved.</strong> {problem}
        </Notice>
      ) : error && !data ? (
        <ErrorNotice title="Labels and notes are not shown" error={error} onRetry={refetch} />
      ) : (
        <UndoNotice of={marksUndo} />
      )}
      {isChoosing && traceId !== undefined && (
        <LabelForm run={run} traceId={traceId} onClose={() => setChoosing(false)} />
      )}
      {draft?.run === run.id && draft.trace === traceId && <NoteForm key={draft.note.id} draft={draft} />}
    </div>
  );
}
