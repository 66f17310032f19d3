import { line, range, scaleBand, scaleLinear } from 'd3';
import { useMemo, useRef } from 'react';
import type { Diagnosis } from '../../../core/checks/mismatch/describe';
import { SHIFTS, tryShift } from '../../../core/checks/mismatch/shift';
import { type Pairs, tempered } from '../../../core/checks/mismatch/turns';
import { clamp } from '../../../core/support/lists';
import { decimal, signed } from '../../../core/support/words';
import { useSize } from '../../ui/hooks';

const HEIGHT = 230;
const TOP = 14;
const BOTTOM = 34;
const LEFT = 44;
const RIGHT = 10;
const FLOOR = HEIGHT - BOTTOM;

export function ShiftPlot({ turns }: { turns: Pairs[] }) {
  const figure = useRef<HTMLElement>(null);
  const { width } = useSize(figure);
  const bars = useMemo(
    () =>
      SHIFTS.map((shift) => tryShift(turns, shift)).map(({ shift, shiftedError, tokens }) => ({
        shift,
        error: shiftedError / tokens,
      })),
    [turns],
  );
  const errors = bars.map(({ error }) => error);
  const best = bars.toSorted((a, b) => a.error - b.error || Math.abs(a.shift) - Math.abs(b.shift))[0]?.shift ?? 0;
  const x = scaleBand(SHIFTS, [RIGHT, width - RIGHT]).padding(0.25);
  const y = scaleLinear([0, Math.max(0.01, ...errors)], [FLOOR, TOP]);
  return (
    <figure ref={figure} className="delta-plot">
      {errors.some(Number.isNaN) ? (
        <p className="small muted">The turns are too short to shift.</p>
      ) : (
        <svg width={width} height={HEIGHT} role="img" aria-label={`The error is least at a shift of ${best}`}>
          {bars.map(({ shift, error }) => (
            <g key={shift} transform={`translate(${(x(shift) ?? 0) + x.bandwidth() / 2}, 0)`} textAnchor="middle">
              <rect
                className={shift === best ? 'least' : undefined}
                x={-x.bandwidth() / 2}
                y={y(error) - 1}
                width={x.bandwidth()}
                height={FLOOR - y(error) + 1}
              />
              {shift === best && (
                <text y={TOP - 4} className="least">
                  {error.toFixed(2)}
                </text>
              )}
              {shift % 2 === 0 && <text y={FLOOR + 14}>{signed(shift, 0)}</text>}
            </g>
          ))}
          <line className="zero" x2={width} y1={FLOOR + 0.5} y2={FLOOR + 0.5} />
          <text x={width / 2} y={HEIGHT - 3} textAnchor="middle">
            tokens by which the sampler is late
          </text>
        </svg>
      )}
      <figcaption className="small muted">
        Mean |Δ|, up to {decimal(Math.max(...errors), 2)} nats. Aligned arrays dip at 0.
      </figcaption>
    </figure>
  );
}

/** A few wild tokens must not flatten the rest, so they are drawn on the edge. */
function reachOf(turns: Pairs[]): number {
  const sizes = Float64Array.from(
    turns.flatMap(({ sampler, trainer }) => Array.from(sampler, (own, i) => Math.abs((trainer[i] ?? own) - own))),
  ).sort();
  return Math.max(0.05, 1.2 * (sizes[Math.floor(0.98 * sizes.length)] ?? 0));
}

/** What each cause predicts for the difference, given the sampler's logprob. */
function predictions({ exponent, settings: { temperature, topP } }: Diagnosis) {
  return {
    curve: exponent ? (logprob: number) => tempered(logprob, exponent) - logprob : undefined,
    curveLabel: `temperature ${temperature} on one side: on or ${(exponent ?? 1) > 1 ? 'above' : 'below'} this`,
    topP: topP === 1 ? undefined : topP,
  };
}

/** The identity line lies flat, since differences of a few percent would vanish along a diagonal. */
export function ScatterPlot({ turns, diagnosis }: { turns: Pairs[]; diagnosis: Diagnosis }) {
  const figure = useRef<HTMLElement>(null);
  const { width } = useSize(figure);
  const { x, y, dots, reach } = useMemo(() => {
    const x = scaleLinear([0, 1], [LEFT, Math.max(LEFT, width - RIGHT)]).clamp(true);
    const reach = reachOf(turns);
    const y = scaleLinear([-reach, reach], [FLOOR, TOP]);
    // One dot for each cell of 2 px keeps the drawing small at any length.
    const cells = new Map<number, string>();
    for (const { sampler, trainer } of turns)
      sampler.forEach((own, i) => {
        const left = 2 * Math.round(x(Math.exp(own)) / 2);
        const top = 2 * Math.round(y(clamp((trainer[i] ?? own) - own, -reach, reach)) / 2);
        if (!cells.has(left * HEIGHT + top)) cells.set(left * HEIGHT + top, `M${left},${top}h0`);
      });
    return { x, y, reach, dots: [...cells.values()].join('') };
  }, [turns, width]);
  const { curve, curveLabel, topP } = predictions(diagnosis);
  const curvePath = line().defined(([, top]) => top >= TOP && top <= FLOOR);
  return (
    <figure ref={figure} className="delta-plot">
      <svg width={width} height={HEIGHT} role="img" aria-label="Each token's difference, against its probability">
        {topP && (
          <rect
            className="cut"
            x={LEFT}
            width={x(1) - LEFT}
            y={y(0)}
            height={y(Math.max(-reach, Math.log(topP))) - y(0)}
          />
        )}
        {y.ticks(5).map((tick) => (
          <g key={tick} transform={`translate(0, ${Math.round(y(tick)) + 0.5})`}>
            <line x1={LEFT} x2={x(1)} className={tick ? undefined : 'zero'} />
            <text x={LEFT - 6} dy={4} textAnchor="end">
              {tick ? signed(tick, reach < 0.5 ? 2 : 1) : 'equal'}
            </text>
          </g>
        ))}
        {x.ticks(5).map((tick) => (
          <text key={tick} x={x(tick)} y={FLOOR + 14} textAnchor="middle">
            {decimal(tick, 1)}
          </text>
        ))}
        <text x={x(0.5)} y={HEIGHT - 3} textAnchor="middle">
          probability according to the sampler
        </text>
        <path className="dots" d={dots} />
        {curve && (
          <path
            className="curve"
            d={curvePath(range(1, 201).map((n) => [x(n / 200), y(curve(Math.log(n / 200)))])) ?? ''}
          />
        )}
      </svg>
      <figcaption className="small muted">
        <span>Δ = trainer − sampler logprob, clamped to ±{decimal(reach, 2)} nats.</span>
        {curve && <span data-key="curve">{curveLabel}</span>}
        {topP && <span data-key="cut">top-p {topP} on one side: within this band</span>}
        <span data-key="equal">stale weights or noise: on both sides of this</span>
      </figcaption>
    </figure>
  );
}
