import { format } from 'd3';
import { describeUndecided, type Plot } from '../../../../core/runs/run-source';
import { count, decimal } from '../../../../core/support/words';
import { type Measure, share } from './measures';

export const METRIC = 'metrics.';

/** The `plots` parameter has one plot on each line, since a filter can hold any other character. */
export const plotsIn = (param: string | undefined) => [...new Set(param?.split('\n'))].filter(Boolean);
export const plotsParam = (texts: string[]) => [...new Set(texts)].join('\n');

// A metric can be a learning rate as well as a score.
const writeMean = (value: number) => (value && Math.abs(value) < 0.01 ? format('.2e')(value) : decimal(value, 3));

/** To a run that lacks the metric, its name is a word to filter by, which would be drawn as a share of 0. */
export const problemOf = ({ text, isMean, error }: Plot) =>
  error ?? (!isMean && /^metrics\.[^\s<>=:!]+$/.test(text) ? 'This run has no such metric' : undefined);

/** The chart that the user added as `text`. `plot` is what the run made of it, once it has answered. */
export function measureOf(text: string, plot: Plot | undefined): Measure {
  const name = `plot:${text}` as const;
  if (!plot) return { ...share, name, label: text, about: text, lacking: '', problem: 'Counting…' };
  const problem = problemOf(plot);
  if (problem) return { ...share, name, label: text, about: problem, lacking: '', problem };
  const label = plot.isMean
    ? `Mean ${text.startsWith(METRIC) ? text.slice(METRIC.length) : text}`
    : `Share with ${text}`;
  return {
    ...(plot.isMean ? { write: writeMean, ticks: '~g' } : share),
    name,
    label,
    about: [label, plot.undecided && describeUndecided(plot.undecided)].filter(Boolean).join('. '),
    lacking: plot.undecided ? describeUndecided(plot.undecided) : 'No rollout has a value',
    caveat: plot.unread ? 'so far' : plot.undecided ? `cannot tell for ${count(plot.undecided, 'rollout')}` : undefined,
    needsTokens: !text.startsWith(METRIC),
  };
}
