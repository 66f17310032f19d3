import {
  countSkipped,
  countUnfinished,
  describeSkipped,
  type RunInfo,
  summariseSkipped,
} from '../../../core/runs/run-source';
import { integer } from '../../../core/support/words';
import { CopyButton } from '../../ui/clipboard';
import { Notice } from '../../ui/feedback';

/** A longer list starts folded, to leave the room to the rollouts. */
const LISTED_AT_ONCE = 2;

/** Half-written lines come and go in a live run, and would move the table, so they are listed only on request. */
export function SkippedRecords({ run, withUnfinished }: { run: RunInfo; withUnfinished: boolean }) {
  const { rollouts } = run;
  const skippedCount = run.skippedCount - (withUnfinished ? 0 : countUnfinished(run));
  const skipped = run.skipped.filter(({ mayBeFinished }) => withUnfinished || !mayBeFinished);
  const lines = skipped.toSorted((a, b) => Number(!a.isUnread) - Number(!b.isUnread)).map(describeSkipped);
  const unlisted = skippedCount - countSkipped(skipped);
  if (!skippedCount) return null;
  return (
    <Notice tone="warning" actions={<CopyButton label="Copy the list" text={() => lines.join('\n')} />}>
      <details className="skipped" open={!rollouts || lines.length <= LISTED_AT_ONCE}>
        <summary>
          <strong>{summariseSkipped({ skipped, skippedCount })}.</strong>{' '}
          {rollouts > 0 && `The other ${integer(rollouts)} loaded.`}
        </summary>
        <ul className="mono">
          {[...new Set(lines)].map((line) => (
            <li key={line}>{line}</li>
          ))}
          {unlisted > 0 && <li>and {integer(unlisted)} more</li>}
        </ul>
      </details>
    </Notice>
  );
}
