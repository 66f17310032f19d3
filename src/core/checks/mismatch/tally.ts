import { at, sum } from '../../support/lists';
import { SHIFTS, tryShift } from './shift';
import { type ComparedTurn, type Pairs, tempered } from './turns';

/**
 * All that the diagnosis knows of some tokens. Each is a count or a sum, so tallies merge by adding.
 * d is the trainer's logprob minus the sampler's.
 */
const SUMS = [
  'tokens',
  /** The sums of d, exp(d) and exp(2d). */
  'delta',
  'ratio',
  'ratioSquares',
  'clipped',
  /** Tokens with d below and above rounding, and those where no cut could put them. */
  'lower',
  'higher',
  'strays',
  /** Tokens that differ by over `FAR`, and the sum of their KL. */
  'far',
  'farKl',
  /** Tokens that the sampler was unsure of, and those of them that differ by more than precision would make them. */
  'unsure',
  'moved',
  /** Likely tokens, and those that moved as they would if the trainer's distribution were sharper, or flatter. */
  'likely',
  'likelySharper',
  'likelyFlatter',
  /** The same for successive unlikely tokens: sharpening widens the distance between them, and flattening narrows it. */
  'pairs',
  'pairsSharper',
  'pairsFlatter',
  'rare',
  'rareHigher',
  /** Each side's filler values, and those that the other side contradicts, or only casts doubt on. */
  'samplerFillers',
  'samplerFilled',
  'trainerFilled',
  'doubted',
  /** Tokens that are nearly certain to the sampler. Renormalising after top-p would have made them exactly so. */
  'nearlyCertain',
  /** The tokens of turns in which that side is the negative of the other. */
  'samplerNegated',
  'trainerNegated',
  /** The rest count only turns whose sides are wide apart, so that sound turns do not hide a broken one. */
  'wide',
  /** At the rollout's best shift. */
  'shiftTokens',
  'shiftTries',
  'shiftHits',
  'alignedError',
  'shiftedError',
  /** Neighbouring tokens that the sampler ranks clearly, and those that the trainer ranks the other way. */
  'ranked',
  'reversed',
  /** Tokens that are no filler on either side, and those of them that are over 1 nat apart, and over 5. */
  'plain',
  'plainApart',
  'unrelated',
] as const;

/** What one rollout has besides: its best shift, and its token that differs most. */
export const TALLY_NUMBERS = [...SUMS, 'shift', 'node', 'offset', 'sampler', 'trainer'] as const;

export type Sums = Record<(typeof SUMS)[number], number>;
export type Tally = Record<(typeof TALLY_NUMBERS)[number], number> & {
  /** Its `Settings` as JSON. Rollouts of a step are pooled where this is equal. */
  settings: string;
};

/** What was recorded of how a rollout was sampled. */
export interface Settings {
  env?: string;
  temperature?: number;
  topP?: number;
  cutsByRank?: boolean;
  truncates?: boolean;
  greedy?: boolean;
  /** It was trained in the step that sampled it. */
  onPolicy?: boolean;
  /** Another rule found its arrays broken, and has said so. */
  broken?: boolean;
}

/** PPO's usual range. A token counts whatever the sign of its advantage. */
export const CLIP = 0.2;
export const FAR = 2;
/** A smaller difference may be rounding, so its sign says nothing. */
const ROUNDING = 0.002;
/** bf16 keeps logits of 16 to 32 in steps of 0.125. An error in a logit reaches a logprob scaled by 1 − p. */
const LOGIT_STEP = 0.125;
const LIKELY = Math.log(0.5);
const RARE = -2.5;
const WIDE = 0.1;
/** Where no temperature other than 1 is recorded, the test is for one at least this far from 1. */
const MILD_TEMPERATURE = 0.9;
/** More tokens would cost time and add no certainty. */
const ENOUGH_FOR_A_SHIFT = 512;

const zeros = <Name extends string>(names: readonly Name[]) =>
  Object.fromEntries(names.map((name) => [name, 0])) as Record<Name, number>;
const NO_SUMS = zeros(SUMS);
const NO_TALLY = zeros(TALLY_NUMBERS);

