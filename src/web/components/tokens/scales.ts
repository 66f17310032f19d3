import {
  isSampledAt,
  logRatioAt,
  sampledRanks,
  type TraceNode,
  type ValueColumn,
  valueAt,
  weightVersionAt,
} from '../../../core/trace/node';
import type { Span } from '../../../core/trace/sequence';
import type { Trace } from '../../../core/trace/trace';
import { trainingOf } from '../trace/describe';

export interface Bin {
  label: string;
  /** A design token such as `surprise-2`; absent for an untinted bin. */
  fill?: string;
}

/** The metric says nothing about this token. */
const NOT_APPLICABLE = -1;
/** The token should have a value and does not. */
export const MISSING = -2;

/** Paints tokens, the plot and the legend. Bins are fixed, so that any two rollouts can be compared. */
export interface Scale {
  id: string;
  label: string;
  unit?: string;
  bins: Bin[];
  binAt(span: Span, offset: number): number;
  /** The height of the token's bar in the plot. */
  valueAt(span: Span, offset: number): number | undefined;
  /** Where values are not amounts: what 1, 2 and so on stand for. */
  names?: string[];
  /** The plot magnifies no range below this, which is 1 if absent. */
  smallestRange?: number;
}

type Measure = (node: TraceNode, offset: number) => number | undefined;

function ofSampled(measure: Measure, binOf: (value: number) => number): Pick<Scale, 'binAt' | 'valueAt'> {
  return {
    valueAt: ({ node }, offset) => measure(node, offset),
    binAt({ node }, offset) {
      const value = measure(node, offset);
      if (value !== undefined) return binOf(value);
      return isSampledAt(node, offset) ? MISSING : NOT_APPLICABLE;
    },
  };
}

/** A scale whose bins are kinds. The first is drawn tallest. */
function ofKinds(bins: Bin[], binAt: Scale['binAt']): Omit<Scale, 'id' | 'label'> {
  return {
    bins,
    binAt,
    names: bins.map(({ label }) => label).reverse(),
    valueAt(span, offset) {
      const bin = binAt(span, offset);
      return bin < 0 ? undefined : bins.length - bin;
    },
  };
}

function edgesPassed(value: number, edges: number[]): number {
  let passed = 0;
  while (value >= (edges[passed] ?? Number.NaN)) passed++;
  return passed;
}

const sequential = (...labels: string[]): Bin[] =>
  labels.map((label, step) => ({ label, fill: step ? `surprise-${step}` : undefined }));

function diverging(
  id: string,
  label: string,
  unit: string | undefined,
  edges: [number, number, number],
  measure: Measure,
): Scale {
  const side = (name: string, sign: string, beyond: string, exactZero: string) =>
    edges.map((edge, step) => ({
      label: edge === Number.MIN_VALUE ? exactZero : `${beyond} ${sign}${edge}`,
      fill: `${name}-${step + 1}`,
    }));
  const zero = { label: edges[0] === Number.MIN_VALUE ? '0' : '≈ 0' };
  return {
    id,
    label,
    unit,
    bins: [...side('negative', '−', '≤', '< 0').reverse(), zero, ...side('positive', '+', '≥', '> 0')],
    smallestRange: Math.max(0.01, edges[0]),
    ...ofSampled(measure, (value) => 3 + Math.sign(value) * edgesPassed(Math.abs(value), edges)),
  };
}

const column =
  (name: ValueColumn): Measure =>
  (node, offset) =>
    valueAt(node, name, offset);
const ratio =
  (name: ValueColumn): Measure =>
  (node, offset) =>
    logRatioAt(node, name, offset);

// Probabilities of 0.9, 0.5, 0.1 and 0.01.
const SURPRISE_EDGES = [0.9, 0.5, 0.1, 0.01].map((probability) => -Math.log(probability));

const logprob = (id: string, label: string, name: ValueColumn): Scale => ({
  id,
  label,
  unit: 'nats',
  bins: sequential('≈ 0', '≤ −0.11', '≤ −0.69', '≤ −2.3', '≤ −4.6'),
  ...ofSampled(column(name), (value) => edgesPassed(-value, SURPRISE_EDGES)),
});

export const LOGPROB = logprob('logprob', 'Logprob', 'logprobs');
const TRAINER = logprob('trainer', 'Trainer logprob', 'trainerLogprobs');
const REFERENCE_LOGPROB = logprob('reference-logprob', 'Reference logprob', 'referenceLogprobs');
const SCORED = logprob('scored', 'Recomputed logprob', 'scoredLogprobs');

const CONTENT: Scale = {
  id: 'content',
  label: 'Content or template',
  ...ofKinds(
    [
      { label: 'content', fill: 'positive-1' },
      { label: 'template', fill: 'negative-1' },
    ],
    ({ node: { isContent } }, offset) => (isContent?.[offset] === undefined ? MISSING : Number(!isContent[offset])),
  ),
};

const ENTROPY: Scale = {
  id: 'entropy',
  label: 'Entropy',
  unit: 'nats',
  bins: sequential('< 0.1', '≥ 0.1', '≥ 0.5', '≥ 1', '≥ 2'),
  ...ofSampled(column('entropies'), (entropy) => edgesPassed(entropy, [0.1, 0.5, 1, 2])),
};

