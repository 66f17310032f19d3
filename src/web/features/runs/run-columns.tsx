import type { ReactNode } from 'react';
import type { RolloutRow, RunInfo } from '../../../core/runs/run-source';
import { clamp } from '../../../core/support/lists';
import { ABSENT, count, decimal, integer, signed } from '../../../core/support/words';
import { type Column, FORKS, NAME, quietZero, REWARD, troubleOf } from '../../components/rollouts/columns';
import { PreviewText, previewCell } from './previews';

/** A statistic still to come must not look like one that was never recorded. */
export function measured(row: RolloutRow, run: RunInfo, shown: ReactNode): ReactNode {
  if (row.tokens !== null || !run.unmeasured) return shown;
  return <span className="unmeasured" role="img" aria-label="Not measured yet" />;
}

export const sampledOf = ({ tokens, sampled }: RolloutRow) => (tokens && sampled !== null ? integer(sampled) : ABSENT);

export function outcomeOf(row: RolloutRow): ReactNode {
  const trouble = troubleOf(row);
  if (!trouble) return <span className="muted">{row.outcome ?? ABSENT}</span>;
  return <span className={`tone-${trouble.tone}`}>{[trouble.word, row.outcome].filter(Boolean).join(': ')}</span>;
}

const LEADING: Column[] = [
  {
    name: 'order',
    label: '#',
    title: 'Position in the run',
    width: 76,
    cell: (row) => <span className="muted">{integer(row.order)}</span>,
  },
  { ...NAME, width: 140, stretch: 2 },
  {
    name: 'run',
    label: 'Run',
    width: 110,
    stretch: 1,
    isText: true,
    cell: (row) => <span title={row.run ?? undefined}>{row.run ?? ABSENT}</span>,
  },
  {
    name: 'split',
    label: 'Split',
    width: 56,
    isText: true,
    cell: (row) => <span className={row.split === 'eval' ? undefined : 'muted'}>{row.split ?? ABSENT}</span>,
  },
  {
    name: 'env',
    label: 'Env',
    width: 88,
    stretch: 1,
    isText: true,
    isIn: (row) => row.env !== null,
    cell: (row) => <span className="muted">{row.env ?? ABSENT}</span>,
  },
  {
    name: 'step',
    label: 'Step',
    width: 56,
    isIn: (row) => row.step !== null,
    cell: (row) => row.step ?? ABSENT,
    groupCell: (group) => group.step ?? ABSENT,
  },
  REWARD,
  {
    name: 'advantage',
    label: 'Advantage',
    title: 'Mean over sampled tokens',
    width: 92,
    isIn: (row) => row.advantage !== null,
    cell: (row, run) => (row.advantage === null ? measured(row, run, ABSENT) : signed(row.advantage, 2)),
  },
];

const TEXT: Column = {
  name: 'text',
  label: 'Prompt and reply',
  title: 'The start of the prompt, and the end of the last reply',
  width: 130,
  stretch: 12,
  isText: true,
  isUnsorted: true,
  cell: previewCell,
  groupCell: (group, run) => <PreviewText run={run} id={group.first} part="prompt" />,
};

const STATISTICS: Column[] = [
  {
    name: 'turns',
    label: 'Turns',
    term: 'Turn',
    width: 60,
    isIn: (row) => row.turns !== 1,
    cell: (row) => quietZero(row.turns),
  },
  { ...FORKS, isIn: (row) => row.turns > 1 || Boolean(row.forks) },
  {
    name: 'tokens',
    label: 'Tokens',
    title: 'Stored tokens, with shared ones counted once',
    width: 72,
    isIn: (row) => row.tokens !== 0,
    cell: (row, run) => measured(row, run, row.tokens ? integer(row.tokens) : ABSENT),
  },
  {
    name: 'sampled',
    label: 'Sampled',
    term: 'Sampled',
    width: 80,
    isIn: (row) => row.tokens !== 0,
    cell: (row, run) => measured(row, run, sampledOf(row)),
  },
  {
    name: 'meanLogprob',
    label: 'Mean logprob',
    width: 108,
    isIn: (row) => row.tokens !== 0,
    cell: (row, run) => measured(row, run, decimal(row.meanLogprob, 3)),
  },
  {
    name: 'mismatch',
    label: 'Mismatch',
    term: 'Mismatch KL',
    width: 84,
    isIn: (row) => row.mismatch !== null,
    cell: (row, run) => measured(row, run, decimal(row.mismatch, 4)),
  },
];

const OUTCOME: Column = {
  name: 'outcome',
  label: 'Outcome',
  term: 'Outcome',
  width: 150,
  stretch: 2,
  isText: true,
  cell: outcomeOf,
  groupCell: (group) => `group of ${count(group.size, 'rollout')}`,
};

const metricColumn = (metric: string): Column => ({
  name: `metrics.${metric}`,
  label: metric,
  title: `The metric ${metric}`,
  width: clamp(32 + 6.5 * metric.length, 72, 180),
  cell: (row) => decimal(Object.hasOwn(row.metrics, metric) ? row.metrics[metric] : null, 2),
});

export function runColumns({ runs, splits }: RunInfo, metrics: string[]): Column[] {
  const leading = LEADING.filter(({ name }) =>
    name === 'run' ? runs.length > 1 : name !== 'split' || splits.includes('eval'),
  );
  return [...leading.toSpliced(2, 0, TEXT), ...metrics.map(metricColumn), ...STATISTICS, OUTCOME];
}

/** What fits beside the group view. */
export const BRIEF_COLUMNS = LEADING.filter(({ name }) => !['run', 'split', 'env'].includes(name));
