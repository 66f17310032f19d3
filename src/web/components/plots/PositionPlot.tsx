import './position-plot.css';
import { format, greatest, least, median, scaleLinear } from 'd3';
import { type KeyboardEvent, memo, type PointerEvent, useEffect, useId, useRef, useState } from 'react';
import { at, clamp, groupBy } from '../../../core/support/lists';
import { decimal, integer } from '../../../core/support/words';
import type { TokenRange } from '../../../core/text/sequence-text';
import type { Sequence } from '../../../core/trace/sequence';
import { useAfterPaint, useLatest, useSize } from '../../ui/hooks';
import type { Scale } from '../tokens/scales';
import { type Selection, selectPosition, useHover } from '../trace/selection';
import { type Column, columnsOf, extentOf, type Point, tokenOf } from './columns';

interface PositionPlotProps {
  selection: Selection;
  scale: Scale;
  height: number;
  /** The positions that it covers; by default, the whole branch. */
  start?: number;
  end?: number;
  /** The tokens that are on screen below it. */
  visible?: TokenRange;
  matched?: ReadonlySet<number>;
  forkedAt?: ReadonlySet<number>;
  /** By position, the severity of a finding there. */
  flags?: ReadonlyMap<number, string>;
  /** The token that was picked is the one already selected. */
  onRepeat?(position: number): void;
}

type Picture = Pick<PositionPlotProps, 'scale' | 'height' | 'matched' | 'forkedAt'> &
  TokenRange & { sequence: Sequence; columns: Column[]; width: number };

const COLUMN_WIDTH = 2;
/** Drawing reads every token, so it waits for the text to paint, and a stream cannot make it run on every frame. */
const DRAW_DELAY_MS = 60;

function describe(sequence: Sequence, scale: Scale, position: number): string {
  const span = sequence.spanAt(position);
  const value = scale.valueAt(span, position - span.start);
  const written =
    value === undefined ? 'no value' : (scale.names?.[value - 1] ?? decimal(value, Number.isInteger(value) ? 0 : 3));
  return `Token ${integer(position)}: ${written}`;
}

