import { extent, scaleLinear } from 'd3';
import { useRef } from 'react';
import { meanOf, measure } from '../../../core/compare/samples';
import { ABSENT, decimal, duration } from '../../../core/support/words';
import { useSize } from '../../ui/hooks';
import { Section } from '../../ui/layout';
import type { ColumnView } from './column-view';

interface PlotProps {
  title: string;
  rows: { letter: string; values: number[]; label?: string }[];
  write(value: number): string;
  /** Draws one bar a row, out of this total, in place of a dot a sample. */
  outOf?: number;
}

const ROW = 22;
const LEFT = 22;
const RIGHT = 64;
const AXIS = 18;

function Plot({ title, rows, write, outOf }: PlotProps) {
  const figure = useRef<HTMLElement>(null);
  const { width } = useSize(figure);
  const [low = 0, high = 0] = extent([0, outOf ?? 0, ...rows.flatMap(({ values }) => values)]);
  const x = scaleLinear([low, high === low ? low + 1 : high], [LEFT, Math.max(LEFT, width - RIGHT)]).nice(3);
  const bottom = rows.length * ROW;
  const described = rows.map(({ letter, values, label }) => {
    const mean = meanOf(values);
    return { letter, values, mean, label: mean === undefined ? ABSENT : (label ?? write(mean)) };
  });
  return (
    <figure ref={figure} className="plot">
      <figcaption className="small">{title}</figcaption>
      <svg
        width={width}
        height={bottom + AXIS}
        role="img"
        aria-label={`${title}: ${described.map(({ letter, label }) => `${letter} ${label}`).join(', ')}`}
      >
        {x
          .ticks(3)
          .filter((tick) => !outOf || Number.isInteger(tick))
          .map((tick) => (
            <g key={tick} transform={`translate(${Math.round(x(tick)) + 0.5}, 0)`}>
              <line className="grid" y2={bottom} />
              <text y={bottom + 12} textAnchor="middle">
                {String(tick).replace('-', '−')}
              </text>
            </g>
          ))}
        {described.map(({ letter, values, mean, label }, row) => (
          <g key={letter} transform={`translate(0, ${(row + 0.5) * ROW})`}>
            <text dy={4}>{letter}</text>
            {outOf ? (
              <rect x={x(0)} y={-5} height={10} width={x(mean ?? 0) - x(0)} />
            ) : (
              values.map((value, sample) => <circle key={sample} cx={x(value)} r={4} />)
            )}
            {!outOf && mean !== undefined && <line className="mean" x1={x(mean)} x2={x(mean)} y1={-8} y2={8} />}
            <text className="figure" x={width} dy={4} textAnchor="end">
              {label}
            </text>
          </g>
        ))}
      </svg>
    </figure>
  );
}

export function Plots({ views }: { views: ColumnView[] }) {
  const measured = views.map(({ letter, samples }) => ({ letter, ...measure(samples) }));
  const most = Math.max(...measured.map(({ finished }) => finished));
  if (!most) return null;
  const rowsOf = (name: 'lengths' | 'meanLogprobs' | 'seconds') =>
    measured.map((each) => ({ letter: each.letter, values: each[name] }));
  const distinct = measured.map(({ letter, distinct: own, finished }) => ({
    letter,
    values: finished ? [own] : [],
    label: `${own} of ${finished}`,
  }));
  return (
    <Section
      title="Finished samples"
      aside={<span className="small muted">a dot is a sample, and a tick is the mean</span>}
    >
      <div className="plots">
        <Plot title="Length, tokens" rows={rowsOf('lengths')} write={(value) => decimal(value, 1)} />
        <Plot title="Mean logprob, nats" rows={rowsOf('meanLogprobs')} write={(value) => decimal(value, 3)} />
        <Plot title="Distinct outputs" rows={distinct} write={String} outOf={most} />
        <Plot title="Latency, seconds" rows={rowsOf('seconds')} write={duration} />
      </div>
      {views
        .filter(({ outdated }) => outdated)
        .map(({ letter, outdated }) => (
          <p key={letter} className="small tone-warning remark">
            <strong>{letter}</strong> {outdated}
          </p>
        ))}
    </Section>
  );
}
