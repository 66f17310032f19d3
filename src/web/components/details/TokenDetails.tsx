import { exactText } from '../../../core/text/exact-text';
import { callOf } from '../../../core/trace/trace';
import { FindingText } from '../findings/FindingText';
import './details.css';
import { fromUtf8, hex } from '../../../core/support/bytes';
import { ABSENT, count, decimal, integer, signed } from '../../../core/support/words';
import { clusterAt, tokenBytes } from '../../../core/text/clusters';
import type { TokenRange } from '../../../core/text/sequence-text';
import {
  isSampledAt,
  logRatioAt,
  mismatchKl,
  NO_LOGPROB,
  type TraceNode,
  UNKNOWN_ID,
  type ValueColumn,
  valueAt,
  weightVersionAt,
} from '../../../core/trace/node';
import type { Sequence } from '../../../core/trace/sequence';
import { type Fact, Facts, Section } from '../../ui/layout';
import { tokenLabel } from '../tokens/Glyphs';
import { LOGPROB } from '../tokens/scales';
import { describeTraining, roleLabel } from '../trace/describe';
import { useHover } from '../trace/selection';
import type { TraceViewProps } from '../trace/view-props';
import { Alternatives, Survivors } from './Candidates';
import { ExpertGrid } from './ExpertGrid';

export function TokenDetails({ trace, selection, vocabulary, findings = [] }: TraceViewProps) {
  const { sequence, branch, range } = selection;
  const hovered = useHover((hover) => hover.position);
  const position = hovered !== undefined && hovered < sequence.length ? hovered : selection.position;
  if (position === undefined) {
    return sequence.length ? (
      <Section title="Token">
        <p className="small muted">Click a token, or use the arrow keys, to see its id, bytes and values.</p>
      </Section>
    ) : null;
  }

  const span = sequence.spanAt(position);
  const { node, nodeId } = span;
  const offset = position - span.start;
  const tokenId = node.tokenIds[offset] ?? UNKNOWN_ID;
  const bytes = tokenBytes(node, offset, vocabulary);
  const cluster = clusterAt(node, offset, vocabulary);
  const sampled = isSampledAt(node, offset);
  const derived = (what: 'promptIds' | 'spans') =>
    !sampled && node.provenance?.[what] === 'derived' ? ', derived' : '';
  const fill = LOGPROB.bins[LOGPROB.binAt(span, offset)]?.fill;
  const content = node.isContent?.[offset];
  const afterGap =
    node.missing?.gaps.some((gap) => gap.offset <= offset) ||
    sequence.spans.some((other) => other.end <= span.start && other.node.missing);

  // They follow the pinned token, so that hovering does not move the facts below them.
  const pinned = sequence.addressAt(selection.position ?? position);
  const here =
    selection.position === undefined
      ? []
      : findings.filter(
          ({ node: own, offset: from = Number.NaN, end = from + 1 }) =>
            own === pinned.node && from <= pinned.offset && pinned.offset < end,
        );
  return (
    <>
      {here.length > 0 && (
        <section className="section" aria-label="Findings at this token">
          {here.map((finding, each) => (
            <FindingText key={each} finding={finding} brief>
              <p>{finding.message}</p>
            </FindingText>
          ))}
        </section>
      )}
      <Section
        title="Token"
        aside={position !== selection.position && <span className="small muted">preview; click to pin</span>}
      >
        <div className="token-portrait" style={fill ? { background: `var(--${fill})` } : undefined}>
          <bdi data-text={exactText(bytes)}>{tokenLabel(node, offset, vocabulary)}</bdi>
        </div>
        <Facts
          facts={[
            [
              'Id',
              tokenId === UNKNOWN_ID
                ? 'not sent by the server'
                : `${tokenId}${vocabulary?.isSpecial(tokenId) ? ', special' : ''}${derived('promptIds')}`,
            ],
            [
              'Bytes',
              bytes ? (
                <span key="bytes" className="mono">
                  {hex(bytes) || 'none'}
                </span>
              ) : vocabulary ? (
                'not in this tokenizer'
              ) : (
                ABSENT
              ),
            ],
            [
              'Part of',
              cluster.to - cluster.from > 1 &&
                cluster.bytes &&
                `${fromUtf8(cluster.bytes)} (token ${offset - cluster.from + 1} of ${cluster.to - cluster.from})`,
            ],
            ['Source', node.recovered?.includes(offset) && 'recovered by a second run with the same seed'],
            ...valueFacts(node, offset),
            [
              'Position',
              `${integer(position)} in branch ${branch}${afterGap ? ', not counting tokens not sent' : ''}`,
              'Position',
            ],
            ['Message', roleLabel(node)],
            ['Address', `node ${nodeId}, token ${integer(offset)}`, 'Address'],
            [
              'Loss mask',
              !node.mask ? 'unknown' : sampled ? describeTraining(trace, nodeId, branch) : 'masked: not sampled',
            ],
            [
              'Kind',
              content === undefined ? 'unknown' : `${content ? 'content' : 'template'}${derived('spans')}`,
              'Kind',
            ],
            ['Weight version', weightVersionAt(node, offset), 'Weight version'],
          ]}
        />
      </Section>
      {range && range.end - range.start > 1 && <RangeDetails sequence={sequence} range={range} />}
      <Alternatives node={node} offset={offset} vocabulary={vocabulary} sampling={callOf(trace, nodeId)?.sampling} />
      <Survivors node={node} offset={offset} vocabulary={vocabulary} />
      {node.routing && <ExpertGrid routing={node.routing} offset={offset} />}
    </>
  );
}

