import { rankOf } from '../checks/explain';
import type { Diagnosed, Diagnosis } from '../checks/mismatch/describe';
import type { Member } from '../checks/mismatch/diagnose';
import { type Figures, figuresOf, gapOf, merge, ratioOf } from '../checks/mismatch/tally';
import { comparedTurns } from '../checks/mismatch/turns';
import { fromUtf8 } from '../support/bytes';
import { at, groupBy, sum } from '../support/lists';
import { tokenBytes } from '../text/clusters';
import type { Vocabulary } from '../tokenizer/vocabulary';
import { countSampled } from '../trace/node';
import type { Trace } from '../trace/trace';

/** The rollouts of a run that have one cause at one severity. */
export interface RunVerdict extends Pick<Diagnosis, 'cause' | 'rule' | 'severity' | 'rollouts' | 'figures'> {
  /** Ascending. */
  steps: number[];
  /** The rollouts with the largest difference on one token. */
  examples: string[];
  /** The diagnosis of the pool that most of its tokens are in. */
  largest: Diagnosis;
}

/** Of the rollouts that have both sides' logprobs. */
export interface RunMismatch {
  /** As in `RunSteps`. */
  axis: 'step' | 'order';
  width: number;
  rollouts: number;
  overall?: Figures;
  steps: (Figures & { step: number })[];
  /** The worst first. */
  verdicts: RunVerdict[];
}

/** d is the trainer's logprob minus the sampler's. */
export interface TokensGap {
  tokens: number;
  kl: number;
  meanDelta: number;
  meanAbsDelta: number;
}

/** From `from` up to, but not including, `to`. */
export type GapBin = TokensGap & { from: number; to: number };
export type TokenGap = TokensGap & { tokenId: number; text?: string };

export interface WorstToken {
  trace: string;
  step: number | null;
  node: number;
  offset: number;
  tokenId: number;
  text?: string;
  sampler: number;
  trainer: number;
}

export interface MismatchTokens {
  /** Rollouts with both sides' logprobs, and how many of them the breakdowns rest on. */
  rollouts: number;
  read: number;
  /** Why a rollout could not be read, for each that could not. */
  unread: string[];
  /** By how many sampled tokens of the turn came before. */
  byPosition: GapBin[];
  /** From 1. */
  byTurn: GapBin[];
  /** The sampler's. */
  byProbability: GapBin[];
  /** The ids with the largest summed |d|. */
  byToken: TokenGap[];
  /** Of all the rollouts, not only of those that were read. */
  worst: WorstToken[];
}

const EXAMPLES = 3;
const LISTED = 20;
const MOST_READ = { rollouts: 400, tokens: 1e6 };
const PROBABILITIES = [0, 0.001, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 1];
/** Later turns and positions share bins that double in width. */
const SINGLE_TURNS = 8;

const figuresIn = (members: Member[]) => figuresOf(merge(members.map(({ mismatch }) => mismatch)));
const worstIds = (members: Member[], most: number) =>
  members
    .toSorted((a, b) => gapOf(b.mismatch) - gapOf(a.mismatch))
    .slice(0, most)
    .map(({ id }) => id);

export const membersOf = (diagnosed: Diagnosed[]) => diagnosed.flatMap(({ members }) => members);

function verdictOf(alike: Diagnosed[]): RunVerdict {
  const members = membersOf(alike);
  const all = alike.map(({ diagnosis }) => diagnosis);
  const largest = all.reduce((most, each) => (each.figures.tokens > most.figures.tokens ? each : most));
  const { cause, rule, severity } = largest;
  const steps = [...new Set(all.flatMap(({ step }) => step ?? []))].sort((a, b) => a - b);
  const examples = worstIds(members, EXAMPLES);
  return { cause, rule, severity, rollouts: members.length, figures: figuresIn(members), steps, examples, largest };
}

export function mismatchOf(
  diagnosed: Diagnosed[],
  { axis, width }: Pick<RunMismatch, 'axis' | 'width'>,
  stepOf: (id: string) => number | undefined,
): RunMismatch {
  const members = membersOf(diagnosed);
  const kinds = groupBy(diagnosed, ({ diagnosis: { cause, rule, severity } }) => `${cause} ${rule} ${severity}`);
  const rank = ({ severity }: RunVerdict) => (severity ? rankOf({ severity }) : -1);
  return {
    rollouts: members.length,
    overall: members.length ? figuresIn(members) : undefined,
    axis,
    width,
    steps: [...groupBy(members, ({ id }) => stepOf(id))]
      .flatMap(([step, own]) => (step === undefined ? [] : { step, ...figuresIn(own) }))
      .sort((a, b) => a.step - b.step),
    verdicts: Array.from(kinds.values(), verdictOf).sort((a, b) => rank(b) - rank(a) || b.rollouts - a.rollouts),
  };
}

