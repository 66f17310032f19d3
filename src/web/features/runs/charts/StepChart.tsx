import clsx from 'clsx';
import { bisectCenter, extent, format, line, pointer, type ScaleContinuousNumeric, scaleLinear, scaleSymlog } from 'd3';
import { X } from 'lucide-react';
import { type KeyboardEvent, memo, type PointerEvent, useMemo, useRef } from 'react';
import { ABSENT } from '../../../../core/support/words';
import { IconButton } from '../../../ui/controls';
import { useSize } from '../../../ui/hooks';
import { explained } from '../../../ui/terms';
import type { Charted, Measure, Stats } from './measures';
import { StepBrush } from './StepBrush';
import type { StepRange } from './step-range';

interface StepChartProps {
  measure: Measure;
  own: Charted;
  other: Charted;
  /** The steps that either run has, ascending. */
  positions: number[];
  /** What the heading gives for each run: the step that is pointed at, or else all that the filter leaves. */
  heading: { own?: Stats; evaluation?: Stats; other?: Stats };
  /** The step that the keys move from, and its name. */
  shown: number | undefined;
  stepLabel: string;
  isPointed: boolean;
  range: StepRange | undefined;
  whyEmpty: string;
  caveat: string | undefined;
  onPoint(step: number | undefined): void;
  onDrag(range: StepRange | undefined): void;
  onChoose(range: StepRange | undefined): void;
  onKeyDown(event: KeyboardEvent): void;
  onRemove?(): void;
}

type Scale = ScaleContinuousNumeric<number, number>;
type StepStats = Charted['steps'][number];
const TOP = 6;
const AXIS = 16;
const TICK_HEIGHT = 12;
const DIGIT_WIDTH = 6.2;

function axisFor(values: number[], { around = [0], logAbove = Infinity }: Measure, bottom: number) {
  const [low = 0, high = 0] = extent([...around, ...values.filter(Number.isFinite)]);
  if (high <= logAbove) {
    const up = scaleLinear([low, high === low ? 1 : high], [bottom, TOP]).nice(4);
    return { up, marks: up.ticks(up.ticks(2).length > 1 ? 2 : 3), isLog: false };
  }
  const top = 10 ** Math.ceil(Math.log10(high));
  const up = scaleSymlog([0, top], [bottom, TOP]).constant(logAbove / 100);
  return { up, marks: [...(bottom - up(1) > TICK_HEIGHT ? [0] : []), 1, top], isLog: true };
}

