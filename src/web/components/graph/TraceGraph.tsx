import './graph.css';
import clsx from 'clsx';
import { format, scaleLinear } from 'd3';
import { Maximize2, ZoomIn, ZoomOut } from 'lucide-react';
import { type MouseEvent, useEffect, useMemo, useRef, useState } from 'react';
import { at, clamp } from '../../../core/support/lists';
import { count, integer } from '../../../core/support/words';
import { forkLabel } from '../../../core/trace/fork-words';
import { useLatest, useSize } from '../../ui/hooks';
import { explained } from '../../ui/terms';
import { CommandButton } from '../commands/CommandButton';
import { useCommands } from '../commands/handlers';
import { selectFork, selectLane } from '../trace/navigation';
import { selectAddress } from '../trace/selection';
import type { TraceViewProps } from '../trace/view-props';
import { LANE_HEIGHT, LaneBars } from './LaneBars';
import type { GraphLayout } from './layout';
import { useZoom } from './use-zoom';

const MARGIN = 12;
const MOST_PIXELS_PER_UNIT = { token: 24, message: 200 };

export function TraceGraph({ trace, selection, forks, findings, layout }: TraceViewProps & { layout: GraphLayout }) {
  const { lanes, extent, unit } = layout;
  const scroller = useRef<HTMLDivElement>(null);
  const surface = useRef<SVGSVGElement>(null);
  const size = useSize(scroller);
  const gutter = !forks.length ? 96 : size.width < 600 ? 136 : 160;
  const width = Math.max(1, size.width - gutter);
  const [scrollTop, setScrollTop] = useState(0);

  const { transform, zoomBy, panBy, fit } = useZoom(surface, width, (extent * MOST_PIXELS_PER_UNIT[unit]) / width);
  const x = useMemo(
    () => transform.rescaleX(scaleLinear([0, extent], [MARGIN, width - MARGIN])),
    [transform, extent, width],
  );

  const currentLane = lanes.findIndex((lane) => lane.branch === selection.branch);
  const selectedNode = selection.span?.nodeId;
  const cursorLane = lanes.findIndex((lane) => lane.bars.some((bar) => bar.node === selectedNode));
  const cursor =
    unit === 'token' ? selection.position : lanes[cursorLane]?.bars.find((bar) => bar.node === selectedNode)?.start;
  const cursorX = cursor === undefined ? undefined : x(cursor + 0.5);
  const focusX = cursorX !== undefined && cursorX >= 0 && cursorX <= width ? cursorX : width / 2;
  useCommands({
    zoomIn: () => zoomBy(2, focusX),
    zoomOut: () => zoomBy(0.5, focusX),
    zoomToFit: fit,
    panLeft: () => panBy(-width / 3),
    panRight: () => panBy(width / 3),
  });

  const keepCursorInView = useLatest(() => cursorX !== undefined && cursorX !== focusX && panBy(cursorX - width / 2));
  // Only a new cursor pans, so the user can still look away from it.
  useEffect(() => void keepCursorInView.current(), [cursor]);
  useEffect(() => {
    const element = scroller.current;
    const top = currentLane * LANE_HEIGHT;
    if (!element || !size.height) return;
    const isShown = top >= element.scrollTop && top + LANE_HEIGHT <= element.scrollTop + size.height;
    if (!isShown) element.scrollTop = top + LANE_HEIGHT - size.height / 2;
  }, [currentLane, size.height]);

  const firstShown = Math.max(0, Math.floor(scrollTop / LANE_HEIGHT) - 4);
  const shown = lanes.slice(firstShown, firstShown + Math.ceil(size.height / LANE_HEIGHT) + 9);
  const ticks = x.ticks(width / 90).filter((tick) => Number.isInteger(tick) && tick >= 0 && x(tick) < width - 16);
  const tickLabel = at(ticks.length > 1 ? ticks : [0, 0], 1) - (ticks[0] ?? 0) >= 1000 ? format('~s') : integer;

  const onClick = (event: MouseEvent<SVGSVGElement>) => {
    const box = event.currentTarget.getBoundingClientRect();
    const lane = lanes[Math.floor((event.clientY - box.top) / LANE_HEIGHT)];
    const target = event.target as Element;
    if (lane?.fork && target.closest('[data-fork]')) return selectFork(trace, lane.fork, 'forks');
    const hit = target.closest<SVGElement>('[data-node]')?.dataset;
    if (!lane || !hit) return;
    const position = Math.floor(x.invert(event.clientX - box.left));
    const covered = lane.bars.filter(({ node }) => node >= Number(hit.node) && node <= Number(hit.lastNode));
    const bar = covered.findLast(({ start }) => start <= position) ?? at(covered, 0);
    const branch = selection.sequence.spanOf(bar.node) ? selection.branch : lane.branch;
    selectAddress(
      {
        node: bar.node,
        offset: unit === 'token' ? clamp(position - bar.start, 0, Math.max(0, bar.end - bar.start - 1)) : 0,
      },
      branch,
    );
  };

  const height = lanes.length * LANE_HEIGHT;
  return (
    <section className="graph" aria-label="Trace graph">
      <div className="graph-axis">
        <div className="graph-tools" style={{ width: gutter }}>
          <CommandButton id="zoomIn" icon={ZoomIn} />
          <CommandButton id="zoomOut" icon={ZoomOut} disabled={transform.k === 1} />
          <CommandButton id="zoomToFit" icon={Maximize2} disabled={transform.k === 1} />
          {gutter > 100 && <span className="muted">{unit}s</span>}
        </div>
        <svg width={width} height={24} aria-hidden>
          {ticks.map((tick) => (
            <g key={tick} transform={`translate(${Math.round(x(tick)) + 0.5}, 0)`}>
              <line y1={19} y2={24} />
              <text y={14}>{tickLabel(tick)}</text>
            </g>
          ))}
        </svg>
      </div>
      <div ref={scroller} className="graph-lanes" onScroll={(event) => setScrollTop(event.currentTarget.scrollTop)}>
        <div className="virtual-rows" style={{ width: gutter, height }}>
          {shown.map((lane, step) => (
            <button
              key={lane.branch}
              type="button"
              className="lane-label"
              style={{ top: (firstShown + step) * LANE_HEIGHT }}
              tabIndex={lane.branch === selection.branch ? 0 : -1}
              aria-current={lane.branch === selection.branch}
              {...explained(
                'Branch',
                `Branch ${lane.branch}: ${count(at(lane.bars, lane.bars.length - 1).end, unit)}${lane.fork ? `, ${forkLabel(lane.fork)}` : ''}`,
              )}
              onClick={() => selectLane(trace, lane)}
            >
              <span className="number muted">{lane.branch}</span>
              <span className="clip">
                {lane.fork ? forkLabel(lane.fork) : forks.length ? 'first path' : 'one branch'}
              </span>
            </button>
          ))}
        </div>
        {/* biome-ignore lint/a11y/useKeyWithClickEvents: the Graph commands reach every bar */}
        <svg
          ref={surface}
          width={width}
          height={Math.max(height, size.height - 4)}
          onClick={onClick}
          role="img"
          aria-label={`${count(lanes.length, 'branch', 'branches')} on an axis of ${count(extent, unit)}`}
        >
          <rect className="current-lane" y={currentLane * LANE_HEIGHT} width={width} height={LANE_HEIGHT} />
          {lanes.map(({ parentLane, bars, branch }, lane) => {
            if (parentLane === undefined || lane < firstShown || parentLane > firstShown + shown.length) return null;
            const { start, node } = at(bars, 0);
            const path = `M${x(start) - 5},${(parentLane + 1) * LANE_HEIGHT - 3}V${(lane + 0.5) * LANE_HEIGHT - 4}q0,4 4,4h1`;
            return (
              <path key={branch} className={clsx('connector', selection.sequence.spanOf(node) && 'on-path')} d={path} />
            );
          })}
          {shown.map((lane, step) => (
            <g
              key={lane.branch}
              data-lane={lane.branch}
              transform={`translate(0, ${(firstShown + step) * LANE_HEIGHT})`}
            >
              <LaneBars
                trace={trace}
                lane={lane}
                selection={selection}
                findings={findings}
                x={x}
                width={width}
                inTokens={unit === 'token'}
              />
            </g>
          ))}
          {unit === 'token' && cursorX !== undefined && (
            <line
              className="graph-cursor"
              x1={cursorX}
              x2={cursorX}
              y1={cursorLane * LANE_HEIGHT}
              y2={(cursorLane + 1) * LANE_HEIGHT}
            />
          )}
        </svg>
      </div>
    </section>
  );
}
