import { useEffect } from 'react';
import { type Doubts, describeUndecided, type RunInfo } from '../../../core/runs/run-source';
import { Notice } from '../../ui/feedback';
import { wantTokenizer } from './lent-tokenizer';

/** Says which rollouts a `text` or `tool` term has no answer for, and looks for a tokenizer that would give one. */
export function DoubtsNotice({ run, about, undecided }: Doubts & { run: RunInfo; about: string }) {
  useEffect(() => {
    if (undecided) wantTokenizer(run.id);
  }, [undecided, run.id]);
  if (!undecided) return null;
  return (
    <Notice tone="warning">
      {describeUndecided(undecided)}. They are left out of {about}. Open one to choose its tokenizer.
    </Notice>
  );
}