export function StepChart(props: StepChartProps) {
  const { measure, own, other, heading, positions, shown, stepLabel, isPointed, range, onPoint } = props;
  const frame = useRef<HTMLDivElement>(null);
  const { width, height } = useSize(frame);
  const bottom = Math.max(TOP, height - AXIS);
  const { x, y, yTicks, hasValues, isLog } = useMemo(() => {
    const values = [own, own.evaluation, other, other.evaluation]
      .flatMap((series) => series?.steps ?? [])
      .flatMap((stats) => stats[measure.name] ?? []);
    const { up, marks, isLog } = axisFor(values, measure, bottom);
    const ticks = marks.map((tick) => ({ tick, label: format(measure.ticks)(tick) }));
    const left =
      6 + DIGIT_WIDTH * Math.max(...ticks.map(({ label }) => label.length + Number(label.endsWith('%')) / 2));
    // Half a step of room at each end, so that a brush can hold the first or last step alone.
    const domain = [(positions[0] ?? 0) - own.width / 2, (positions.at(-1) ?? 0) + own.width / 2];
    return {
      x: scaleLinear(domain, [left, Math.max(left, width)]),
      y: up.clamp(true),
      isLog,
      yTicks: ticks,
      hasValues: values.length > 0 && !measure.problem,
    };
  }, [own, other, positions, measure, width, bottom]);

  const valueIn = ({ steps }: Pick<Charted, 'steps'>) =>
    steps.find(({ step }) => step === shown)?.[measure.name] ?? null;
  const write = (value?: number | null) => (value == null ? ABSENT : measure.write(value));
  const value = valueIn(own);
  const evaluated = own.evaluation ? valueIn(own.evaluation) : null;
  const otherValue = valueIn(other);
  const point = (event: PointerEvent) =>
    onPoint(positions[bisectCenter(positions, x.invert(pointer(event.nativeEvent, event.currentTarget)[0]))]);
  return (
    <figure className="step-chart">
      <figcaption className="row small">
        <span
          className={clsx('clip muted', measure.term && 'term')}
          tabIndex={measure.term && 0}
          {...explained(measure.term, measure.about)}
        >
          {measure.label}
          {isLog && ' (log)'}
          {props.caveat && hasValues && `, ${props.caveat}`}
        </span>
        {hasValues && <strong className="number">{write(heading.own?.[measure.name])}</strong>}
        {hasValues && own.evaluation && (
          <span className="number evaluation">{write(heading.evaluation?.[measure.name])}</span>
        )}
        {hasValues && other.steps.length > 0 && (
          <span className="number other">{write(heading.other?.[measure.name])}</span>
        )}
        {props.onRemove && (
          <IconButton icon={X} label={`Remove the chart: ${measure.label}`} onClick={props.onRemove} />
        )}
      </figcaption>
      <div ref={frame} className="chart-frame">
        {hasValues ? (
          <div
            role="slider"
            tabIndex={0}
            aria-label={`${measure.label} by ${own.axis}`}
            aria-valuemin={positions[0]}
            aria-valuemax={positions.at(-1)}
            aria-valuenow={shown}
            aria-valuetext={`${stepLabel}: ${write(value)}${evaluated === null ? '' : `, evaluation ${write(evaluated)}`}`}
            onKeyDown={props.onKeyDown}
            onBlur={() => onPoint(undefined)}
            onPointerMove={point}
            onPointerLeave={() => onPoint(undefined)}
          >
            <svg width={width} height={height} aria-hidden>
              {yTicks.map(({ tick, label }) => (
                <g key={tick} transform={`translate(0, ${Math.round(y(tick)) + 0.5})`}>
                  <line className="grid" x1={x.range()[0]} x2={width} />
                  <text x={(x.range()[0] ?? 0) - 4} dy={3.5} textAnchor="end">
                    {label}
                  </text>
                </g>
              ))}
              {x
                .ticks(width / 70)
                .filter((tick) => Number.isInteger(tick) && x(tick) < width - 6)
                .map((tick) => (
                  <text key={tick} x={x(tick)} y={height - 2} textAnchor="middle">
                    {format(tick < 10_000 ? 'd' : '~s')(tick)}
                  </text>
                ))}
              <Series className="other" steps={other.steps} measure={measure} x={x} y={y} />
              {other.evaluation && (
                <Series className="other evaluation" steps={other.evaluation.steps} measure={measure} x={x} y={y} />
              )}
              <Series className="own" steps={own.steps} measure={measure} x={x} y={y} />
              {own.evaluation && (
                <Series className="evaluation" steps={own.evaluation.steps} measure={measure} x={x} y={y} />
              )}
              {isPointed && shown !== undefined && (
                <g className="pointed" transform={`translate(${x(shown)}, 0)`}>
                  <line y1={TOP} y2={bottom} />
                  {otherValue !== null && <circle className="other" cy={y(otherValue)} r={3} />}
                  {evaluated !== null && <circle className="evaluation" cy={y(evaluated)} r={3} />}
                  {value !== null && <circle className="own" cy={y(value)} r={3} />}
                </g>
              )}
              <StepBrush
                x={x}
                bottom={bottom}
                steps={own}
                positions={positions}
                range={range}
                onDrag={props.onDrag}
                onChoose={props.onChoose}
              />
            </svg>
          </div>
        ) : (
          props.whyEmpty && <p className="small muted">{props.whyEmpty}</p>
        )}
      </div>
    </figure>
  );
}

const DOTTED_UP_TO = 24;

interface SeriesProps {
  className: string;
  steps: StepStats[];
  measure: Measure;
  x: Scale;
  y: Scale;
}

const Series = memo(({ className, steps, measure: { name }, x, y }: SeriesProps) => {
  const has = (stats: StepStats | undefined) => stats?.[name] != null;
  const path = line<StepStats>(
    ({ step }) => x(step),
    (stats) => y(stats[name] ?? 0),
  ).defined(has);
  // A value between two gaps has no line to show it.
  const dots = steps.filter(
    (stats, i) => has(stats) && (steps.length <= DOTTED_UP_TO || !(has(steps[i - 1]) || has(steps[i + 1]))),
  );
  return (
    <g className={className}>
      <path d={path(steps) ?? undefined} />
      {dots.map((stats) => (
        <circle key={stats.step} cx={x(stats.step)} cy={y(stats[name] ?? 0)} r={2} />
      ))}
    </g>
  );
});
