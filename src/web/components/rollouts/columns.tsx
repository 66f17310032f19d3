import type { ReactNode } from 'react';
import type { RolloutRow, SortColumn } from '../../../core/runs/run-source';
import { ABSENT, count, decimal, integer, signed } from '../../../core/support/words';

export interface Column {
  label: string;
  title?: string;
  /** A grid track. */
  width: string;
  isText?: boolean;
  cell(row: RolloutRow): ReactNode;
}

const orDash = (value: number) => (value ? integer(value) : <span className="muted">0</span>);

export function troubleOf({
  ok,
  truncated,
  problems,
}: RolloutRow): { tone: 'error' | 'warning'; word: string } | undefined {
  if (!ok) return { tone: 'error', word: 'failed' };
  if (problems) return { tone: 'warning', word: count(problems, 'problem') };
  return truncated ? { tone: 'warning', word: 'truncated' } : undefined;
}

function outcome(row: RolloutRow): ReactNode {
  const trouble = troubleOf(row);
  if (!trouble) return <span className="muted">{row.outcome ?? ABSENT}</span>;
  return <span className={`tone-${trouble.tone}`}>{[trouble.word, row.outcome].filter(Boolean).join(': ')}</span>;
}

function name({ member, agent, task, id }: RolloutRow): string {
  const role = agent && agent !== 'agent' ? agent : undefined;
  return member ? (role ?? `rollout ${member}`) : [task ?? id, role].filter(Boolean).join(' · ');
}

export const COLUMNS: Record<SortColumn, Column> = {
  order: {
    label: '#',
    title: 'Position in the run',
    width: '56px',
    cell: (row) => <span className="muted">{integer(row.order)}</span>,
  },
  task: { label: 'Rollout', width: 'minmax(80px, 3fr)', isText: true, cell: name },
  step: { label: 'Step', width: '64px', cell: (row) => row.step ?? ABSENT },
  reward: { label: 'Reward', width: '60px', cell: (row) => decimal(row.reward, 2) },
  advantage: {
    label: 'Advantage',
    title: 'Mean over sampled tokens',
    width: '96px',
    cell: (row) => signed(row.advantage, 2),
  },
  turns: { label: 'Turns', width: '64px', cell: (row) => orDash(row.turns) },
  forks: { label: 'Forks', width: '52px', cell: (row) => orDash(row.forks) },
  tokens: {
    label: 'Tokens',
    title: 'Stored tokens, with shared ones counted once',
    width: '88px',
    cell: (row) => (row.tokens ? integer(row.tokens) : ABSENT),
  },
  sampled: { label: 'Sampled', width: '88px', cell: (row) => (row.tokens ? integer(row.sampled) : ABSENT) },
  meanLogprob: { label: 'Mean logprob', width: '112px', cell: (row) => decimal(row.meanLogprob, 3) },
  outcome: { label: 'Outcome', width: 'minmax(120px, 2fr)', isText: true, cell: outcome },
};
