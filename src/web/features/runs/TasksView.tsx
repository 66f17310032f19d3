// biome-ignore-all lint/a11y/useSemanticElements: a virtualised table cannot be a table element
// biome-ignore-all lint/a11y/useFocusableInteractive: rows of a table are not interactive
import clsx from 'clsx';
import { max, mean } from 'd3';
import { ArrowLeftRight } from 'lucide-react';
import { type ReactNode, useMemo, useRef } from 'react';
import { urlOf } from '../../../core/links/url-schema';
import { quoted, withTerm } from '../../../core/runs/filter';
import type { RunInfo, TaskStats } from '../../../core/runs/run-source';
import { at, sum } from '../../../core/support/lists';
import { ABSENT, count, decimal, integer, signed } from '../../../core/support/words';
import { Link } from '../../components/Link';
import { ManualLink } from '../../components/ManualLink';
import { type Column, gridOf } from '../../components/rollouts/columns';
import { SortHeader } from '../../components/rollouts/SortHeader';
import { useRunQuery } from '../../data/run-query';
import { setParams, traceUrl, useParam } from '../../data/url';
import { Button } from '../../ui/controls';
import { EmptyState, ErrorState, Loading } from '../../ui/feedback';
import { useRowWindow } from '../../ui/row-window';
import { pairTasks, type SortValue, sortPairs, type TaskPair } from './task-pairs';
import type { RunViewProps } from './view-props';

interface Compared {
  own: RunInfo;
  other: RunInfo;
  filter: string;
  largestDifference: number;
}

interface TaskColumn extends Omit<Column, 'cell'> {
  value(pair: TaskPair): SortValue;
  cell(pair: TaskPair, compared: Compared): ReactNode;
}

function rolloutsAddress(run: RunInfo, against: RunInfo, { task, env, split }: TaskStats, filter: string): string {
  const ofSplit = split && run.splits.length > 1 ? withTerm(filter, 'split', `split=${split}`) : filter;
  const ofTask = withTerm(ofSplit, 'task', `task=${quoted(task)}`);
  const narrowed = env === null ? ofTask : withTerm(ofTask, 'env', `env=${quoted(env)}`);
  return urlOf('runs', { run: run.id, against: against.id, show: 'rollouts', filter: narrowed });
}

function sideColumns(side: 'own' | 'other', letter: string): Record<'rollouts' | 'reward' | 'sampled', TaskColumn> {
  const column = (name: 'rollouts' | 'reward' | 'sampled', label: string, cell: TaskColumn['cell']): TaskColumn => ({
    name: `${name}${letter}`,
    label: `${label} ${letter}`,
    width: 92,
    value: (pair) => pair[side]?.[name],
    cell,
  });
  return {
    rollouts: column('rollouts', 'Rollouts', ({ [side]: stats }, compared) => {
      if (!stats) return ABSENT;
      const run = compared[side];
      const against = compared[side === 'own' ? 'other' : 'own'];
      return (
        <Link to={rolloutsAddress(run, against, stats, compared.filter)} title={`List them in ${run.name}`}>
          {integer(stats.rollouts)}
        </Link>
      );
    }),
    reward: column('reward', 'Reward', (pair) => decimal(pair[side]?.reward, 2)),
    sampled: column('sampled', 'Length', ({ [side]: stats }) =>
      stats?.sampled == null ? ABSENT : integer(Math.round(stats.sampled)),
    ),
  };
}

const A = sideColumns('own', 'A');
const B = sideColumns('other', 'B');

const DIFFERENCE: TaskColumn = {
  name: 'difference',
  label: 'A − B',
  title: 'The difference in mean reward',
  width: 170,
  stretch: 3,
  value: (pair) => pair.difference,
  cell: ({ difference }, { largestDifference }) => {
    const share = (50 * (difference ?? 0)) / largestDifference;
    return (
      <span className="row difference">
        <svg aria-hidden data-sign={Math.sign(share)}>
          <rect x={`${50 + Math.min(0, share)}%`} width={`${Math.abs(share)}%`} y={7} height={10} />
          <line className="mean" x1="50%" x2="50%" y2="100%" />
        </svg>
        <span>{signed(difference, 2)}</span>
      </span>
    );
  },
};

const COLUMNS: TaskColumn[] = [
  { name: 'task', label: 'Task', width: 120, stretch: 2, isText: true, value: (p) => p.task, cell: (p) => p.task },
  {
    name: 'env',
    label: 'Env',
    width: 88,
    stretch: 1,
    isText: true,
    value: (pair) => pair.env,
    cell: (pair) => (
      <span className="muted">{[pair.env, pair.split === 'eval' && 'eval'].filter(Boolean).join(' · ') || ABSENT}</span>
    ),
  },
  A.rollouts,
  B.rollouts,
  A.reward,
  B.reward,
  DIFFERENCE,
  A.sampled,
  B.sampled,
  {
    name: 'in',
    label: 'Best rollouts',
    title: 'Sorts by which runs have the task',
    width: 128,
    isText: true,
    value: ({ own, other }) => (own && other ? 2 : own ? 0 : 1),
    cell: ({ own, other }, runs) =>
      own && other ? (
        <Link
          to={() => traceUrl(runs.own.id, own.trace, { view: 'diff', against: other.trace, againstRun: runs.other.id })}
        >
          Diff
        </Link>
      ) : (
        <span className="muted">only in {own ? 'A' : 'B'}</span>
      ),
  },
];
const GRID = gridOf(COLUMNS);

