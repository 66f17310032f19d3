import { narrowed, quoted } from '../../../core/runs/filter';
import type { Breakdown, RunInfo, ValueStats } from '../../../core/runs/run-source';
import { count, decimal, integer } from '../../../core/support/words';
import { Link } from '../../components/Link';
import { useRunQuery } from '../../data/run-query';
import { urlWith } from '../../data/url';
import { ErrorState, Loading } from '../../ui/feedback';
import { Scrolling } from '../../ui/layout';
import { DoubtsNotice } from './DoubtsNotice';
import type { RunViewProps } from './view-props';

const LISTED = 100;

interface Kind {
  title: string;
  by: string;
  /** Which rollouts it is about. */
  term?: string;
  /** The name of the line for rollouts without a value. */
  without: string;
  empty: string;
}

const KINDS: Kind[] = [
  { title: 'Errors', by: 'outcome', term: 'ok:false', without: 'No cause given', empty: 'No rollout failed.' },
  { title: 'Other endings', by: 'outcome', term: 'ok:true', without: 'Not recorded', empty: 'There are none.' },
  { title: 'Tools called', by: 'tool', without: 'No tool', empty: 'There are no rollouts with text.' },
];

const useBreakdown = (run: RunInfo, by: string | undefined, filter: string) =>
  useRunQuery(run, ['breakdown', by, filter], (source) => source.breakdown(by, filter));

export default function BreakdownView({ run, filter }: RunViewProps) {
  const { data: totals, error, refetch } = useBreakdown(run, undefined, filter);
  if (!totals && error) return <ErrorState title="The rollouts could not be counted" error={error} onRetry={refetch} />;
  if (!totals) return <Loading>Counting…</Loading>;
  return (
    <Scrolling label="Errors and tools">
      <div className="breakdowns">
        {KINDS.map((kind) => (
          <Shares key={kind.title} run={run} filter={filter} kind={kind} totals={totals} />
        ))}
      </div>
    </Scrolling>
  );
}

function Shares({ run, filter, kind, totals }: { run: RunInfo; filter: string; kind: Kind; totals: Breakdown }) {
  const scope = kind.term ? narrowed(filter, kind.term) : filter;
  const { data, error, refetch } = useBreakdown(run, kind.by, scope);
  const lines =
    data?.values.toSorted(
      (a, b) => Number(a.split === 'eval') - Number(b.split === 'eval') || b.rollouts - a.rollouts,
    ) ?? [];
  const shareOf = ({ split, rollouts }: ValueStats) =>
    (100 * rollouts) / (totals.values.find((total) => total.split === split)?.rollouts ?? rollouts);
  const filterOf = ({ value, split }: ValueStats) => {
    const own = narrowed(scope, value === null ? `${kind.by}:none` : `${kind.by}=${quoted(String(value))}`);
    return split ? narrowed(own, `split${split === 'eval' ? '=' : '!='}eval`) : own;
  };
  return (
    <section className="stack" aria-label={kind.title}>
      <h2>
        {kind.title}
        {data?.unread && <span className="muted">, so far: {count(data.unread, 'rollout')} to read</span>}
      </h2>
      {error && !data && <ErrorState title="They could not be counted" error={error} onRetry={refetch} />}
      {!data && !error && <Loading>Counting…</Loading>}
      <DoubtsNotice run={run} about="these counts" undecided={data?.undecided} />
      {data && !lines.length && !data.unread && <p className="small muted">{kind.empty}</p>}
      {lines.length > 0 && (
        <table className="table">
          <thead>
            <tr>
              <th>{kind.by === 'tool' ? 'Tool' : 'Outcome'}</th>
              <th className="number">Rollouts</th>
              <th
                className="number"
                colSpan={2}
                title="Of the rollouts that pass the filter; evaluation is counted apart"
              >
                Share
              </th>
              <th className="number" title="Their mean reward">
                Reward
              </th>
            </tr>
          </thead>
          <tbody>
            {lines.slice(0, LISTED).map((line) => (
              <tr key={JSON.stringify([line.value, line.split])}>
                <td className="clip">
                  {line.split === 'eval' && <span className="muted">eval </span>}
                  <Link
                    to={() => urlWith({ filter: filterOf(line), show: 'rollouts', group: undefined })}
                    title={filterOf(line)}
                  >
                    {line.value === null ? <i>{kind.without}</i> : line.value}
                  </Link>
                </td>
                <td className="number">{integer(line.rollouts)}</td>
                <td className="share-bar">
                  <i style={{ width: `${shareOf(line)}%` }} />
                </td>
                <td className="number">{decimal(shareOf(line), 1)}%</td>
                <td className="number">{decimal(line.reward, 2)}</td>
              </tr>
            ))}
          </tbody>
        </table>
      )}
      {lines.length > LISTED && <p className="small muted">And {count(lines.length - LISTED, 'rarer one')}.</p>}
    </section>
  );
}