export function merge(tallies: Iterable<Sums>): Sums {
  const total = { ...NO_SUMS };
  for (const tally of tallies) for (const name of SUMS) total[name] += tally[name];
  return total;
}

/** The limit keeps a square of the ratio finite. */
export const ratioOf = (delta: number) => Math.exp(Math.min(delta, 200));

/** Exactly 0, or one value three times in a row. */
function isFiller(values: Float64Array, i: number): boolean {
  const value = values[i];
  const before = value === values[i - 1];
  const after = value === values[i + 1];
  return value === 0 || (before && (after || value === values[i - 2])) || (after && value === values[i + 2]);
}

/** Returns whether the sides are wide apart. */
function addTokens(sums: Sums, turn: Pairs, trainerBelow: number): boolean {
  const { sampler, trainer, temperature = 1, topP = 1, cutsByRank, truncates, greedy } = turn;
  const tested = temperature === 1 || greedy ? MILD_TEMPERATURE : temperature;
  const exponent = Math.max(tested, 1 / tested);
  const leastMove = (1 - 1 / exponent) / 4;
  const step = LOGIT_STEP / (greedy ? 1 : Math.min(1, temperature));
  const floor = topP < 1 && !cutsByRank && !greedy ? Math.log(topP) : undefined;
  const nearlyCertain = Math.log(topP) / 5;
  const contradiction = -(trainerBelow * (truncates ? 1.5 : 1)) / Math.min(1, 2 * temperature) - Math.log(topP);
  let error = 0;
  let surprise = 0;
  let earlier = -1;
  for (let i = 0; i < sampler.length; i++) {
    const own = sampler[i] ?? 0;
    const delta = (trainer[i] ?? 0) - own;
    const size = Math.abs(delta);
    const ratio = ratioOf(delta);
    error += size;
    surprise -= own;
    sums.delta += delta;
    sums.ratio += ratio;
    sums.ratioSquares += ratio * ratio;
    if (Math.abs(ratio - 1) > CLIP) sums.clipped++;
    if (size > FAR) {
      sums.far++;
      sums.farKl += ratio - 1 - delta;
    }
    if (isFiller(sampler, i)) {
      sums.samplerFillers++;
      if (size > contradiction && !greedy) sums.samplerFilled++;
      if (size > contradiction / 8 && !greedy) sums.doubted++;
    } else if (size > -trainerBelow / 8 && isFiller(trainer, i)) {
      if (size > -trainerBelow) sums.trainerFilled++;
      sums.doubted++;
    }
    if (own > nearlyCertain && own < -1e-6) sums.nearlyCertain++;
    if (own < -0.1) sums.unsure++;
    if (size > ROUNDING) {
      const precision = step * -Math.expm1(own);
      if (delta < 0) sums.lower++;
      else sums.higher++;
      // Other cuts can drop any share of a flat distribution, but little of one that has a likely token.
      const least = floor ?? (own > LIKELY && !greedy ? LIKELY : -Infinity);
      if (Math.max(delta, least - delta) > 0.02 + 1.5 * precision) sums.strays++;
      if (own < -0.1 && size > precision) sums.moved++;
    }
    if (own < RARE) {
      sums.rare++;
      if (delta > ROUNDING) sums.rareHigher++;
    }
    if (own <= LIKELY) {
      const before = sampler[earlier] ?? own;
      const widening = Math.sign(own - before) * (delta - ((trainer[earlier] ?? 0) - before));
      earlier = i;
      if (Math.abs(own - before) < 1) continue;
      sums.pairs++;
      if (Math.abs(widening) > leastMove) sums[widening > 0 ? 'pairsSharper' : 'pairsFlatter']++;
    } else if (own < -ROUNDING) {
      sums.likely++;
      if (size > 1e-4 && delta / (tempered(own, delta > 0 ? exponent : 1 / exponent) - own) > 0.5)
        sums[delta > 0 ? 'likelySharper' : 'likelyFlatter']++;
    }
  }
  sums.tokens += sampler.length;
  return error > Math.min(WIDE * sampler.length, WIDE + surprise / 2);
}

