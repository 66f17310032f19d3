import { MessageSquarePlus, Pencil, Tag, X } from 'lucide-react';
import { useEffect } from 'react';
import type { RunInfo } from '../../../core/runs/run-source';
import { newId } from '../../../core/support/ids';
import { ellipsis } from '../../../core/support/words';
import { textOfRange } from '../../../core/text/exact-text';
import type { Anchor, Note } from '../../../core/trace/note-schema';
import { anchorOf, type Marks, NO_MARKS } from '../../../core/trace/notes';
import type { Trace } from '../../../core/trace/trace';
import { keepDraft, type NoteDraft, useNoteDrafts } from '../../data/notes';
import { DeleteButton, IconButton } from '../../ui/controls';
import { CommandButton } from '../commands/CommandButton';
import { useCommands } from '../commands/handlers';
import type { TraceViewProps } from '../trace/view-props';
import { editMarks, inTurn, marksUndo, openDraft, setLabel } from './edits';
import { MarksList, NoteItem } from './MarksList';

const QUOTED_TOKENS = 200;
const QUOTED_CHARACTERS = 200;

function selectedAnchor({ selection: { sequence, range }, vocabulary }: TraceViewProps): Anchor | undefined {
  if (!range) return undefined;
  const quoted = { ...range, end: Math.min(range.end, range.start + QUOTED_TOKENS) };
  const { text, undecoded } = textOfRange(sequence, quoted, vocabulary);
  return anchorOf(sequence, range, undecoded ? undefined : ellipsis(text, QUOTED_CHARACTERS));
}

const placeOf = (tokens: Anchor | undefined) => [tokens?.start, tokens?.digest].join();

interface MarksEditorProps {
  run: RunInfo;
  trace: Trace;
  marks?: Marks;
  view?: TraceViewProps;
}

export function MarksEditor({ run, trace, marks = NO_MARKS, view }: MarksEditorProps) {
  const drafts = useNoteDrafts((state) => state.drafts).filter(
    (each) => each.run === run.id && each.trace === trace.id,
  );
  // The form would otherwise take the keyboard when its rollout is next passed.
  useEffect(() => () => openDraft(undefined), [run.id, trace.id]);
  const write = (tokens: Anchor | undefined, replaces?: Note) =>
    openDraft(
      drafts.find((each) => each.replaces?.id === replaces?.id && placeOf(each.note.tokens) === placeOf(tokens)) ?? {
        run: run.id,
        trace: trace.id,
        note: { id: newId(), text: replaces?.text ?? '', time: 0, tokens },
        replaces,
      },
    );
  useCommands({ addNote: () => write(view && selectedAnchor(view)) });
  const remove = (note: Note) =>
    inTurn(() => editMarks(run.id, { trace: trace.id, remove: { notes: [note] } }, `Deleted a note on ${trace.id}.`));
  const discard = (draft: NoteDraft) => {
    keepDraft(draft, false);
    openDraft(undefined);
    marksUndo.offer('Discarded a draft.', () => keepDraft(draft));
  };
  const controls = {
    heading: (
      <>
        <CommandButton id="chooseLabel" icon={Tag} />
        <CommandButton id="addNote" icon={MessageSquarePlus} />
      </>
    ),
    ofLabel: (label: string) => (
      <IconButton
        once
        icon={X}
        label={`Remove the label ${label}`}
        onClick={() => setLabel(run.id, trace.id, label, false)}
      />
    ),
    ofNote: (note: Note) => (
      <>
        <IconButton icon={Pencil} label="Edit the note" onClick={() => write(note.tokens, note)} />
        <DeleteButton label="Delete the note" onClick={() => remove(note)} />
      </>
    ),
  };
  return (
    <MarksList trace={trace} marks={marks} controls={controls}>
      {drafts.map((draft) => (
        <NoteItem key={draft.note.id} trace={trace} note={draft.note}>
          <span className="tone-warning">Not saved</span>
          <IconButton icon={Pencil} label="Go on with the draft" onClick={() => openDraft(draft)} />
          <DeleteButton label="Discard the draft" onClick={() => discard(draft)} />
        </NoteItem>
      ))}
    </MarksList>
  );
}
