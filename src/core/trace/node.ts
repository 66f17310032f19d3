import { memoised } from '../support/lists';
import type { Message, Tool } from './message';

/** Stands in for the id of a token that a server described only by its text. */
export const UNKNOWN_ID = -1;

/** Servers write this, or anything lower, for a logprob they do not have. */
export const NO_LOGPROB = -9999;

export const VALUE_COLUMNS = ['logprobs', 'advantages', 'referenceLogprobs', 'trainerLogprobs', 'entropies'] as const;
/** Trainers write the others. `scoredLogprobs` comes from a replay, and covers prompt tokens too. */
export type ValueColumn = (typeof VALUE_COLUMNS)[number] | 'scoredLogprobs';

/** *Derived* values were worked out by us rather than reported with the model call. */
export type Provenance = 'recorded' | 'derived';

export interface Alternative {
  tokenId?: number;
  text: string;
  logprob: number;
}

/** The ids that survived filtering: row k belongs to the k-th sampled token and has `counts[k]` ids. */
export interface SamplingMask {
  ids: Int32Array;
  counts: Int32Array;
}

/** Expert ids, row-major in the shape [tokens, layers, topK]. */
export interface Routing {
  experts: Uint16Array;
  layers: number;
  topK: number;
  /** A final token is never run through the model, so its row repeats the one before. */
  lastRowCopied?: boolean;
}

/** A place where a server left tokens out. It lies before the token at `offset`. */
export interface Gap {
  offset: number;
  /** What the missing tokens spelled, where the reply's text shows it. */
  bytes?: Uint8Array;
}

/** One message and only the tokens it adds. Every column has one entry per token; a missing column is unknown. */
export interface TraceNode {
  /** Always lower than this node's own position in `Trace.nodes`. */
  parent: number | null;
  message: Message;
  /** False for prompt messages, including assistant messages that were rendered again. */
  sampled: boolean;
  timestamp?: number;
  tokenIds: Int32Array;
  /** 1 where the model sampled the token. */
  mask?: Uint8Array;
  /** 1 for message body, 0 for chat template. */
  isContent?: Uint8Array;
  /** NaN where a token has no value. Read through `valueAt`. */
  values: Partial<Record<ValueColumn, Float64Array>>;
  lossWeights?: Record<string, Float64Array>;
  /** Token bytes as a server reported them, for when there is no tokenizer. */
  pieces?: readonly (Uint8Array | undefined)[];
  alternatives?: readonly (Alternative[] | undefined)[];
  /** They were filled in by a replay's score, so they are another server's. */
  alternativesAreScored?: boolean;
  samplingMask?: SamplingMask;
  routing?: Routing;
  /** Tokens that usage counted and the server never sent, with the places they are likely missing from. */
  missing?: { count?: number; gaps: Gap[] };
  /** Offsets of tokens that the reply left out, and that a second, agreeing run of the same call supplied. */
  recovered?: number[];
  /** Of the prompt ids in this node, and of the cut between this node and its neighbours. Recorded unless set. */
  provenance?: { promptIds?: Provenance | 'unknown'; spans?: Provenance | 'unknown' };
  /** It was no part of the rollout, but shows what a call gives when it is drawn again, or after a changed token. */
  hypothetical?: 'resampled' | 'edited';
  /** On a root: the tool list rendered into this prompt. */
  tools?: Tool[];
  /** Causal links declared by the agent. They imply no shared tokens. */
  links?: { node: number; type: string }[];
  /** Ranges over the sampled tokens. */
  weightVersions?: { version: string; start: number; end: number }[];
}

export const isSampledAt = (node: TraceNode, offset: number) => node.mask?.[offset] === 1;

const countSampledOnce = memoised((node: TraceNode) => countFlags(node.mask));
/** A short mask is quicker to count again than to remember. */
export const countSampled = (node: TraceNode) =>
  (node.mask?.length ?? 0) < 256 ? countFlags(node.mask) : countSampledOnce(node);

export function countFlags(flags: Uint8Array | undefined): number {
  if (!flags) return 0;
  let total = 0;
  let offset = 0;
  if (flags.length >= 64) {
    // Multiplying adds a word's four bytes up in its highest.
    const view = new DataView(flags.buffer, flags.byteOffset, flags.length);
    for (; offset + 4 <= flags.length; offset += 4) total += Math.imul(view.getInt32(offset), 0x01010101) >>> 24;
  }
  for (; offset < flags.length; offset++) total += flags[offset] as number;
  return total;
}

/** The value of one token, or undefined where there is none. Zero is a real value. */
export function valueAt(node: TraceNode, column: ValueColumn, offset: number): number | undefined {
  const value = node.values[column]?.[offset];
  return value !== undefined && value > NO_LOGPROB ? value : undefined;
}

/** `column` minus the sampling logprob. */
export function logRatioAt(node: TraceNode, column: ValueColumn, offset: number): number | undefined {
  const other = valueAt(node, column, offset);
  const sampler = valueAt(node, 'logprobs', offset);
  return other === undefined || sampler === undefined ? undefined : other - sampler;
}

export const mismatchKl = (logRatio: number) => Math.expm1(logRatio) - logRatio;

/** Spreads one value per sampled token over all of a node's tokens. */
export function spreadOverSampled(values: ArrayLike<number>, mask: Uint8Array): Float64Array {
  const column = new Float64Array(mask.length);
  let next = 0;
  for (let offset = 0; offset < mask.length; offset++)
    column[offset] = mask[offset] && next < values.length ? (values[next++] as number) : Number.NaN;
  return column;
}

export function weightVersionAt(node: TraceNode, offset: number): string | undefined {
  if (!node.weightVersions || !isSampledAt(node, offset)) return undefined;
  const rank = sampledRanks(node)[offset] ?? -1;
  return node.weightVersions.find(({ start, end }) => start <= rank && rank < end)?.version;
}

/** For each token, how many sampled tokens come before it in the node. */
export const sampledRanks = memoised((node: TraceNode): Int32Array => {
  const ranks = new Int32Array(node.tokenIds.length);
  for (let offset = 1; offset < ranks.length; offset++) {
    ranks[offset] = (ranks[offset - 1] ?? 0) + (node.mask?.[offset - 1] ?? 0);
  }
  return ranks;
});