const ADVANTAGE = diverging('advantage', 'Advantage', undefined, [Number.MIN_VALUE, 0.25, 0.75], column('advantages'));
export const MISMATCH = diverging(
  'mismatch',
  'Trainer mismatch',
  'trainer − sampler, nats',
  [0.01, 0.1, 1],
  ratio('trainerLogprobs'),
);
const REFERENCE = diverging(
  'reference',
  'Reference difference',
  'reference − sampler, nats',
  [0.01, 0.1, 1],
  ratio('referenceLogprobs'),
);

export const SCORE = diverging(
  'score',
  'Recomputed difference',
  'recomputed − recorded, nats',
  [0.01, 0.1, 1],
  ratio('scoredLogprobs'),
);

/** For views in which something else is marked. */
export const PLAIN: Scale = { id: 'plain', label: 'None', ...ofKinds([], () => NOT_APPLICABLE) };

const SURVIVORS: Scale = {
  id: 'survivors',
  label: 'Sampling mask size',
  unit: 'ids left after top-p and top-k',
  bins: sequential('1', '≥ 2', '≥ 4', '≥ 16', '≥ 64'),
  ...ofSampled(
    // A size of 0 means that no mask was kept for the token.
    (node, offset) =>
      (isSampledAt(node, offset) && node.samplingMask?.counts[sampledRanks(node)[offset] ?? -1]) || undefined,
    (size) => edgesPassed(size, [2, 4, 16, 64]),
  ),
};

function lossMask(trace: Trace, branch: number): Scale {
  const bins = { trained: 0, elsewhere: 1, untrained: 2 };
  return {
    id: 'mask',
    label: 'Loss mask',
    ...ofKinds(
      [
        { label: 'trained here', fill: 'positive-2' },
        { label: 'trained in an earlier branch', fill: 'negative-1' },
        { label: 'sampled, never trained' },
      ],
      ({ node, nodeId }, offset) => {
        if (!node.mask) return MISSING;
        return node.mask[offset] ? bins[trainingOf(trace, nodeId, branch)] : NOT_APPLICABLE;
      },
    ),
  };
}

function lossWeight(stream: string): Scale {
  return {
    id: `weight:${stream}`,
    label: `Loss weight: ${stream}`,
    bins: [{ label: '< 0', fill: 'negative-2' }, ...sequential('0', '> 0', '≥ 0.5', '≥ 1', '≥ 2')],
    valueAt: ({ node }, offset) => {
      const weight = node.lossWeights?.[stream]?.[offset];
      return Number.isNaN(weight) ? undefined : weight;
    },
    binAt: ({ node }, offset) => {
      const weight = node.lossWeights?.[stream]?.[offset];
      if (weight === undefined) return NOT_APPLICABLE;
      return Number.isNaN(weight) ? MISSING : edgesPassed(weight, [0, Number.MIN_VALUE, 0.5, 1, 2]);
    },
  };
}

const VERSION_FILLS = ['positive-1', 'negative-1', 'surprise-2', 'positive-3', 'negative-3', 'surprise-4'];

/** Its bins are this trace's own, since versions are names. The newest comes first, and the oldest share the last bin. */
function weightVersion(versions: string[]): Scale {
  const newestFirst = versions.toSorted((a, b) => b.localeCompare(a, 'en', { numeric: true }));
  const last = VERSION_FILLS.length - 1;
  const ranks = new Map(newestFirst.map((version, age) => [version, versions.length - age]));
  return {
    id: 'version',
    label: 'Weight version',
    bins: newestFirst.slice(0, last + 1).map((version, age) => ({
      label: age === last && versions.length > last + 1 ? `${version} and older` : version,
      fill: VERSION_FILLS[age],
    })),
    names: newestFirst.toReversed(),
    ...ofSampled(
      (node, offset) => ranks.get(weightVersionAt(node, offset) ?? ''),
      (rank) => Math.min(versions.length - rank, last),
    ),
  };
}

/** The metrics that this trace has data for. There is always at least the loss mask. */
export function scalesFor(trace: Trace, branch: number): Scale[] {
  const having = (test: (node: TraceNode) => unknown, scale: Scale) => (trace.nodes.some(test) ? [scale] : []);
  const versions = new Set(trace.nodes.flatMap((node) => node.weightVersions?.map(({ version }) => version) ?? []));
  const streams = new Set(trace.nodes.flatMap((node) => Object.keys(node.lossWeights ?? {})));
  return [
    ...having((node) => node.values.logprobs, LOGPROB),
    lossMask(trace, branch),
    ...having((node) => node.isContent, CONTENT),
    ...having((node) => node.values.advantages, ADVANTAGE),
    ...having((node) => node.values.entropies, ENTROPY),
    ...having((node) => node.values.trainerLogprobs, MISMATCH),
    ...having((node) => node.values.trainerLogprobs, TRAINER),
    ...having((node) => node.values.referenceLogprobs, REFERENCE),
    ...having((node) => node.values.referenceLogprobs, REFERENCE_LOGPROB),
    ...having((node) => node.values.scoredLogprobs && node.values.logprobs, SCORE),
    ...having((node) => node.values.scoredLogprobs, SCORED),
    ...having((node) => node.samplingMask, SURVIVORS),
    ...(versions.size ? [weightVersion([...versions])] : []),
    ...[...streams].map(lossWeight),
  ];
}
