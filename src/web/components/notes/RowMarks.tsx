import './notes.css';
import { MessageSquareText } from 'lucide-react';
import { count } from '../../../core/support/words';
import type { Marks } from '../../../core/trace/notes';

export function RowMarks({ labels, notes }: Marks) {
  return (
    <>
      {labels.length > 0 && (
        <span className="tag label clip" title={labels.join(', ')}>
          {labels.join(', ')}
        </span>
      )}
      {notes.length > 0 && (
        <MessageSquareText
          className="has-notes"
          role="img"
          aria-hidden={false}
          aria-label={count(notes.length, 'note')}
        />
      )}
    </>
  );
}