/** One value for each token against its position. Picking a bar selects its token. */
export function PositionPlot({ selection, visible, flags, onRepeat, ...props }: PositionPlotProps) {
  const { sequence, position, range, anchor } = selection;
  const { scale, height, matched, forkedAt, start = 0, end = sequence.length } = props;
  const frame = useRef<HTMLDivElement>(null);
  const { width } = useSize(frame);

  const [picture, setPicture] = useState<Picture>();
  const redraw = useLatest(() => {
    const columns = columnsOf(sequence, scale, { start, end }, width / COLUMN_WIDTH);
    setPicture({ sequence, scale, start, end, columns, width, height, matched, forkedAt });
  });
  const scheduled = useRef(false);
  const isTextPainted = useAfterPaint();
  // These are what `redraw` reads.
  useEffect(() => {
    if (scheduled.current || !isTextPainted) return;
    scheduled.current = true;
    setTimeout(() => {
      scheduled.current = false;
      redraw.current();
    }, DRAW_DELAY_MS);
  }, [isTextPainted, sequence, scale, start, end, width, height, matched, forkedAt]);
  const columns = picture?.columns ?? [];
  const tokenIn = (column: number) => tokenOf(at(columns, clamp(column, 0, columns.length - 1)));

  const [pointed, setPointed] = useState<number>();
  const point = (target?: number) => {
    setPointed(target);
    useHover.setState({ position: target });
  };
  useEffect(() => () => useHover.setState({ position: undefined }), []);
  const pick = (target: number, how: 'push' | 'replace', extending: boolean) => {
    selectPosition(selection, target, how, extending ? anchor : undefined);
    if (target === position) onRepeat?.(target);
  };
  const onPointer = ({ type, buttons, clientX, currentTarget, pointerId, shiftKey }: PointerEvent) => {
    if (!columns.length) return;
    const target = tokenIn(
      Math.floor(((clientX - currentTarget.getBoundingClientRect().left) / width) * columns.length),
    );
    const isPress = type === 'pointerdown' && buttons === 1;
    if (isPress) currentTarget.setPointerCapture(pointerId);
    if (isPress || (currentTarget.hasPointerCapture(pointerId) && target !== position))
      pick(target, isPress ? 'push' : 'replace', shiftKey);
    point(target);
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (!columns.length || event.altKey || event.ctrlKey || event.metaKey) return;
    const here = columns.findLastIndex((column) => column.start <= (position ?? -1));
    const tenth = Math.ceil(columns.length / 10);
    const extremes = columns.flatMap(({ values }) => (values ? [values.low, values.high] : []));
    const target = {
      ArrowLeft: here > 0 ? tokenIn(here - 1) : start,
      ArrowRight: here < columns.length - 1 ? tokenIn(here + 1) : end - 1,
      PageUp: tokenIn(here - tenth),
      PageDown: tokenIn(here + tenth),
      Home: start,
      End: end - 1,
      ArrowUp: greatest(extremes, ({ value }) => value)?.position,
      ArrowDown: least(extremes, ({ value }) => value)?.position,
    }[event.key];
    if (target === undefined) return;
    event.preventDefault();
    point(undefined);
    pick(target, 'replace', event.shiftKey);
  };

  const x = scaleLinear([start, Math.max(end, start + 1)], [0, width]).clamp(true);
  const over = (tokens: TokenRange) => ({ left: x(tokens.start), width: x(tokens.end) - x(tokens.start) });
  const cursor = position !== undefined && position >= start && position < end ? position : undefined;
  const read = pointed !== undefined && pointed < end ? pointed : cursor;
  return (
    <div className="position-plot">
      <div
        ref={frame}
        role="slider"
        tabIndex={0}
        style={{ height: height + AXIS }}
        aria-label={`${scale.label} by position`}
        aria-valuemin={start}
        aria-valuemax={Math.max(start, end - 1)}
        aria-valuenow={cursor ?? start}
        aria-valuetext={cursor === undefined ? 'No token is selected' : describe(sequence, scale, cursor)}
        onKeyDown={onKeyDown}
        onPointerDown={onPointer}
        onPointerMove={onPointer}
        onPointerLeave={() => point(undefined)}
      >
        {picture && <Bars {...picture} />}
        {visible && visible.end - visible.start < end - start && (
          <i className="plot-view" style={{ ...over(visible), height }} />
        )}
        {range && range.end - range.start > 1 && <i className="plot-range" style={{ ...over(range), height }} />}
        {[...(flags ?? [])].map(([flagged, severity]) => (
          <i key={flagged} className="flag" data-severity={severity} style={{ left: x(flagged + 0.5), top: height }} />
        ))}
        {cursor !== undefined && <i className="plot-cursor" style={{ left: x(cursor + 0.5), height }} />}
        {read !== undefined && (
          <span
            className="plot-readout"
            style={{ left: x(read + 0.5), translate: `${(-100 * x(read + 0.5)) / (width || 1)}%` }}
          >
            {describe(sequence, scale, read)}
          </span>
        )}
      </div>
    </div>
  );
}

const AXIS = 16;
const TICK_ROOM = 90;
const tickLabel = (value: number) => format(Math.abs(value) < 1e4 ? '.2~r' : '.0e')(value);

