import clsx from 'clsx';
import type { ScaleLinear } from 'd3';
import type { ExplainedFinding } from '../../../core/checks/report';
import { at } from '../../../core/support/lists';
import { count, integer } from '../../../core/support/words';
import { describeForkToken, forkLabel } from '../../../core/trace/fork-words';
import type { Trace } from '../../../core/trace/trace';
import { isMarked } from '../findings/navigation';
import { isRenderedReply, roleLabel } from '../trace/describe';
import type { Selection } from '../trace/selection';
import { type Lane, type Shape, shapesOf } from './layout';

export const LANE_HEIGHT = 24;
const BAR_HEIGHT = 18;
const NARROWEST_BAR = 3;
const CHARACTER_WIDTH = 6.2;

interface LaneBarsProps {
  trace: Trace;
  lane: Lane;
  selection: Selection;
  findings?: ExplainedFinding[];
  x: ScaleLinear<number, number>;
  width: number;
  inTokens: boolean;
}

export function LaneBars({ trace, lane, selection, findings = [], x, width, inTokens }: LaneBarsProps) {
  const onPath = (node: number) => selection.sequence.spanOf(node) !== undefined;
  const shapes = shapesOf(lane.bars, x.invert(0), x.invert(width), x.invert(NARROWEST_BAR) - x.invert(0), onPath);
  const describe = ({ node, messages, start, end }: Shape) => {
    const name =
      messages > 1
        ? `${count(messages, 'message')}; zoom in to see them`
        : `${roleLabel(at(trace.nodes, node))}, node ${node}`;
    return inTokens ? `${name} · ${count(end - start, 'token')} from ${integer(start)}` : name;
  };
  const { fork } = lane;
  const forkX = fork && x(inTokens && fork.offset !== null ? fork.offset : at(lane.bars, 0).start);
  return (
    <>
      {shapes.map((shape) => {
        const node = at(trace.nodes, shape.node);
        const left = Math.max(-2, x(shape.start));
        const across = Math.max(2, Math.min(width + 2, x(shape.end)) - left - 1);
        const label = shape.messages > 1 ? count(shape.messages, 'message') : node.message.role;
        const fits = (text: string) => text.length * CHARACTER_WIDTH + 8 < across;
        const kind =
          shape.messages > 1 ? 'merged' : node.sampled ? 'sampled' : isRenderedReply(node) ? 'copy' : 'prompt';
        const isSelected = shape.messages === 1 && shape.node === selection.span?.nodeId;
        return (
          <g
            key={shape.node}
            className={clsx('bar', kind, onPath(shape.node) && 'on-path', isSelected && 'current')}
            data-node={shape.node}
            data-last-node={shape.lastNode}
          >
            <title>{describe(shape)}</title>
            <rect
              x={left + 0.5}
              y={(LANE_HEIGHT - BAR_HEIGHT) / 2 + 0.5}
              width={across - 1}
              height={BAR_HEIGHT - 1}
              rx={2}
            />
            <text x={Math.max(0, left) + across / 2} y={LANE_HEIGHT / 2}>
              {[label, label.replace('assistant', 'asst'), label.replace(/^(\D).*| .*/, '$1')].find(fits)}
            </text>
          </g>
        );
      })}
      {findings
        .filter(isMarked)
        .toReversed()
        .map(({ node, offset = 0, severity }, mark) => {
          const bar = lane.bars.find((each) => each.node === node);
          return (
            bar && (
              <g
                key={mark}
                className={`finding-mark tone-${severity}`}
                transform={`translate(${x(bar.start + (inTokens ? offset : 0) + 0.5)}, ${LANE_HEIGHT - 8})`}
              >
                <circle r={6.5} />
                <path d="M0-3v3.5M0 3v0" />
              </g>
            )
          );
        })}
      {fork && forkX !== undefined && (
        <g className="fork-mark" data-fork={fork.node} transform={`translate(${forkX}, 0)`}>
          <rect x={-8} y={-2} width={16} height={13} />
          <path d="M-4.5 0h9L0 7z" />
          <title>{`${forkLabel(fork)}${fork.offset === null ? '' : ` at ${describeForkToken(fork)}`}`}</title>
        </g>
      )}
    </>
  );
}
