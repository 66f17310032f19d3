import { figure } from '../../../../core/checks/mismatch/describe';
import { CLIP } from '../../../../core/checks/mismatch/tally';
import { type ChartSet, share } from '../charts/measures';

export const writeKl = (kl: number) => figure(kl < 1e-9 ? 0 : kl, 4);
export const writeRatio = (ratio: number) => figure(ratio, 3);
export const writeClipped = (clipped: number) => (clipped && clipped < 0.001 ? '< 0.1%' : share.write(clipped));

const common = { lacking: 'These rollouts have no step', needsTokens: true };

export const MISMATCH_CHARTS: ChartSet = {
  label: 'Mismatch over steps',
  question: 'mismatch',
  ask: (source, filter) => source.mismatch(filter),
  counted: 'token',
  measures: [
    {
      ...common,
      name: 'kl',
      label: 'KL',
      about: 'KL between trainer and sampler, over the pooled tokens',
      write: writeKl,
      ticks: '~g',
      around: [0, 0.001],
      logAbove: 1,
    },
    {
      ...common,
      name: 'ratio',
      label: 'Mean ratio',
      about: "The trainer's probability of a token over the sampler's, which should average 1",
      write: writeRatio,
      ticks: '~g',
      around: [0.99, 1.01],
      logAbove: 5,
    },
    {
      ...common,
      ...share,
      name: 'clipped',
      write: writeClipped,
      label: `Clipped at 1 ± ${CLIP}`,
      about: `The share of tokens whose ratio is outside 1 ± ${CLIP}`,
      around: [0, 0.01],
    },
  ],
};
