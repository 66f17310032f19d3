import { useMutation } from '@tanstack/react-query';
import { type KeyboardEvent, useState } from 'react';
import { describeAnchor } from '../../../core/trace/notes';
import { keepDraft, type NoteDraft } from '../../data/notes';
import { Button, TextArea } from '../../ui/controls';
import { Dialog } from '../../ui/Dialog';
import { Notice } from '../../ui/feedback';
import { keyLabel } from '../commands/table';
import { editMarks } from './edits';

export default function NoteDialog({ draft: opened, onClose }: { draft: NoteDraft; onClose(): void }) {
  const [draft, setDraft] = useState(opened);
  const { run, trace, note, replaces } = draft;
  const isNews = (text: string) => text.trim() !== '' && text !== replaces?.text;
  const type = (text: string) => {
    const typed = { ...draft, note: { ...note, text } };
    setDraft(typed);
    keepDraft(typed, isNews(text));
  };
  const saving = useMutation({
    async mutationFn() {
      const add = { notes: [{ ...note, time: Math.round(Date.now() / 1000) }] };
      const change = { trace, add, remove: replaces && { notes: [replaces] } };
      await editMarks(run, change, `${replaces ? 'Changed' : 'Added'} a note on ${trace}.`);
      keepDraft(draft, false);
    },
  });
  const canSave = isNews(note.text) && !saving.isPending;
  const save = () => canSave && saving.mutate(undefined, { onSuccess: onClose });
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) save();
  };
  return (
    <Dialog title={`Note on ${describeAnchor(note.tokens)}`} onClose={onClose}>
      {note.tokens?.quote && <blockquote className="note-quote">{note.tokens.quote}</blockquote>}
      <TextArea
        autoFocus
        aria-label="Note"
        rows={5}
        spellCheck
        readOnly={saving.isPending}
        value={note.text}
        onFocus={({ target }) => target.setSelectionRange(target.value.length, target.value.length)}
        onChange={type}
        onKeyDown={onKeyDown}
      />
      {saving.error && (
        <Notice tone="error">
          <strong>Not saved.</strong> {saving.error.message} Your text is kept in this browser until it is.
        </Notice>
      )}
      <div className="row">
        <Button look="primary" title={keyLabel('send')} disabled={!canSave} onClick={save}>
          Save
        </Button>
        <Button onClick={onClose}>{isNews(note.text) ? 'Keep as a draft' : 'Close'}</Button>
      </div>
    </Dialog>
  );
}
