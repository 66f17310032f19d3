import { scaleLinear } from 'd3';
import { type MouseEvent, useMemo, useRef } from 'react';
import { groupBy } from '../../../core/support/lists';
import { decimal, integer, signed } from '../../../core/support/words';
import { tokenBytes } from '../../../core/text/clusters';
import { exactText } from '../../../core/text/exact-text';
import { isSampledAt, logRatioAt, valueAt } from '../../../core/trace/node';
import type { Sequence } from '../../../core/trace/sequence';
import { setParams } from '../../data/url';
import { LinkButton } from '../../ui/controls';
import { useSize } from '../../ui/hooks';
import { Section } from '../../ui/layout';
import { tokenLabel } from '../tokens/Glyphs';
import { selectAddress, selectPosition } from '../trace/selection';
import type { TraceViewProps } from '../trace/view-props';
import './delta-plot.css';

const HEIGHT = 130;
const LEFT = 48;
const AXIS = 18;
const LABEL_ROOM = 24;
const WORST_SHOWN = 5;
/** The axis never magnifies differences below this, which are rounding. */
const SMALLEST_RANGE = 0.01;

const WORDS = {
  scoredLogprobs: { title: 'Scored − recorded logprob', own: 'recorded', other: 'scored', colour: 'score' },
  trainerLogprobs: { title: 'Trainer − sampler logprob', own: 'sampler', other: 'trainer', colour: 'mismatch' },
};
type Column = keyof typeof WORDS;

function deltasAlong({ spans }: Sequence, column: Column) {
  return spans.flatMap(({ node, nodeId, start }) =>
    node.values[column]
      ? [...node.tokenIds.keys()].flatMap((offset) => {
          const delta = isSampledAt(node, offset) ? logRatioAt(node, column, offset) : undefined;
          return delta === undefined ? [] : { node, nodeId, offset, position: start + offset, delta };
        })
      : [],
  );
}

export function DeltaPlot({ column = 'scoredLogprobs', ...view }: TraceViewProps & { column?: Column }) {
  const { sequence } = view.selection;
  const bySize = useMemo(
    () => deltasAlong(sequence, column).sort((a, b) => Math.abs(b.delta) - Math.abs(a.delta)),
    [sequence, column],
  );
  return bySize.length ? <Plot {...view} bySize={bySize} column={column} /> : null;
}

function Plot({
  selection,
  vocabulary,
  bySize,
  column,
}: TraceViewProps & { bySize: ReturnType<typeof deltasAlong>; column: Column }) {
  const { title, own, other, colour } = WORDS[column];
  const figure = useRef<HTMLElement>(null);
  const { width } = useSize(figure);
  const reach = Math.max(SMALLEST_RANGE, Math.abs(bySize[0]?.delta ?? 0));
  const [first, last] = bySize.reduce<[number, number]>(
    ([low, high], { position }) => [Math.min(low, position), Math.max(high, position)],
    [Infinity, 0],
  );
  const x = scaleLinear([first - 1, last + 1], [LEFT, Math.max(LEFT, width - 8)]);
  const y = scaleLinear([-reach, reach], [HEIGHT - AXIS, 6]).nice(6);
  // One stem for each pixel and sign: the largest, which comes first.
  const stems = [
    ...groupBy(bySize, ({ position, delta }) => Math.round(x(position)) * (delta < 0 ? -1 : 1)).values(),
  ].flatMap(([largest]) => largest ?? []);
  const path = (sign: number) =>
    stems
      .filter(({ delta }) => Math.sign(delta) === sign)
      .map(({ position, delta }) => `M${x(position)},${y(0)}V${y(delta)}`)
      .join('');
  const pick = (event: MouseEvent) =>
    selectPosition(
      selection,
      Math.round(x.invert(event.clientX - event.currentTarget.getBoundingClientRect().left)),
      'replace',
    );
  const cursor =
    selection.position !== undefined && selection.position >= first && selection.position <= last
      ? x(selection.position)
      : undefined;
  return (
    <Section title={title} aside={<span className="small muted">nats, by position in branch {selection.branch}</span>}>
      <figure ref={figure} className="delta-plot">
        {/* biome-ignore lint/a11y/useKeyWithClickEvents: the links below reach the worst tokens */}
        <svg
          width={width}
          height={HEIGHT}
          role="img"
          aria-label={`Differences of up to ${decimal(Math.abs(bySize[0]?.delta ?? 0))} nats`}
          onClick={pick}
        >
          {y.ticks(4).map((tick) => (
            <g key={tick} transform={`translate(0, ${Math.round(y(tick)) + 0.5})`}>
              <line x1={LEFT} x2={width - 8} className={tick ? undefined : 'zero'} />
              <text x={LEFT - 6} dy={4} textAnchor="end">
                {`${tick > 0 ? '+' : ''}${tick}`.replace('-', '−')}
              </text>
            </g>
          ))}
          {x
            .ticks(width / 90)
            .filter((tick) => Number.isInteger(tick) && x(tick) < width - LABEL_ROOM)
            .map((tick) => (
              <text key={tick} x={x(tick)} y={HEIGHT - 2} textAnchor="middle">
                {integer(tick)}
              </text>
            ))}
          {cursor !== undefined && <line className="zero" x1={cursor} x2={cursor} y2={HEIGHT - AXIS} />}
          {[1, -1].map((sign) => (
            <path
              key={sign}
              d={path(sign)}
              stroke={`var(--${sign > 0 ? 'positive' : 'negative'}-3)`}
              strokeWidth={Math.max(1, Math.min(8, x(1) - x(0) - 1))}
            />
          ))}
        </svg>
      </figure>
      <p className="row wrap small worst">
        <span className="muted">Worst tokens</span>
        {bySize.slice(0, WORST_SHOWN).map(({ node, nodeId, offset, position, delta }) => (
          <LinkButton
            key={position}
            title={`At ${integer(position)}: ${own} ${decimal(valueAt(node, 'logprobs', offset))}, ${other} ${decimal(valueAt(node, column, offset))}`}
            onClick={() => {
              selectAddress({ node: nodeId, offset }, selection.branch, 'push', 'tokens');
              setParams({ colour }, 'replace');
            }}
          >
            <bdi className="mono" data-text={exactText(tokenBytes(node, offset, vocabulary))}>
              {tokenLabel(node, offset, vocabulary)}
            </bdi>{' '}
            {signed(delta, 3)}
          </LinkButton>
        ))}
      </p>
    </Section>
  );
}
