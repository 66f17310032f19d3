import { Fragment, useMemo } from 'react';
import { changedOffsets, changesBetween, type Hunk } from '../../../core/compare/token-diff';
import { count, integer } from '../../../core/support/words';
import type { Vocabulary } from '../../../core/tokenizer/vocabulary';
import type { TraceNode } from '../../../core/trace/node';
import { TokenStretch } from './TokenStretch';
import './token-diff.css';

export interface DiffSide {
  label: string;
  node: TraceNode;
  /** One for each token, equal where the tokens are. */
  keys: ArrayLike<number | string>;
  vocabulary: Vocabulary | undefined;
}

const CONTEXT = 12;
const MAX_GROUPS = 20;

/** Changes that lie close together, as one group with some context either side. */
function groupHunks(hunks: Hunk[]): Hunk[][] {
  const groups: Hunk[][] = [];
  for (const hunk of hunks) {
    const last = groups.at(-1);
    if (last && hunk.left[0] - (last.at(-1)?.left[1] ?? 0) <= 2 * CONTEXT) last.push(hunk);
    else groups.push([hunk]);
  }
  return groups;
}

/** Where two runs of tokens differ, side by side, with what lies between them folded. */
export function TokenDiff({ left, right }: { left: DiffSide; right: DiffSide }) {
  const groups = useMemo(() => groupHunks(changesBetween(left.keys, right.keys)), [left.keys, right.keys]);
  return (
    <div className="token-diff">
      {groups.slice(0, MAX_GROUPS).map((hunks, group) => (
        <Fragment key={group}>
          {(['left', 'right'] as const).map((side) => {
            const { node, label, vocabulary } = side === 'left' ? left : right;
            const start = hunks[0]?.[side][0] ?? 0;
            const end = hunks.at(-1)?.[side][1] ?? 0;
            const marked = changedOffsets(hunks, side);
            return (
              <div key={side}>
                <p className="small muted">
                  {label}, at token {integer(start)}:{' '}
                  {marked.size ? `${count(marked.size, 'token')} of its own` : 'nothing of its own'}
                </p>
                <TokenStretch
                  node={node}
                  vocabulary={vocabulary}
                  marked={marked}
                  from={Math.max(0, start - CONTEXT)}
                  to={Math.min(node.tokenIds.length, end + CONTEXT)}
                  limit={300}
                />
              </div>
            );
          })}
        </Fragment>
      ))}
      {groups.length > MAX_GROUPS && (
        <p className="small muted">and {count(groups.length - MAX_GROUPS, 'more difference')}</p>
      )}
    </div>
  );
}
