import type { StepStats } from '../../../../core/runs/run-source';
import { decimal, integer } from '../../../../core/support/words';

export interface Measure {
  name: Exclude<keyof StepStats, 'step' | 'rollouts'>;
  label: string;
  about: string;
  write(value: number): string;
  /** The d3 format of its axis. */
  ticks: string;
  /** What the run lacks when no step has a value. */
  lacking: string;
  /** Known only once the token arrays have been read. */
  needsTokens?: boolean;
}

const share = { write: (value: number) => `${decimal(100 * value, 1)}%`, ticks: '~%' };

export const MEASURES: Measure[] = [
  {
    name: 'reward',
    label: 'Reward',
    about: 'Mean reward of the scored rollouts',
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
    write: (value) => decimal(value, 2),
    ticks: '~g',
    lacking: 'Not recorded',
  },
  {
    name: 'zeroAdvantage',
    label: 'Zero advantage',
    about: 'The share of groups whose rewards are all the same',
    ...share,
    lacking: 'No group has two scored rollouts',
  },
  {
    name: 'mismatch',
    label: 'Mismatch KL',
    about: 'Mean KL per token between trainer and sampler',
    write: (value) => decimal(value, 4),
    ticks: '~g',
    lacking: 'No trainer logprobs were recorded',
    needsTokens: true,
  },
];