class Breakdown {
  private readonly sums = new Map<number, { tokens: number; kl: number; delta: number; size: number }>();

  add(key: number, delta: number): void {
    const sums = this.sums.get(key) ?? { tokens: 0, kl: 0, delta: 0, size: 0 };
    if (!sums.tokens++) this.sums.set(key, sums);
    sums.kl += ratioOf(delta) - 1 - delta;
    sums.delta += delta;
    sums.size += Math.abs(delta);
  }

  list(): [key: number, gap: TokensGap][] {
    return Array.from(this.sums, ([key, { tokens, kl, delta, size }]) => [
      key,
      { tokens, kl: Math.max(0, kl / tokens), meanDelta: delta / tokens, meanAbsDelta: size / tokens },
    ]);
  }

  bins(endOf: (from: number) => number): GapBin[] {
    return this.list()
      .map(([from, gap]) => ({ from, to: endOf(from), ...gap }))
      .sort((a, b) => a.from - b.from);
  }
}

const powerOfTwoBelow = (value: number) => value && 2 ** (31 - Math.clz32(value));

/** Token ids are too many to tally for each rollout, so this reads rollouts again: an even spread, and the worst. */
export async function mismatchTokensOf(
  members: Member[],
  open: (ids: string[]) => AsyncIterable<{ trace: Trace; vocabulary?: Vocabulary } | { id: string; error: string }>,
): Promise<MismatchTokens> {
  const tokens = sum(members, ({ mismatch }) => mismatch.tokens);
  const stride = Math.max(1, members.length / MOST_READ.rollouts, tokens / MOST_READ.tokens);
  const spread = new Set<string>();
  for (let each = 0; each < members.length; each += stride) spread.add(at(members, Math.floor(each)).id);

  const [byPosition, byTurn, byProbability, byToken] = [
    new Breakdown(),
    new Breakdown(),
    new Breakdown(),
    new Breakdown(),
  ];
  const texts = new Map<number, string | undefined>();
  const worst: WorstToken[] = [];
  const unread: string[] = [];
  let read = 0;
  for await (const opened of open([...new Set([...spread, ...worstIds(members, LISTED)])])) {
    if ('error' in opened) {
      unread.push(`${opened.id}: ${opened.error}`);
      continue;
    }
    const { trace, vocabulary } = opened;
    const isInSpread = spread.has(trace.id);
    if (isInSpread) read++;
    const replies = trace.nodes.filter((node) => countSampled(node) > 0);
    for (const { id, node, offsets, ...sides } of comparedTurns(trace)) {
      const turn = replies.indexOf(node) + 1;
      const textAt = (offset: number) => {
        const bytes = tokenBytes(node, offset, vocabulary);
        return bytes && fromUtf8(bytes);
      };
      offsets.forEach((offset, position) => {
        const sampler = at(sides.sampler, position);
        const trainer = at(sides.trainer, position);
        const tokenId = at(node.tokenIds, offset);
        const delta = trainer - sampler;
        if (Math.abs(delta) > (worst.length < LISTED ? 0 : gapOf(at(worst, LISTED - 1)))) {
          const step = trace.episode.step ?? null;
          worst.push({ trace: trace.id, step, node: id, offset, tokenId, text: textAt(offset), sampler, trainer });
          worst.sort((a, b) => gapOf(b) - gapOf(a)).splice(LISTED);
        }
        if (!isInSpread) return;
        const probability = Math.exp(sampler);
        byPosition.add(powerOfTwoBelow(position), delta);
        byTurn.add(turn < SINGLE_TURNS ? turn : powerOfTwoBelow(turn), delta);
        byProbability.add(PROBABILITIES.findLast((edge) => edge < 1 && edge <= probability) ?? 0, delta);
        if (tokenId < 0) return;
        byToken.add(tokenId, delta);
        if (!texts.has(tokenId)) texts.set(tokenId, textAt(offset));
      });
    }
  }
  return {
    rollouts: members.length,
    read,
    unread,
    byPosition: byPosition.bins((from) => 2 * from || 1),
    byTurn: byTurn.bins((from) => (from < SINGLE_TURNS ? from + 1 : 2 * from)),
    byProbability: byProbability.bins((from) => at(PROBABILITIES, PROBABILITIES.indexOf(from) + 1)),
    byToken: byToken
      .list()
      .sort(([, a], [, b]) => b.meanAbsDelta * b.tokens - a.meanAbsDelta * a.tokens)
      .slice(0, LISTED)
      .map(([tokenId, gap]) => ({ tokenId, text: texts.get(tokenId), ...gap })),
    worst,
  };
}
