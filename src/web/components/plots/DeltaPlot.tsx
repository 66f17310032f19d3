import { useMemo } from 'react';
import { decimal, integer, signed } from '../../../core/support/words';
import { tokenBytes } from '../../../core/text/clusters';
import { exactText } from '../../../core/text/exact-text';
import { isSampledAt, logRatioAt, valueAt } from '../../../core/trace/node';
import type { Sequence } from '../../../core/trace/sequence';
import { setParams } from '../../data/url';
import { LinkButton } from '../../ui/controls';
import { Section } from '../../ui/layout';
import { tokenLabel } from '../tokens/Glyphs';
import { MISMATCH, SCORE, type Scale } from '../tokens/scales';
import { selectAddress } from '../trace/selection';
import type { TraceViewProps } from '../trace/view-props';
import { PositionPlot } from './PositionPlot';
import './delta-plot.css';

const HEIGHT = 112;
const WORST_SHOWN = 5;

const sampledOnly = (scale: Scale): Scale => ({
  ...scale,
  valueAt: (span, offset) => (isSampledAt(span.node, offset) ? scale.valueAt(span, offset) : undefined),
});

const WORDS = {
  scoredLogprobs: {
    title: 'Recomputed − recorded logprob',
    own: 'recorded',
    other: 'recomputed',
    scale: sampledOnly(SCORE),
  },
  trainerLogprobs: {
    title: 'Trainer − sampler logprob',
    own: 'sampler',
    other: 'trainer',
    scale: sampledOnly(MISMATCH),
  },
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
  const { title, own, other, scale } = WORDS[column];
  const [first, last] = bySize.reduce<[number, number]>(
    ([low, high], { position }) => [Math.min(low, position), Math.max(high, position)],
    [Infinity, 0],
  );
  return (
    <Section title={title} aside={<span className="small muted">nats, by position in branch {selection.branch}</span>}>
      <PositionPlot selection={selection} scale={scale} height={HEIGHT} start={first} end={last + 1} />
      <p className="row wrap small worst">
        <span className="muted">Worst tokens</span>
        {bySize.slice(0, WORST_SHOWN).map(({ node, nodeId, offset, position, delta }) => (
          <LinkButton
            key={position}
            title={`At ${integer(position)}: ${own} ${decimal(valueAt(node, 'logprobs', offset))}, ${other} ${decimal(valueAt(node, column, offset))}`}
            onClick={() => {
              selectAddress({ node: nodeId, offset }, selection.branch, 'push', 'tokens');
              setParams({ colour: scale.id }, 'replace');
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