export function TasksView({ run, other, filter }: RunViewProps) {
  const own = useRunQuery(run, ['tasks', filter], (source) => source.tasks(filter));
  const theirs = useRunQuery(other, ['tasks', filter], (source) => source.tasks(filter));
  const pairs = useMemo(() => own.data && theirs.data && pairTasks(own.data, theirs.data), [own.data, theirs.data]);
  // A filter that this run refuses too is reported beside its box.
  const failed = own.error ? !pairs && own : theirs.error && theirs;
  if (failed) {
    const title = `The tasks of ${(failed === own ? run : other)?.name} could not be listed`;
    return <ErrorState title={title} error={failed.error} onRetry={failed.refetch} />;
  }
  if (!pairs || !other) return <Loading>Matching tasks…</Loading>;
  if (pairs.length) return <Pairs pairs={pairs} own={run} other={other} filter={filter} />;
  return (
    <EmptyState
      title="No tasks to match"
      actions={filter && <Button onClick={() => setParams({ filter: undefined })}>Clear</Button>}
    >
      {filter ? 'No rollout with a task passes the filter in either run.' : 'Neither run names its tasks.'}{' '}
      <ManualLink to="runs.md#two-runs">How two runs are matched</ManualLink>
    </EmptyState>
  );
}

function summarise(pairs: TaskPair[]) {
  const tally = (test: (pair: TaskPair) => unknown) => sum(pairs, (pair) => (test(pair) ? 1 : 0));
  const average = mean(pairs, ({ difference }) => difference);
  const onlyA = tally(({ other }) => !other);
  const onlyB = tally(({ own }) => !own);
  const parts = [
    `${count(pairs.length - onlyA - onlyB, 'task')} in both`,
    average !== undefined && `mean A − B ${signed(average, 3)}`,
    average !== undefined &&
      `A higher on ${integer(tally((pair) => (pair.difference ?? 0) > 0))}, B on ${integer(tally((pair) => (pair.difference ?? 0) < 0))}`,
    onlyA > 0 && `${integer(onlyA)} only in A`,
    onlyB > 0 && `${integer(onlyB)} only in B`,
  ];
  const largestDifference = max(pairs, ({ difference }) => Math.abs(difference ?? 0)) || 1;
  return { summary: parts.filter(Boolean).join(' · '), largestDifference };
}

function Pairs({ pairs, ...runs }: { pairs: TaskPair[] } & Omit<Compared, 'largestDifference'>) {
  const { column, descending = false } = useParam('taskSort') ?? {};
  const sortedBy = COLUMNS.find(({ name }) => name === column) ?? DIFFERENCE;
  const sorted = useMemo(() => sortPairs(pairs, sortedBy.value, descending), [pairs, sortedBy, descending]);
  const { summary, largestDifference } = useMemo(() => summarise(pairs), [pairs]);
  const scroller = useRef<HTMLDivElement>(null);
  const { height, mounted, topOf, moves } = useRowWindow(scroller, sorted.length);
  const sortBy = (name: string, down: boolean) => {
    setParams({ taskSort: { column: name, descending: down } }, 'replace');
    moves.moveTo(0);
  };
  return (
    <>
      <div className="toolbar">
        <span className="tag">A</span>
        <span className="clip">{runs.own.name}</span>
        <span className="tag">B</span>
        <span className="clip">{runs.other.name}</span>
        <Button
          look="quiet"
          icon={ArrowLeftRight}
          onClick={() => setParams({ run: runs.other.id, against: runs.own.id })}
        >
          Swap
        </Button>
        <span className="grow" />
        <span className="muted clip">{summary}</span>
      </div>
      <div
        ref={scroller}
        className="scroll rollouts"
        role="table"
        aria-label="Tasks of both runs"
        aria-rowcount={sorted.length + 1}
        tabIndex={0}
      >
        <div className="rollout-head" role="row" aria-rowindex={1} style={GRID}>
          {COLUMNS.map((column) => (
            <SortHeader
              key={column.name}
              column={column}
              descending={column === sortedBy ? descending : undefined}
              onSort={(down) => sortBy(column.name, down)}
            />
          ))}
        </div>
        <div className="virtual-rows" role="rowgroup" style={{ height, minWidth: GRID.minWidth }}>
          {mounted.map((index) => (
            <div
              key={index}
              className="rollout-row task"
              role="row"
              aria-rowindex={index + 2}
              style={{ top: topOf(index), ...GRID }}
            >
              {COLUMNS.map(({ name, isText, cell }) => (
                <div key={name} role="cell" className={clsx('clip', isText ? 'text' : 'number')}>
                  {cell(at(sorted, index), { ...runs, largestDifference })}
                </div>
              ))}
            </div>
          ))}
        </div>
      </div>
    </>
  );
}
