import { extent, scaleLinear } from 'd3';
import { GitCompareArrows, X } from 'lucide-react';
import { Fragment } from 'react';
import { MEMBERS_LISTED } from '../../../core/runs/group';
import type { RolloutRow, RunInfo } from '../../../core/runs/run-source';
import { ABSENT, count, decimal, integer, signed } from '../../../core/support/words';
import { useCommands } from '../../components/commands/handlers';
import { Link } from '../../components/Link';
import { nameOf } from '../../components/rollouts/columns';
import { useGroup } from '../../data/rows';
import { setParams, traceUrl } from '../../data/url';
import { IconButton } from '../../ui/controls';
import { EmptyState, ErrorState, Notice } from '../../ui/feedback';
import { Scrolling } from '../../ui/layout';
import { PreviewText } from './previews';
import { measured, outcomeOf, sampledOf } from './run-columns';

/** Each reply costs a read of its record. */
const REPLIES_SHOWN = 128;

export function GroupView({ run, group }: { run: RunInfo; group: string }) {
  const { data, error, refetch } = useGroup(run, group);
  const close = () => setParams({ group: undefined });
  useCommands({ deselect: close });
  const { members = [], size = 0, best, worst } = data ?? {};
  const [first] = members;
  const left = best ?? first;
  const right = worst ?? members.at(-1);
  const facts = [
    run.runs.length > 1 && first?.run,
    first?.split === 'eval' && 'evaluation',
    first?.env,
    first?.step != null && `step ${first.step}`,
    count(size, 'rollout'),
  ];
  return (
    <section className="column group-view" aria-label="Group">
      <header className="toolbar">
        <h2 className="clip" title={`Group ${group}`}>
          {first?.task ?? group}
        </h2>
        <span className="grow clip muted">{first && facts.filter(Boolean).join(' · ')}</span>
        {left && right && left !== right && (
          <Link className="button" to={() => traceUrl(run.id, left.id, { view: 'diff', against: right.id })}>
            <GitCompareArrows aria-hidden />
            {best ? 'Diff best and worst' : 'Diff first and last'}
          </Link>
        )}
        <IconButton icon={X} label="Close the group" onClick={close} />
      </header>
      {first?.zeroAdvantage && (
        <Notice tone="info">Every reward is the same, so no rollout has an advantage over the group.</Notice>
      )}
      {size > members.length && (
        <Notice tone="info">
          These are its first {integer(MEMBERS_LISTED)} rollouts{best && ', with its best and worst'}. The mean is of
          all {integer(size)}.
        </Notice>
      )}
      {error ? (
        <ErrorState title="The group could not be listed" error={error} onRetry={refetch} />
      ) : first ? (
        <Members run={run} members={members} average={data?.meanReward ?? undefined} />
      ) : (
        data && <EmptyState title="No such group">This run has no group “{group}”.</EmptyState>
      )}
    </section>
  );
}

function Members({ run, members, average }: { run: RunInfo; members: RolloutRow[]; average?: number }) {
  // Most rewards lie from 0 to 1. Always showing that much keeps a tiny spread looking tiny.
  const [low = 0, high = 1] = extent([0, 1, ...members.flatMap(({ reward }) => reward ?? [])]);
  const percent = scaleLinear([low, high], [0, 100]);
  const x = (reward: number) => `${percent(reward)}%`;
  // Rounded, or equal rewards would differ from their own mean in the last bit.
  const gapOf = ({ reward }: RolloutRow) =>
    reward === null || average === undefined ? null : Number((reward - average).toFixed(9));
  return (
    <Scrolling label="Rollouts of the group">
      {members[0] && (
        <p className="group-prompt">
          <PreviewText run={run} id={members[0].id} part="prompt" />
        </p>
      )}
      <table className="table members">
        <thead>
          <tr>
            <th>Rollout</th>
            <th className="number">Reward</th>
            <th className="reward-plot">
              <span className="row">
                <span>{decimal(low, Number.isInteger(low) ? 0 : 1)}</span>
                {average !== undefined && (
                  <span className="mean-label" style={{ left: x(average), translate: `-${x(average)}` }}>
                    mean {decimal(average, 2)}
                  </span>
                )}
                <span>{decimal(high, Number.isInteger(high) ? 0 : 1)}</span>
              </span>
            </th>
            <th className="number" title="Reward minus the group's mean, worked out here">
              − mean<small>derived</small>
            </th>
            <th className="number" title="As the trainer stored it, averaged over sampled tokens">
              Advantage<small>recorded</small>
            </th>
            <th className="number">Sampled</th>
            <th>Outcome</th>
          </tr>
        </thead>
        <tbody>
          {members.map((row, place) => (
            <Fragment key={row.order}>
              <tr>
                <td className="clip">
                  <Link to={() => traceUrl(run.id, row.id)} title={row.id}>
                    {nameOf(row)}
                  </Link>
                </td>
                <td className="number">{decimal(row.reward, 2)}</td>
                <td className="reward-plot">
                  <svg aria-hidden data-sign={Math.sign(gapOf(row) ?? 0)}>
                    {average !== undefined && <line className="mean" x1={x(average)} x2={x(average)} y2="100%" />}
                    {average !== undefined && row.reward !== null && (
                      <>
                        <line className="stem" x1={x(average)} x2={x(row.reward)} y1="50%" y2="50%" />
                        <circle cx={x(row.reward)} cy="50%" r={4} />
                      </>
                    )}
                  </svg>
                </td>
                <td className="number">{signed(gapOf(row), 2)}</td>
                <td className="number">
                  {row.advantage === null ? measured(row, run, ABSENT) : signed(row.advantage, 2)}
                </td>
                <td className="number">{measured(row, run, sampledOf(row))}</td>
                <td className="clip outcome">{outcomeOf(row)}</td>
              </tr>
              {place < REPLIES_SHOWN && (
                <tr className="reply">
                  <td colSpan={7}>
                    <PreviewText run={run} id={row.id} part="reply" />
                  </td>
                </tr>
              )}
            </Fragment>
          ))}
        </tbody>
      </table>
      {members.length > REPLIES_SHOWN && (
        <p className="group-prompt muted">Replies are shown for the first {REPLIES_SHOWN}.</p>
      )}
    </Scrolling>
  );
}
