import { useQuery } from '@tanstack/react-query';
import { greatest, sort } from 'd3';
import { type FormEvent, useEffect, useMemo, useState } from 'react';
import { alignMessages, type MessagePair } from '../../../core/compare/align-messages';
import { changedOffsets, changesBetween } from '../../../core/compare/token-diff';
import { parseUrl } from '../../../core/links/url-schema';
import type { RunInfo } from '../../../core/runs/run-source';
import { toUtf8 } from '../../../core/support/bytes';
import { at } from '../../../core/support/lists';
import { count, decimal, integer } from '../../../core/support/words';
import { findMismatch } from '../../../core/text/fit';
import type { Vocabulary } from '../../../core/tokenizer/vocabulary';
import { describeDifference } from '../../../core/trace/align';
import { promptNode } from '../../../core/trace/commit';
import { finalBranch, graphOf } from '../../../core/trace/graph';
import { wholeText } from '../../../core/trace/message';
import { UNKNOWN_ID } from '../../../core/trace/node';
import { replyStart } from '../../../core/trace/reply';
import { Sequence, type Span } from '../../../core/trace/sequence';
import { type Trace, totalReward } from '../../../core/trace/trace';
import { ManualLink } from '../../components/ManualLink';
import { nameOf } from '../../components/rollouts/columns';
import { PLAIN } from '../../components/tokens/scales';
import { TokenStretch } from '../../components/tokens/TokenStretch';
import { roleLabel } from '../../components/trace/describe';
import { selectAddress } from '../../components/trace/selection';
import type { TraceViewProps } from '../../components/trace/view-props';
import { useGroup } from '../../data/rows';
import { traceQuery } from '../../data/runs';
import { setParams, useParam, useTraceId } from '../../data/url';
import { Button, Select, TextInput } from '../../ui/controls';
import { EmptyState, ErrorState, Loading } from '../../ui/feedback';
import { VirtualList } from '../../ui/VirtualList';
import './replay.css';

/** The other rollouts of the trace's group, best first. */
function usePeers(run: RunInfo, { id, episode }: Trace) {
  const { data: group, error, refetch } = useGroup(run, episode.group);
  const rankOf = (reward: number | null) => {
    const rank = reward === group?.best?.reward ? ', best' : reward === group?.worst?.reward ? ', worst' : '';
    return rank && !run.indexed ? `${rank} so far` : rank;
  };
  const peers = sort(group?.members ?? [], ({ reward }) => -(reward ?? -Infinity))
    .filter((row) => row.id !== id)
    .map((row) => ({ ...row, label: `${nameOf(row)}: reward ${decimal(row.reward, 2)}${rankOf(row.reward)}` }));
  return { peers, error, refetch, loading: episode.group !== undefined && !group && !error };
}

/** With no branch or token chosen, moves the selection to the branch with the final answer. */
function useFinalBranchByDefault({ trace, selection }: TraceViewProps): void {
  const chosen = [useParam('branch'), useParam('node')].some((value) => value !== undefined);
  // The previous trace stays on screen while the next one loads.
  const isCurrent = useTraceId() === trace.id;
  const branch = finalBranch(trace);
  const moves = isCurrent && !chosen && branch !== selection.branch;
  useEffect(() => {
    if (moves) setParams({ branch }, 'replace');
  }, [moves, branch]);
}

/** Stands in the menu for a trace outside the group, whose id a rollout of the group may have too. */
const OUTSIDE = '';

