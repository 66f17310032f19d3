import { bisectCenter, brushX, type D3BrushEvent, type ScaleLinear, select } from 'd3';
import { useEffect, useRef, useState } from 'react';
import type { RunSteps } from '../../../../core/runs/run-source';
import { at, clamp } from '../../../../core/support/lists';
import { useLatest } from '../../../ui/hooks';
import type { StepRange } from './step-range';

interface StepBrushProps {
  x: ScaleLinear<number, number>;
  bottom: number;
  steps: Pick<RunSteps, 'width'>;
  positions: number[];
  range: StepRange | undefined;
  onDrag(range: StepRange | undefined): void;
  onChoose(range: StepRange | undefined): void;
}

/** The steps under a stretch of pixels, or else the nearest one. */
function snap({ x, positions }: StepBrushProps, pixels: [number, number]): StepRange {
  const low = x.invert(pixels[0]);
  const high = x.invert(pixels[1]);
  const inside = positions.filter((step) => step >= low && step <= high);
  const nearest = at(positions, bisectCenter(positions, (low + high) / 2));
  return [inside[0] ?? nearest, inside.at(-1) ?? nearest];
}

export function StepBrush(props: StepBrushProps) {
  const { x, bottom, range, steps } = props;
  const latest = useLatest(props);
  const layer = useRef<SVGGElement>(null);
  const [isDragging, setDragging] = useState(false);
  const [brush] = useState(() =>
    brushX().on('start brush end', ({ type, selection, sourceEvent }: D3BrushEvent<unknown>) => {
      // Without a source it is our own move, mirroring another chart or the filter.
      if (!sourceEvent) return;
      const chosen = selection ? snap(latest.current, selection as [number, number]) : undefined;
      setDragging(type !== 'end');
      if (type === 'brush') latest.current.onDrag(chosen);
      if (type === 'end') latest.current.onChoose(chosen);
    }),
  );

  const [left = 0, right = 0] = x.range();
  const pixelOf = (step: number) => clamp(x(clamp(step, -1e15, 1e15)), left, right);
  // On the order axis the filter ends at a stretch's last rollout, while its point is drawn at the first.
  const lastPoint = range && (props.positions.findLast((step) => step <= range[1]) ?? range[1]);
  const from = range && pixelOf(range[0] - steps.width / 2);
  const to = lastPoint === undefined ? undefined : pixelOf(lastPoint + steps.width / 2);
  useEffect(() => {
    if (!layer.current || isDragging) return;
    brush.extent([
      [left, 0],
      [right, bottom],
    ]);
    const pixels = from === undefined || to === undefined ? null : [from, Math.max(to, from + 1)];
    select(layer.current)
      .call(brush)
      .call(brush.move, pixels as [number, number] | null);
  }, [brush, isDragging, left, right, bottom, from, to]);
  return <g ref={layer} className="brush" />;
}
