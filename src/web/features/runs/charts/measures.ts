import type { Figures } from '../../../../core/checks/mismatch/tally';
import type { RolloutStats, RunSource, RunSteps } from '../../../../core/runs/run-source';
import { decimal, integer } from '../../../../core/support/words';
import type { TermName } from '../../../ui/terms';

export type Stats = Partial<RolloutStats & Figures>;

export interface Series {
  steps: (Stats & { step: number })[];
  overall?: Stats;
}

/** `RunSteps`, with whichever figures are charted. */
export type Charted = Pick<RunSteps, 'axis' | 'width' | 'plots'> & Series & { evaluation?: Series };

/** Charts that are drawn side by side from one query. */
export interface ChartSet {
  label: string;
  question: string;
  ask(source: RunSource, filter: string, plots: string[]): Promise<Charted>;
  /** What the heading counts. */
  counted: 'rollout' | 'token';
  measures: Measure[];
}

export interface Measure {
  name: keyof Stats;
  label: string;
  about?: string;
  term?: TermName;
  write(value: number): string;
  /** The d3 format of its axis. */
  ticks: string;
  /** What the axis always holds, which is 0 if absent. */
  around?: number[];
  /** A value above this would flatten the rest, and makes the axis logarithmic. */
  logAbove?: number;
  /** What the run lacks when no step has a value. */
  lacking: string;
  /** Why it is not drawn, whatever its values. */
  problem?: string;
  /** What its figures leave out. */
  caveat?: string;
  /** Known only once the token arrays have been read. */
  needsTokens?: boolean;
}

export const share = { write: (value: number) => `${decimal(100 * value, 1)}%`, ticks: '~%' };

const MEASURES: Measure[] = [
  {
    name: 'reward',
    label: 'Reward',
    about: 'Mean reward of the rollouts that have one',
    write: (value) => decimal(value, 3),
    ticks: '~g',
    lacking: 'No rewards were recorded',
  },
  {
    name: 'sampled',
    label: 'Length',
    about: 'Mean sampled tokens in a rollout',
    write: (value) => integer(Math.round(value)),
    ticks: '~s',
    lacking: 'No token ids were recorded',
    needsTokens: true,
  },
  {
    name: 'truncated',
    label: 'Truncated',
    about: 'The share of rollouts cut off by a limit',
    ...share,
    lacking: 'Not recorded',
  },
  {
    name: 'forks',
    label: 'Forks',
    about: 'Mean forks in a rollout',
    term: 'Fork',
    write: (value) => decimal(value, 2),
    ticks: '~g',
    lacking: 'Not recorded',
  },
  {
    name: 'zeroAdvantage',
    label: 'Zero advantage',
    term: 'Zero advantage',
    ...share,
    lacking: 'No group has two rollouts with a reward',
  },
  {
    name: 'mismatch',
    label: 'Mismatch KL',
    term: 'Mismatch KL',
    write: (value) => decimal(value, 4),
    ticks: '~g',
    logAbove: 1,
    lacking: 'No trainer logprobs were recorded',
    needsTokens: true,
  },
];

export const RUN_CHARTS: ChartSet = {
  label: 'Charts',
  question: 'steps',
  ask: (source, filter, plots) => source.steps(filter, plots),
  counted: 'rollout',
  measures: MEASURES,
};