/** Whether one side is about the negative of the other, over the whole turn. */
export function isNegated({ sampler, trainer }: Pairs): boolean {
  let apart = 0;
  let together = 0;
  for (let i = 0; i < sampler.length; i++) {
    apart += Math.abs((trainer[i] ?? 0) - (sampler[i] ?? 0));
    together += Math.abs((trainer[i] ?? 0) + (sampler[i] ?? 0));
  }
  return apart > ROUNDING && together < apart / 2;
}

function addWideTurn(sums: Sums, { sampler, trainer }: Pairs): void {
  sums.wide += sampler.length;
  for (let i = 0; i < sampler.length; i++) {
    const own = sampler[i] ?? 0;
    const other = trainer[i] ?? 0;
    if (!isFiller(sampler, i) && !isFiller(trainer, i)) {
      sums.plain++;
      if (Math.abs(other - own) > 1) sums.plainApart++;
      if (Math.abs(other - own) > 5) sums.unrelated++;
    }
    const rise = own - (sampler[i - 1] ?? own);
    const otherRise = other - (trainer[i - 1] ?? other);
    if (Math.abs(rise) < 0.5 || !otherRise) continue;
    sums.ranked++;
    if (rise * otherRise < 0) sums.reversed++;
  }
}

export const gapOf = ({ sampler, trainer }: { sampler: number; trainer: number }) => Math.abs(trainer - sampler);

/** The token at which the two sides differ most. */
export function worstOf(turns: ComparedTurn[]) {
  let worst = { node: 0, offset: 0, sampler: 0, trainer: 0 };
  let largest = -1;
  for (const { id, offsets, sampler, trainer } of turns)
    for (let i = 0; i < sampler.length; i++) {
      const size = Math.abs((trainer[i] ?? 0) - (sampler[i] ?? 0));
      if (size <= largest) continue;
      largest = size;
      worst = { node: id, offset: at(offsets, i), sampler: at(sampler, i), trainer: at(trainer, i) };
    }
  return worst;
}

/** Each token is tested under its own call's settings. The rollout is pooled by those of its longest turn. */
export function tallyOf(turns: ComparedTurn[], recorded: Settings, trainerBelow: number): Tally {
  const { temperature, topP, cutsByRank, truncates, greedy } = turns.reduce((longest, turn) =>
    turn.sampler.length > longest.sampler.length ? turn : longest,
  );
  const settings = JSON.stringify({ ...recorded, temperature, topP, cutsByRank, truncates, greedy });
  const tally = { ...NO_TALLY, ...worstOf(turns), settings };
  const wide = turns.filter((turn) => addTokens(tally, turn, trainerBelow));
  for (const turn of turns.filter(isNegated))
    tally[turn.sampler.some((value) => value > ROUNDING) ? 'samplerNegated' : 'trainerNegated'] += turn.sampler.length;
  if (!wide.length) return tally;
  for (const turn of wide) addWideTurn(tally, turn);
  const isLong = sum(wide, ({ sampler }) => sampler.length) > ENOUGH_FOR_A_SHIFT;
  const best = (isLong ? wide.map((turn) => [turn]) : [wide])
    .flatMap((some) => SHIFTS.filter(Boolean).map((shift) => tryShift(some, shift, ENOUGH_FOR_A_SHIFT)))
    .reduce((most, each) => (2 * each.hits - each.tries > 2 * most.hits - most.tries ? each : most));
  const { shift, tokens, tries, hits, alignedError, shiftedError } = best;
  return { ...tally, shift, shiftTokens: tokens, shiftTries: tries, shiftHits: hits, alignedError, shiftedError };
}

export type Figures = {
  tokens: number;
  /** The mean of exp(d) − 1 − d. */
  kl: number;
  /** The mean of exp(d). It is 1, however far the weights have moved, if the sampler reports what it drew from. */
  ratio: number;
  standardError: number;
  /** The share of tokens whose ratio is further than `CLIP` from 1. */
  clipped: number;
};

export const klOf = ({ ratio, delta, tokens }: Sums) => Math.max(0, (ratio - delta) / tokens - 1);

export function figuresOf(sums: Sums): Figures {
  const { tokens } = sums;
  const ratio = sums.ratio / tokens;
  const standardError = Math.sqrt(Math.max(0, sums.ratioSquares / tokens - ratio * ratio) / tokens);
  return { tokens, kl: klOf(sums), ratio, standardError, clipped: sums.clipped / tokens };
}
