import type { ReactNode } from 'react';
import type { GroupRow, RolloutRow, RunInfo } from '../../../core/runs/run-source';
import { sum } from '../../../core/support/lists';
import { decimal, integer } from '../../../core/support/words';
import type { TermName } from '../../ui/terms';

export interface Column {
  /** What it is sorted and filtered as. */
  name: string;
  label: string;
  title?: string;
  term?: TermName;
  /** The least, in pixels. */
  width: number;
  /** Its share of any room left over. */
  stretch?: number;
  isText?: boolean;
  isUnsorted?: boolean;
  /** Set on a column that many runs lack, which shows once some row has it. */
  isIn?(row: RolloutRow): boolean;
  cell(row: RolloutRow, run: RunInfo): ReactNode;
  groupCell?(group: GroupRow, run: RunInfo): ReactNode;
}

export const gridOf = (columns: Pick<Column, 'width' | 'stretch'>[]) => ({
  gridTemplateColumns: columns
    .map(({ width, stretch }) => (stretch ? `minmax(${width}px, ${stretch}fr)` : `${width}px`))
    .join(' '),
  minWidth: sum(columns, ({ width }) => width) + 8,
});

export const quietZero = (value: number) => (value ? integer(value) : <span className="muted">0</span>);

export function troubleOf({
  ok,
  truncated,
  errors,
  warnings,
}: RolloutRow): { tone: 'error' | 'warning'; word: string } | undefined {
  if (!ok) return { tone: 'error', word: 'failed' };
  if (errors.length) return { tone: 'error', word: errors.join(', ') };
  if (warnings.length) return { tone: 'warning', word: warnings.join(', ') };
  return truncated ? { tone: 'warning', word: 'truncated' } : undefined;
}

/** Under its group's heading, a rollout's name leaves the task out. */
export function nameOf({ member, hasHeading, agent, task, id }: RolloutRow): string {
  const role = agent !== 'agent' && agent;
  return [!hasHeading && (task ?? id), member && `rollout ${member}`, role].filter(Boolean).join(' · ');
}

export const NAME: Column = { name: 'task', label: 'Rollout', width: 80, stretch: 3, isText: true, cell: nameOf };

export const REWARD: Column = {
  name: 'reward',
  label: 'Reward',
  width: 72,
  cell: (row) => decimal(row.reward, 2),
  groupCell: (group) => decimal(group.meanReward, 2),
};

export const FORKS: Column = {
  name: 'forks',
  label: 'Forks',
  term: 'Fork',
  width: 60,
  cell: ({ forks }) => (forks === null ? decimal(forks, 0) : quietZero(forks)),
};

export const NARROW_COLUMNS = [NAME, { ...REWARD, width: 64 }, { ...FORKS, width: 52 }];
