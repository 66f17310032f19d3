import { useMutation } from '@tanstack/react-query';
import { describeAnchor } from '../../../core/trace/notes';
import { keepDraft, type NoteDraft } from '../../data/notes';
import { Button, TextArea } from '../../ui/controls';
import { keyLabel } from '../commands/table';
import { BarForm } from './BarForm';
import { editMarks, openDraft, useOpenDraft } from './edits';

export function NoteForm({ draft }: { draft: NoteDraft }) {
  const { run, trace, note, replaces } = draft;
  const isNews = (text: string) => text.trim() !== '' && text !== replaces?.text;
  const type = (text: string) => {
    const typed = { ...draft, note: { ...note, text } };
    openDraft(typed);
    keepDraft(typed, isNews(text));
  };
  const saving = useMutation({
    async mutationFn() {
      const add = { notes: [{ ...note, time: Math.round(Date.now() / 1000) }] };
      const change = { trace, add, remove: replaces && { notes: [replaces] } };
      await editMarks(run, change, `${replaces ? 'Changed' : 'Added'} a note on ${trace}.`);
      keepDraft(draft, false);
      return true;
    },
  });
  const canSave = isNews(note.text) && !saving.isPending;
  // A slow save may end after another note has been begun.
  const onClose = () => useOpenDraft.getState().draft?.note.id === note.id && openDraft(undefined);
  const title = `Note on ${describeAnchor(note.tokens)}`;
  return (
    <BarForm label={title} onSubmit={async () => canSave && saving.mutateAsync().catch(() => false)} onClose={onClose}>
      {(close) => (
        <>
          <div className="row">
            <strong>{title}</strong>
            <code className="grow clip muted">{note.tokens?.quote}</code>
          </div>
          <div className="row">
            <TextArea
              autoFocus
              aria-label="Note"
              className="grow"
              spellCheck
              readOnly={saving.isPending}
              value={note.text}
              onFocus={({ target }) => target.setSelectionRange(target.value.length, target.value.length)}
              onChange={type}
            />
            <Button type="submit" look="primary" title={keyLabel('send')} disabled={!canSave}>
              Save
            </Button>
            <Button onClick={close}>{isNews(note.text) ? 'Keep as a draft' : 'Close'}</Button>
          </div>
          {saving.error && (
            <p className="tone-error" role="alert">
              <strong>Not saved.</strong> {saving.error.message} Your text is kept in this browser.
            </p>
          )}
        </>
      )}
    </BarForm>
  );
}
