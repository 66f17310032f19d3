import { area, bisectCenter, extent, median, pairs, pointer, type ScaleLinear, scaleLinear } from 'd3';
import { type ReactNode, useRef, useState } from 'react';
import { figure } from '../../../../core/runs/changes/words';
import { ABSENT } from '../../../../core/support/words';
import { useSize } from '../../../ui/hooks';

type Scale = ScaleLinear<number, number>;

interface Series {
  steps: number[];
  values: (number | null)[];
  isMean: boolean;
  onset?: number | null;
}

/** A share is drawn from zero, and a mean over its own range. */
function scalesOf({ steps, values, isMean }: Series, across: [number, number], up: [number, number]) {
  const [low = 0, high = 0] = extent(values.filter((value) => value !== null));
  const floor = isMean ? low : 0;
  return {
    x: scaleLinear([steps[0] ?? 0, steps.at(-1) ?? 1], across),
    y: scaleLinear([floor, high > floor ? high : floor + 1], up),
  };
}

type Point = [step: number, value: number | null];

/** A line is not drawn across steps that were not looked at, such as those between two compared ranges. */
function pointsOf(steps: number[], values: Series['values']): Point[] {
  const usual = median(pairs(steps, (earlier, later) => later - earlier)) ?? 1;
  return steps.flatMap((step, each): Point[] => {
    const point: Point = [step, values[each] ?? null];
    return step - (steps[each - 1] ?? step) > 2 * usual ? [[step, null], point] : [point];
  });
}

function Shape({ series: { steps, values, isMean, onset }, x, y }: { series: Series; x: Scale; y: Scale }) {
  const [bottom = 0, top = 0] = y.range();
  const shape = area<Point>(
    ([step]) => x(step),
    bottom,
    ([, value]) => y(value ?? 0),
  ).defined(([, value]) => value !== null);
  const points = pointsOf(steps, values);
  return (
    <>
      {!isMean && <path className="fill" d={shape(points) ?? undefined} />}
      {onset != null && <line className="onset" x1={x(onset)} x2={x(onset)} y1={top} y2={bottom} />}
      <path className="line" d={shape.lineY1()(points) ?? undefined} />
    </>
  );
}

export function Sparkline(series: Series) {
  const { x, y } = scalesOf(series, [0, 120], [19, 1]);
  return (
    <svg className="series-plot sparkline" viewBox="0 0 120 20" preserveAspectRatio="none" aria-hidden>
      <Shape series={series} x={x} y={y} />
    </svg>
  );
}

interface SeriesPlotProps extends Series {
  label: string;
  axis?: string;
  /** Drawn over the series. */
  children?(x: Scale, bottom: number): ReactNode;
}

const LEFT = 44;
const AXIS = 14;

export function SeriesPlot({ label, axis = 'step', children, ...series }: SeriesPlotProps) {
  const { steps, values } = series;
  const frame = useRef<HTMLDivElement>(null);
  const { width, height } = useSize(frame);
  const [pointed, setPointed] = useState<number>();
  const bottom = Math.max(0, height - AXIS);
  const { x, y } = scalesOf(series, [LEFT, Math.max(LEFT, width - 8)], [bottom, 5]);
  const step = pointed === undefined ? undefined : steps[pointed];
  const value = pointed === undefined ? null : (values[pointed] ?? null);
  return (
    <figure className="series-plot">
      <figcaption className="row small">
        <span className="clip muted">
          {label} by {axis}
        </span>
        {step !== undefined && (
          <span className="number">
            <strong>{value === null ? ABSENT : figure(series, value)}</strong> at {step}
          </span>
        )}
      </figcaption>
      <div ref={frame}>
        <svg
          width={width}
          height={height}
          aria-hidden
          onPointerMove={(event) =>
            setPointed(bisectCenter(steps, x.invert(pointer(event.nativeEvent, event.currentTarget)[0])))
          }
          onPointerLeave={() => setPointed(undefined)}
        >
          {y.domain().map((end) => (
            <g key={end} transform={`translate(0, ${Math.round(y(end)) + 0.5})`}>
              <line className="grid" x1={LEFT} x2={x.range()[1]} />
              <text x={LEFT - 6} dy={3.5} textAnchor="end">
                {figure(series, end)}
              </text>
            </g>
          ))}
          {x
            .ticks(width / 80)
            .filter(Number.isInteger)
            .map((tick) => (
              <text key={tick} x={x(tick)} y={height - 1} textAnchor="middle">
                {tick}
              </text>
            ))}
          <Shape series={series} x={x} y={y} />
          {step !== undefined && value !== null && <circle cx={x(step)} cy={y(value)} r={3} />}
          {children?.(x, bottom)}
        </svg>
      </div>
    </figure>
  );
}