const Bars = memo(({ sequence, scale, start, end, columns, width, height, matched, forkedAt }: Picture) => {
  const hatch = useId();
  const x = scaleLinear([start, Math.max(end, start + 1)], [0, width]);
  const [low, high] = extentOf(columns, scale.names?.length ?? scale.smallestRange ?? 1);
  const y = scaleLinear([low, high], [height - 1, 1]).clamp(true);
  const zero = Math.round(y(0));
  const step = width / columns.length;
  const box = (column: number, top: number, down: number) => {
    const [left, right] = [Math.round(column * step), Math.round((column + 1) * step)];
    return `M${left},${top}H${step > 5 ? right - 1 : right}v${down}H${left}z`;
  };
  // A zero is a pixel tall, so that it differs from no value.
  const bar = (column: number, value: number) => box(column, zero, Math.round(y(value)) - zero || (value < 0 ? 1 : -1));
  // The palest fills cannot be seen on a thin bar, so amounts take the strongest of their side.
  const fillOf = ({ position, value }: Point) => {
    if (!scale.names) return (value < 0 && scale.bins[0]?.fill) || scale.bins.at(-1)?.fill;
    const span = sequence.spanAt(position);
    return scale.bins[scale.binAt(span, position - span.start)]?.fill ?? 'line';
  };
  const isPooled = columns.length < end - start;
  // Extremes of many tokens make a solid wall, so only those well beyond the usual keep their full colour.
  const usual = median(columns, ({ values }) => values && Math.max(-values.low.value, values.high.value)) ?? 0;
  const isFaint = ({ value }: Point) => !scale.names && usual > (high - low) / 4 && Math.abs(value) < 1.5 * usual;
  const bars = columns.flatMap(({ values }, column) =>
    values
      ? [
          ...(values.low.value < 0 ? [values.low] : []),
          ...(values.high.value > 0 || values.low.value >= 0 ? [values.high] : []),
        ].map((point) => ({ fill: fillOf(point), opacity: isFaint(point) ? 0.4 : 1, path: bar(column, point.value) }))
      : [],
  );
  const means = columns.map(({ values }, column) => (values ? box(column, Math.round(y(values.mean)) - 0.5, 1) : ''));
  const missing = columns.map(({ missingAt }, column) => (missingAt === undefined ? '' : box(column, 0, height)));
  const lines = (positions: Iterable<number>, top: number, bottom: number) =>
    [...new Set(Array.from(positions, (position) => Math.round(x(position))))]
      .filter((left) => left >= 0 && left <= width)
      .map((left) => `M${left + 0.5},${top}V${bottom}`)
      .join('');
  const hasAxis = !scale.names && bars.length > 0;
  return (
    <svg width={width} height={height + AXIS} aria-hidden>
      <pattern id={hatch} width={2} height={4} patternUnits="userSpaceOnUse" patternTransform="rotate(-45)">
        <rect width={2} height={1} fill="var(--line)" />
      </pattern>
      <rect width={width} height={height} fill="var(--panel)" />
      <path fill={`url(#${hatch})`} d={missing.join('')} />
      {[...groupBy(bars, ({ fill, opacity }) => `${fill} ${opacity}`)].map(([look, alike]) => (
        <path
          key={look}
          className="plot-bars"
          fill={`var(--${at(alike, 0).fill})`}
          fillOpacity={at(alike, 0).opacity}
          d={alike.map(({ path }) => path).join('')}
        />
      ))}
      {isPooled && !scale.names && <path fill="var(--muted)" d={means.join('')} />}
      <path stroke="var(--warn)" d={lines(forkedAt ?? [], 0, height)} />
      <path stroke="var(--warn)" strokeWidth={3} d={lines(matched ?? [], height - 1, height + 3)} />
      {hasAxis &&
        [high, low, ...(zero > 20 && zero < height - 20 ? [0] : [])].map((tick) => (
          <text key={tick} x={-6} y={clamp(y(tick) + 4, 9, height)} textAnchor="end">
            {`${tick > 0 && low < 0 ? '+' : ''}${tickLabel(tick)}`}
          </text>
        ))}
      {x
        .ticks(width / TICK_ROOM)
        .filter((tick) => Number.isInteger(tick) && x(tick + 0.5) < width - 16)
        .map((tick) => (
          <text key={tick} x={x(tick + 0.5)} y={height + AXIS - 3} textAnchor="middle">
            {integer(tick)}
          </text>
        ))}
    </svg>
  );
});
