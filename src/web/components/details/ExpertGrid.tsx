import { memoised } from '../../../core/support/lists';
import type { Routing } from '../../../core/trace/node';
import { CodeBlock, Section } from '../../ui/layout';

const WIDTH = 256;
const LEFT = 20;
const TOP = 14;

/** The number of experts is not recorded, so take the power of two that holds every id seen. */
const expertCount = memoised(
  ({ experts }: Routing) => 2 ** Math.ceil(Math.log2(experts.reduce((most, id) => Math.max(most, id), 1) + 1)),
);

export function ExpertGrid({ routing, offset }: { routing: Routing; offset: number }) {
  const { experts, layers, topK, lastRowCopied } = routing;
  const start = offset * layers * topK;
  if (lastRowCopied && start + layers * topK === experts.length) {
    return (
      <Section title="Routed experts">
        <p className="small muted">None: a reply's last token does not go through the model until a later turn.</p>
      </Section>
    );
  }
  const rows = Array.from({ length: layers }, (_, layer) => [
    ...experts.subarray(start + layer * topK, start + (layer + 1) * topK),
  ]);
  const columns = expertCount(routing);
  const across = (WIDTH - LEFT) / columns;
  const down = Math.max(3, Math.min(14, 200 / layers));
  const labelEvery = Math.ceil(12 / down);
  return (
    <Section title="Routed experts" aside={<span className="small muted">layer by expert, top {topK}</span>}>
      <svg
        className="expert-grid"
        viewBox={`0 0 ${WIDTH} ${TOP + layers * down + 4}`}
        role="img"
        aria-label={`The ${topK} experts chosen in each of ${layers} layers`}
      >
        <text x={LEFT} y={10}>
          0
        </text>
        <text x={WIDTH} y={10} textAnchor="end">
          {columns - 1}
        </text>
        {rows.map((chosen, layer) => (
          <g key={layer} transform={`translate(${LEFT}, ${TOP + layer * down})`}>
            {layer % labelEvery === 0 && (
              <text x={-4} y={down / 2 + 3} textAnchor="end">
                {layer}
              </text>
            )}
            <rect className="layer" width={WIDTH - LEFT} height={down - 1} />
            {[...new Set(chosen)].map((expert) => (
              <rect
                key={expert}
                className="expert"
                x={expert * across}
                width={Math.max(2, across - 0.5)}
                height={down - 1}
              />
            ))}
          </g>
        ))}
      </svg>
      <details>
        <summary>As numbers</summary>
        <CodeBlock>{rows.map((chosen, layer) => `layer ${layer}: ${chosen.join(', ')}`).join('\n')}</CodeBlock>
      </details>
    </Section>
  );
}