export default function DiffView({ view, run }: { view: TraceViewProps; run: RunInfo }) {
  const { trace, selection, vocabulary } = view;
  useFinalBranchByDefault(view);
  const { peers, loading, ...group } = usePeers(run, trace);
  const ownBranches = graphOf(trace).leaves.length;
  // With nothing chosen: the rollout that was judged most differently, else another branch, else any peer.
  const rewardDistance = (reward: number | null) =>
    Math.abs((reward ?? Number.NaN) - (totalReward(trace) ?? Number.NaN)) || 0;
  const farthest = greatest(peers, ({ reward }) => rewardDistance(reward));
  const usual = ownBranches > 1 && !rewardDistance(farthest?.reward ?? null) ? trace.id : farthest?.id;
  const otherId = useParam('against') ?? (loading || group.error ? undefined : usual);
  const otherRun = useParam('againstRun');
  const mayBeInRun = (otherRun ?? run.id) === run.id;
  const isOwn = mayBeInRun && otherId === trace.id;
  const query = useQuery({
    ...traceQuery(otherRun, otherId ?? '', run.id),
    enabled: otherId !== undefined && !isOwn,
    placeholderData: undefined,
  });
  const other = isOwn ? trace : query.data?.trace;
  const branches = other ? graphOf(other).leaves.length : 0;
  const final = other ? finalBranch(other) : 0;
  const isShownAlready = isOwn && branches > 1 && final === selection.branch;
  const branch = useParam('againstBranch') ?? (isShownAlready ? Number(final === 0) : final);
  const hasBranch = branch >= 0 && branch < branches;
  const right = useMemo(() => other && hasBranch && Sequence.ofBranch(other, branch), [other, hasBranch, branch]);

  const [typed, setTyped] = useState('');
  const choose = (against: string, againstRun?: string) =>
    setParams({ against, againstRun, againstBranch: undefined }, 'replace');
  const chooseTyped = (event: FormEvent) => {
    event.preventDefault();
    // A pasted link may be from another host, or from a static one, where the URL follows a `#`.
    const link = parseUrl(/(?:^|\/)trace\/(?!.*\/trace\/).*/.exec(typed.trim())?.[0] ?? '/');
    choose(link.traceId ?? typed.trim(), link.params.run);
  };
  const choices = new Map([
    ...(ownBranches > 1 ? [[trace.id, 'This rollout'] as const] : []),
    ...peers.map(({ id, label }) => [id, label] as const),
  ]);
  const chosen = otherId && mayBeInRun && choices.has(otherId) ? otherId : OUTSIDE;
  if (otherId && chosen === OUTSIDE) choices.set(OUTSIDE, otherId);
  return (
    <>
      <form className="toolbar" onSubmit={chooseTyped}>
        <span className="muted">Against</span>
        {otherId && (
          <Select aria-label="Rollout to compare with" value={chosen} options={[...choices]} onChange={choose} />
        )}
        {branches > 1 && hasBranch && (
          <Select
            aria-label="Its branch"
            value={String(branch)}
            options={Array.from(
              { length: branches },
              (_, each) => [String(each), `branch ${each}${each === final ? ', final answer' : ''}`] as const,
            )}
            onChange={(next) => setParams({ againstBranch: Number(next) }, 'replace')}
          />
        )}
        <TextInput
          className="grow"
          aria-label="Any other trace"
          placeholder={`${otherId ? 'or paste' : 'Paste'} any trace's id or link`}
          value={typed}
          onChange={setTyped}
        />
      </form>
      {query.error && !isOwn ? (
        <ErrorState title="The other trace could not be opened" error={query.error} onRetry={query.refetch} />
      ) : group.error && !otherId ? (
        <ErrorState title="The group could not be listed" error={group.error} onRetry={group.refetch} />
      ) : branches > 0 && !hasBranch ? (
        <EmptyState
          title={`The other rollout has no branch ${branch}`}
          actions={<Button onClick={() => setParams({ againstBranch: undefined })}>Use its final answer</Button>}
        >
          It has {count(branches, 'branch', 'branches')}, numbered from 0.
        </EmptyState>
      ) : right ? (
        <Aligned left={selection.sequence} right={right} vocabulary={vocabulary} branch={selection.branch} />
      ) : loading || query.isLoading ? (
        <Loading>Reading the other trace…</Loading>
      ) : (
        <EmptyState title="Nothing to compare with">
          {other
            ? 'The other rollout has no messages.'
            : 'This rollout has one branch and no group. Paste the id or link of any open trace above.'}{' '}
          <ManualLink to="replay.md#diff">More about Diff</ManualLink>
        </EmptyState>
      )}
    </>
  );
}