function valueFacts(node: TraceNode, offset: number): Fact[] {
  const sampled = isSampledAt(node, offset);
  // The title has the value in full, for when four decimals are not enough.
  const shown = (value: number | undefined, write = decimal) =>
    value === undefined ? ABSENT : <span title={String(value)}>{write(value)}</span>;
  const column = (name: ValueColumn, write = decimal) =>
    sampled && node.values[name] && shown(valueAt(node, name, offset), write);
  const logprob = valueAt(node, 'logprobs', offset);
  const written = node.values.logprobs?.[offset] ?? 0;
  const scoreRatio = logRatioAt(node, 'scoredLogprobs', offset);
  const trainerRatio = logRatioAt(node, 'trainerLogprobs', offset);
  const referenceRatio = logRatioAt(node, 'referenceLogprobs', offset);
  return [
    ['Logprob', sampled && (written <= NO_LOGPROB ? `no value (written as ${written})` : shown(logprob))],
    ['Probability', logprob !== undefined && shown(Math.exp(logprob))],
    [
      'Recomputed logprob',
      node.values.scoredLogprobs && shown(valueAt(node, 'scoredLogprobs', offset)),
      'Recomputed logprob',
    ],
    ['Recomputed − recorded', scoreRatio !== undefined && shown(scoreRatio, signed)],
    ['Advantage', column('advantages', signed)],
    ['Entropy', column('entropies')],
    ['Trainer logprob', column('trainerLogprobs')],
    ['Trainer − sampler', trainerRatio !== undefined && shown(trainerRatio, signed)],
    ['Importance ratio', trainerRatio !== undefined && shown(Math.exp(trainerRatio)), 'Importance ratio'],
    ['Mismatch KL', trainerRatio !== undefined && shown(mismatchKl(trainerRatio)), 'Mismatch KL'],
    ['Reference logprob', column('referenceLogprobs')],
    ['Reference − sampler', referenceRatio !== undefined && shown(referenceRatio, signed)],
    ...Object.entries(node.lossWeights ?? {}).map(
      ([stream, weights]): Fact => [`Weight: ${stream}`, shown(weights[offset])],
    ),
  ];
}

function RangeDetails({ sequence, range: { start, end } }: { sequence: Sequence; range: TokenRange }) {
  let total = 0;
  let counted = 0;
  for (const { span, from, to } of sequence.slices(start, end)) {
    for (let offset = from; offset < to; offset++) {
      const logprob = valueAt(span.node, 'logprobs', offset);
      total += logprob ?? 0;
      counted += Number(logprob !== undefined);
    }
  }
  return (
    <Section title="Selection">
      <Facts
        facts={[
          ['Range', `${count(end - start, 'token')}, ${integer(start)}–${integer(end - 1)}`],
          ['Logprob sum', counted > 0 && `${decimal(total)} over ${count(counted, 'token')}`],
          ['Logprob mean', counted > 0 && decimal(total / counted)],
        ]}
      />
    </Section>
  );
}
