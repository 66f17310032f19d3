import { type D3ZoomEvent, select, type ZoomTransform, zoom, zoomIdentity } from 'd3';
import { type RefObject, useEffect, useMemo, useState } from 'react';

/** Horizontal zoom and pan over a plot `width` wide. The plain wheel is left to scroll the lanes. */
export function useZoom(surface: RefObject<SVGSVGElement | null>, width: number, maxScale: number) {
  const [transform, setTransform] = useState<ZoomTransform>(zoomIdentity);
  const behaviour = useMemo(
    () =>
      zoom<SVGSVGElement, unknown>()
        .filter((event: MouseEvent) => (event.type === 'wheel' ? event.ctrlKey || event.metaKey : !event.button))
        .wheelDelta((event: WheelEvent) => -Math.sign(event.deltaY) * Math.min(0.5, Math.abs(event.deltaY) * 0.02))
        .clickDistance(4)
        .duration(0)
        .on('zoom', (event: D3ZoomEvent<SVGSVGElement, unknown>) => setTransform(event.transform)),
    [],
  );
  behaviour.scaleExtent([1, Math.max(1, maxScale)]);

  useEffect(() => {
    if (!surface.current) return;
    const bounds: [[number, number], [number, number]] = [
      [0, 0],
      [width, 0],
    ];
    const svg = select(surface.current).call(behaviour.extent(bounds).translateExtent(bounds));
    svg.on(
      'wheel.pan',
      (event: WheelEvent) => {
        if (Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
        event.preventDefault();
        behaviour.translateBy(svg, -event.deltaX / (svg.property('__zoom') as ZoomTransform).k, 0);
      },
      { passive: false },
    );
    // A new width has new limits, which only a move applies.
    behaviour.translateBy(svg, 0, 0);
  }, [surface, behaviour, width]);

  const on = (act: (svg: ReturnType<typeof select<SVGSVGElement, unknown>>) => void) =>
    surface.current && act(select(surface.current));
  return {
    transform,
    zoomBy: (factor: number, aroundX: number) => on((svg) => behaviour.scaleBy(svg, factor, [aroundX, 0])),
    panBy: (pixels: number) => on((svg) => behaviour.translateBy(svg, -pixels / transform.k, 0)),
    fit: () => on((svg) => behaviour.transform(svg, zoomIdentity)),
  };
}