function Aligned({
  left,
  right,
  vocabulary,
  branch,
}: {
  left: Sequence;
  right: Sequence;
  vocabulary?: Vocabulary;
  branch: number;
}) {
  const { rows, hasOtherVocabulary } = useMemo(() => {
    const folded: (MessagePair | MessagePair[])[] = [];
    for (const pair of alignMessages(left, right)) {
      const last = folded.at(-1);
      if (pair.same && Array.isArray(last)) last.push(pair);
      else folded.push(pair.same ? [pair] : pair);
    }
    return {
      rows: folded,
      hasOtherVocabulary: vocabulary !== undefined && findMismatch(right.trace, vocabulary) !== undefined,
    };
  }, [left, right, vocabulary]);
  return (
    <>
      <div className="diff-row diff-head small">
        {[left, right].map(({ trace, length }, side) => (
          <span key={side} className="clip">
            <strong>{side ? 'Other' : 'This'}</strong>{' '}
            <span className="muted">
              reward {decimal(totalReward(trace), 2)} · {length ? count(length, 'token') : 'no tokens'}
            </span>
          </span>
        ))}
      </div>
      <VirtualList label="Aligned messages" count={rows.length} estimatedHeight={100}>
        {(item) => {
          const row = at(rows, item);
          if (!Array.isArray(row))
            return (
              <Pair
                pair={row}
                vocabulary={vocabulary}
                branch={branch}
                byText={hasOtherVocabulary || !left.length || !right.length}
              />
            );
          const tokens = (row.at(-1)?.left?.end ?? 0) - (row[0]?.left?.start ?? 0);
          return (
            <p className="diff-same small muted">
              {count(row.length, 'equal message')}
              {tokens > 0 && `, ${count(tokens, 'token')}`}
            </p>
          );
        }}
      </VirtualList>
    </>
  );
}

/** A message's tokens, or its words standing in for them. */
function unitsOf(span: Span | undefined, byText: boolean) {
  if (span && !byText && span.end > span.start && !span.node.tokenIds.includes(UNKNOWN_ID))
    return { node: span.node, keys: [...span.node.tokenIds] as (number | string)[] };
  const words = span ? (wholeText(span.node.message).match(/\s*\S+|\s+/g) ?? []) : [];
  return {
    node: promptNode({ ids: new Int32Array(words.length).fill(UNKNOWN_ID), pieces: words.map(toUtf8) }),
    keys: words,
  };
}

function Pair({
  pair,
  vocabulary,
  byText,
  branch,
}: {
  pair: MessagePair;
  vocabulary?: Vocabulary;
  byText: boolean;
  branch: number;
}) {
  const difference = byText ? undefined : pair.replies?.difference;
  const halves = useMemo(() => {
    const units = { left: unitsOf(pair.left, byText), right: unitsOf(pair.right, byText) };
    const inTokens = units.left.node === pair.left?.node && units.right.node === pair.right?.node;
    // Before two replies part, what only one of them has is a gap in the other, and no change.
    const startOf = (side: 'left' | 'right') =>
      inTokens && difference ? replyStart(units[side].node) + difference[side] : 0;
    const isUnlocated = inTokens && pair.replies && !difference;
    const hunks =
      pair.left && pair.right && !isUnlocated
        ? changesBetween(units.left.keys.slice(startOf('left')), units.right.keys.slice(startOf('right')))
        : [];
    return (['left', 'right'] as const).map((side) => ({
      side,
      span: pair[side],
      node: units[side].node,
      first: hunks[0] && startOf(side) + hunks[0][side][0],
      marked: new Set([...changedOffsets(hunks, side)].map((offset) => startOf(side) + offset)),
    }));
  }, [pair, byText, difference]);
  return (
    <div className="diff-row">
      {halves.map(({ side, span, node, first, marked }) => {
        if (!span) return <div key={side} className="diff-absent" />;
        const hasOwnTokens = node === span.node;
        // A long shared opening is folded, so that the first difference is on screen.
        const from = Math.max(0, (first ?? 0) > 80 ? (first ?? 0) - 40 : 0);
        const onSelect =
          side === 'left' && hasOwnTokens
            ? (offset: number) => selectAddress({ node: span.nodeId, offset }, branch, 'replace')
            : undefined;
        return (
          <div key={side}>
            <p className="small muted">
              <strong>{roleLabel(span.node)}</strong>{' '}
              {first === undefined
                ? pair.left && pair.right
                  ? pair.replies?.shared.length
                    ? 'cannot tell which token differs'
                    : 'differs outside its text'
                  : 'only here'
                : hasOwnTokens
                  ? `differs from token ${integer(span.start + first)}${difference ? ` (${describeDifference(difference)})` : ''}`
                  : 'differs, by words'}
            </p>
            {from > 0 && (
              <TokenStretch
                node={node}
                vocabulary={vocabulary}
                onSelect={onSelect}
                from={0}
                to={from}
                limit={0}
                endMatters
              />
            )}
            <TokenStretch
              node={node}
              vocabulary={vocabulary}
              marked={marked}
              onSelect={onSelect}
              from={from}
              to={node.tokenIds.length}
              limit={500}
              scale={PLAIN}
            />
          </div>
        );
      })}
    </div>
  );
}
