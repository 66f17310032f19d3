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
  /** From 0 to 1, drawn as bar length in the minimap so that colour is never the only sign. */
  strength: number;
}

/** The metric says nothing about this token. */
const NOT_APPLICABLE = -1;
/** The token should have a value and does not. */
export const MISSING = -2;

/** Paints tokens, the minimap and the legend. Bins are fixed, so that any two rollouts can be compared. */
export interface Scale {
  id: string;
  label: string;
  unit?: string;
  bins: Bin[];
  binAt(span: Span, offset: number): number;
}

type Measure = (node: TraceNode, offset: number) => number | undefined;

function ofSampled(measure: Measure, binOf: (value: number) => number): Scale['binAt'] {
  return ({ node }, offset) => {
    const value = measure(node, offset);
    if (value !== undefined) return binOf(value);
    return isSampledAt(node, offset) ? MISSING : NOT_APPLICABLE;
  };
}

function edgesPassed(value: number, edges: number[]): number {
  let passed = 0;
  while (value >= (edges[passed] ?? Number.NaN)) passed++;
  return passed;
}

const sequential = (...labels: string[]): Bin[] =>
  labels.map((label, step) => ({ label, fill: step ? `surprise-${step}` : undefined, strength: step / 4 }));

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
      strength: (step + 1) / 3,
    }));
  const zero = { label: edges[0] === Number.MIN_VALUE ? '0' : '≈ 0', strength: 0 };
  return {
    id,
    label,
    unit,
    bins: [...side('negative', '−', '≤', '< 0').reverse(), zero, ...side('positive', '+', '≥', '> 0')],
    binAt: ofSampled(measure, (value) => 3 + Math.sign(value) * edgesPassed(Math.abs(value), edges)),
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

export const LOGPROB: Scale = {
  id: 'logprob',
  label: 'Logprob',
  unit: 'nats',
  bins: sequential('≈ 0', '≤ −0.11', '≤ −0.69', '≤ −2.3', '≤ −4.6'),
  binAt: ofSampled(column('logprobs'), (logprob) => edgesPassed(-logprob, SURPRISE_EDGES)),
};

const CONTENT: Scale = {
  id: 'content',
  label: 'Content or template',
  bins: [
    { label: 'template', fill: 'negative-1', strength: 0.3 },
    { label: 'content', fill: 'positive-1', strength: 1 },
  ],
  binAt: ({ node }, offset) => node.isContent?.[offset] ?? MISSING,
};

const ENTROPY: Scale = {
  id: 'entropy',
  label: 'Entropy',
  unit: 'nats',
  bins: sequential('< 0.1', '≥ 0.1', '≥ 0.5', '≥ 1', '≥ 2'),
  binAt: ofSampled(column('entropies'), (entropy) => edgesPassed(entropy, [0.1, 0.5, 1, 2])),
};

const ADVANTAGE = diverging('advantage', 'Advantage', undefined, [Number.MIN_VALUE, 0.25, 0.75], column('advantages'));
const MISMATCH = diverging(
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

const SCORE = diverging(
  'score',
  'Score difference',
  'scored − recorded, nats',
  [0.01, 0.1, 1],
  ratio('scoredLogprobs'),
);
const SCORED: Scale = {
  ...LOGPROB,
  id: 'scored',
  label: 'Scored logprob',
  binAt: ofSampled(column('scoredLogprobs'), (logprob) => edgesPassed(-logprob, SURPRISE_EDGES)),
};

/** For views in which something else is marked. */
export const PLAIN: Scale = { id: 'plain', label: 'None', bins: [], binAt: () => NOT_APPLICABLE };

const SURVIVORS: Scale = {
  id: 'survivors',
  label: 'Surviving set',
  unit: 'ids left after filtering',
  bins: sequential('1', '≥ 2', '≥ 4', '≥ 16', '≥ 64'),
  binAt: ofSampled(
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
    bins: [
      { label: 'trained here', fill: 'positive-2', strength: 1 },
      { label: 'trained in an earlier branch', fill: 'negative-1', strength: 0.5 },
      { label: 'sampled, never trained', strength: 0.2 },
    ],
    binAt: ({ node, nodeId }, offset) => {
      if (!node.mask) return MISSING;
      return node.mask[offset] ? bins[trainingOf(trace, nodeId, branch)] : NOT_APPLICABLE;
    },
  };
}

function lossWeight(stream: string): Scale {
  return {
    id: `weight:${stream}`,
    label: `Loss weight: ${stream}`,
    bins: [{ label: '< 0', fill: 'negative-2', strength: 0.5 }, ...sequential('0', '> 0', '≥ 0.5', '≥ 1', '≥ 2')],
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
  const binOf = new Map(newestFirst.map((version, age) => [version, Math.min(age, last)]));
  return {
    id: 'version',
    label: 'Weight version',
    bins: newestFirst.slice(0, last + 1).map((version, age) => ({
      label: age === last && versions.length > last + 1 ? `${version} and older` : version,
      fill: VERSION_FILLS[age],
      strength: (age + 1) / VERSION_FILLS.length,
    })),
    binAt: ({ node }, offset) => {
      if (!isSampledAt(node, offset)) return NOT_APPLICABLE;
      return binOf.get(weightVersionAt(node, offset) ?? '') ?? MISSING;
    },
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
    ...having((node) => node.values.referenceLogprobs, REFERENCE),
    ...having((node) => node.values.scoredLogprobs && node.values.logprobs, SCORE),
    ...having((node) => node.values.scoredLogprobs, SCORED),
    ...having((node) => node.samplingMask, SURVIVORS),
    ...(versions.size ? [weightVersion([...versions])] : []),
    ...[...streams].map(lossWeight),
  ];
}
