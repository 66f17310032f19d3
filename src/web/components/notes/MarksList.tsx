import './notes.css';
import { type ReactNode, useMemo } from 'react';
import { NO_SELECTION } from '../../../core/links/url-schema';
import { branchThrough } from '../../../core/trace/graph';
import type { Note } from '../../../core/trace/note-schema';
import { describeAnchor, findAnchor, type Marks } from '../../../core/trace/notes';
import type { Trace } from '../../../core/trace/trace';
import { setParams } from '../../data/url';
import { LinkButton } from '../../ui/controls';
import { Section } from '../../ui/layout';

interface MarksListProps {
  trace: Trace;
  marks: Marks;
  /** Without these it is read-only. */
  controls?: { heading: ReactNode; ofLabel(label: string): ReactNode; ofNote(note: Note): ReactNode };
  children?: ReactNode;
}

export function MarksList({ trace, marks: { labels, notes }, controls, children }: MarksListProps) {
  return (
    <Section
      title="Labels and notes"
      className="notes"
      aside={<span className="note-actions">{controls?.heading}</span>}
    >
      {labels.length > 0 && (
        <div className="row wrap">
          {labels.map((label) => (
            <span key={label} className="tag label">
              {label}
              {controls?.ofLabel(label)}
            </span>
          ))}
        </div>
      )}
      {notes
        .toSorted((a, b) => (a.tokens?.start ?? -1) - (b.tokens?.start ?? -1))
        .map((note) => (
          <NoteItem key={note.id} trace={trace} note={note}>
            {controls?.ofNote(note)}
          </NoteItem>
        ))}
      {children}
    </Section>
  );
}

export function NoteItem({
  trace,
  note: { text, tokens },
  children,
}: {
  trace: Trace;
  note: Note;
  children: ReactNode;
}) {
  const path = useMemo(() => tokens && findAnchor(trace, tokens), [trace, tokens]);
  const reveal =
    path &&
    tokens &&
    (() =>
      setParams({
        ...NO_SELECTION,
        view: 'tokens',
        branch: branchThrough(trace, path.lastNode),
        ...path.addressAt(tokens.start),
        from: tokens.end - tokens.start > 1 ? tokens.end - 1 : undefined,
      }));
  return (
    <div className="note">
      <div className="row">
        <span className="grow muted">
          On {reveal ? <LinkButton onClick={reveal}>{describeAnchor(tokens)}</LinkButton> : describeAnchor(tokens)}
        </span>
        <span className="note-actions">{children}</span>
      </div>
      {tokens && !path && (
        <p className="tone-warning">The rollout no longer has the tokens that this was written on.</p>
      )}
      {tokens?.quote && <blockquote className="note-quote">{tokens.quote}</blockquote>}
      <p>{text}</p>
    </div>
  );
}
