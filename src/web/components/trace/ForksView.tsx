import { useMemo } from 'react';
import { toUtf8 } from '../../../core/support/bytes';
import { at } from '../../../core/support/lists';
import { integer } from '../../../core/support/words';
import { tokenBytes } from '../../../core/text/clusters';
import { exactText } from '../../../core/text/exact-text';
import type { Vocabulary } from '../../../core/tokenizer/vocabulary';
import { describeForkCost, describeForkToken, explainFork, forkLabel } from '../../../core/trace/fork-words';
import type { Fork } from '../../../core/trace/forks';
import { type Message, sameMessage } from '../../../core/trace/message';
import { type Excerpt, messageDifference } from '../../../core/trace/message-difference';
import { Sequence } from '../../../core/trace/sequence';
import type { Trace } from '../../../core/trace/trace';
import { LinkButton } from '../../ui/controls';
import { EmptyState } from '../../ui/feedback';
import { Term } from '../../ui/Term';
import { VirtualList } from '../../ui/VirtualList';
import { ManualLink } from '../ManualLink';
import { drawBytes, idLabel, tokenLabel } from '../tokens/Glyphs';
import { selectFork } from './navigation';
import { selectAddress } from './selection';
import type { TraceViewProps } from './view-props';

const TOKENS_BEFORE = 6;
const TOKENS_AFTER = 32;

export default function ForksView({ trace, forks, selection, vocabulary }: TraceViewProps) {
  if (!forks.length)
    return (
      <EmptyState title="No forks">
        Every call extends the one before it, so this trace is a single branch.{' '}
        <ManualLink to="guides/fork.md">Why rollouts fork</ManualLink>
      </EmptyState>
    );
  const current = forks.findIndex((fork) => fork.branch === selection.branch);
  return (
    <VirtualList label="Forks" count={forks.length} estimatedHeight={200} current={current}>
      {(item) => <ForkCard trace={trace} fork={at(forks, item)} vocabulary={vocabulary} isCurrent={item === current} />}
    </VirtualList>
  );
}

interface ForkCardProps {
  trace: Trace;
  fork: Fork;
  vocabulary: Vocabulary | undefined;
  isCurrent: boolean;
}

function ForkCard({ trace, fork, vocabulary, isCurrent }: ForkCardProps) {
  const { offset } = fork;
  const branches = [
    { label: 'original', branch: fork.otherBranch, position: fork.otherOffset ?? 0 },
    { label: 'new', branch: fork.branch, position: offset ?? 0 },
  ].map((each) => ({ ...each, sequence: Sequence.ofBranch(trace, each.branch) }));
  const earlier = at(trace.nodes, fork.sibling).message;
  const added = at(trace.nodes, fork.node).message;
  const [earlierId, ownId] = branches.map(({ sequence, position }) => sequence.tokenIds(position, position + 1)[0]);
  const idsDiffer = offset !== null && earlierId !== undefined && ownId !== undefined && earlierId !== ownId;
  const differs = idsDiffer || fork.difference !== undefined;
  const where =
    offset === null
      ? `at node ${fork.node}; cannot tell at which token`
      : differs
        ? `first differs at ${describeForkToken(fork)}`
        : `no token differs in the first ${integer(offset)}`;
  return (
    <article className="entry fork" aria-current={isCurrent}>
      <header className="row">
        <h2>{forkLabel(fork)}</h2>
        {!fork.certain && !fork.hypothetical && fork.cause !== 'unknown' && (
          <Term name="Likely cause" className="tag">
            likely
          </Term>
        )}
        <LinkButton className="small" onClick={() => selectFork(trace, fork, offset === null ? 'messages' : 'tokens')}>
          branch {fork.branch}, {where}
        </LinkButton>
      </header>
      <p>{explainFork(trace, fork)}</p>
      {offset !== null && (
        <div className="fork-sides">
          {branches.map(({ label, branch, sequence, position }) => (
            <div key={branch} className="fork-side">
              <span className="small muted">
                {label}
                <br />
                branch {branch}
              </span>
              <TokenRun
                sequence={sequence}
                branch={branch}
                vocabulary={vocabulary}
                className="shared-run"
                start={Math.max(0, position - TOKENS_BEFORE)}
                end={position}
              />
              <TokenRun
                sequence={sequence}
                branch={branch}
                vocabulary={vocabulary}
                className={differs ? 'differing-run' : 'ended-run'}
                start={position}
                end={position + TOKENS_AFTER}
              />
            </div>
          ))}
        </div>
      )}
      {!differs && !sameMessage(earlier, added) && <MessageDifference earlier={earlier} later={added} />}
      <p className="small muted">{describeForkCost(fork)}</p>
    </article>
  );
}

function MessageDifference({ earlier, later }: { earlier: Message; later: Message }) {
  const sides = useMemo(() => messageDifference(earlier, later), [earlier, later]);
  const draw = ({ before, changed, after }: Excerpt) => (
    <dd className="mono">
      {before}
      {changed && <mark data-text={changed}>{drawBytes(toUtf8(changed), false)}</mark>}
      {after}
    </dd>
  );
  return (
    <dl className="facts">
      <dt>Earlier message</dt>
      {draw(sides.earlier)}
      <dt>This message</dt>
      {draw(sides.later)}
    </dl>
  );
}

interface TokenRunProps {
  sequence: Sequence;
  branch: number;
  vocabulary: Vocabulary | undefined;
  className: string;
  start: number;
  end: number;
}

function TokenRun({ sequence, branch, vocabulary, className, start, end }: TokenRunProps) {
  const tokens = [...sequence.slices(start, end)].flatMap(({ span, from, to }) =>
    Array.from({ length: to - from }, (_, i) => ({ span, offset: from + i })),
  );
  return (
    <div className={`token-run ${className}`}>
      {tokens.map(({ span, offset }) => {
        const label = tokenLabel(span.node, offset, vocabulary);
        const id = idLabel(span.node.tokenIds[offset]);
        return (
          <button
            key={span.start + offset}
            type="button"
            tabIndex={-1}
            data-text={exactText(tokenBytes(span.node, offset, vocabulary))}
            onClick={() => selectAddress({ node: span.nodeId, offset }, branch)}
          >
            <bdi>{label}</bdi>
            {label !== id && <small>{id.slice(1)}</small>}
          </button>
        );
      })}
      {end > sequence.length && <span className="small muted">ends</span>}
    </div>
  );
}
