import { count, decimal, integer } from '../../support/words';
import type { Limits } from './limits';
import { REACH } from './shift';
import { FAR, figuresOf, klOf, type Settings, type Sums, type Tally } from './tally';

/** The values of `cause` in `check --json`, besides `unknown`. Each would be mistaken for some of those after it. */
export const CAUSES = [
  'sign-flipped',
  'shifted',
  'other-tokens',
  'placeholder',
  'temperature',
  'truncation',
  'outliers',
  'stale-weights',
] as const;
export type Cause = (typeof CAUSES)[number];

export const CAUSE_NAMES: Record<Cause | 'unknown' | 'noise', string> = {
  'sign-flipped': 'Flipped sign',
  shifted: 'Shifted arrays',
  'other-tokens': 'Other tokens scored',
  placeholder: 'Placeholder values',
  truncation: 'One-sided top-p',
  temperature: 'Before temperature',
  outliers: 'A few outliers',
  'stale-weights': 'Stale weights',
  unknown: 'Unknown cause',
  noise: 'Precision noise',
};

interface Test {
  /** The log of how much likelier the counts are with this cause than without it. */
  support(sums: Sums, settings: Settings, limits: Limits): number;
  /** Where rollouts can have it in opposite ways, which must not be pooled: the support for each. */
  ways?: ((sums: Sums) => number)[];
  /** What the rollouts that seem to have it must also show when pooled. */
  confirms?(sums: Sums): boolean;
  /** Which way a rollout has it, where its own counts leave no doubt. */
  wayOf?(tally: Tally): unknown;
  /** The counts behind that, in a sentence that is true whether or not the cause fits. */
  evidence(sums: Sums, settings: Settings): string;
  /** What was recorded that excludes it. */
  excluded?(settings: Settings): string | undefined;
}

/** The log likelihood ratio of `hits` in `tries`, between a rate of `withCause` and one of `without`. */
const votes = (hits: number, tries: number, withCause: number, without: number) =>
  hits * Math.log(withCause / without) + (tries - hits) * Math.log((1 - withCause) / (1 - without));

/** Odds of 1,000 to 1. */
export const CONVINCING = Math.log(1000);
/** For tests that need no weighing. */
const CERTAIN = 3 * CONVINCING;
const NO = -1e6;

const outOf = (hits: number, tries: number, noun: string) => `${integer(hits)} of ${count(tries, noun)}`;
const CLOSE = 'No turn differs by as much as that would make it.';

/** Flattening lowers likely tokens as a cut does, but only flattening hands their mass to the rare ones. */
const raisesRare = ({ rareHigher, rare }: Sums) => votes(rareHigher, rare, 0.8, 0.2);

function truncationSupport(sums: Sums): number {
  const { lower, higher, strays } = sums;
  if (!lower || sums.ratio >= sums.tokens || raisesRare(sums) > CONVINCING / 2) return NO;
  return votes(lower, lower + higher, 0.85, 0.55) - 3 * strays;
}

const sharper = (sums: Sums) =>
  votes(sums.likelySharper, sums.likely, 0.9, 0.4) + votes(sums.pairsSharper, sums.pairs, 0.8, 0.55);

/** Moved weights lower a likely token more often than they raise it, so that says less than a rise does. */
const flatter = (sums: Sums) =>
  votes(sums.likelyFlatter, sums.likely, 0.95, 0.62) + votes(sums.pairsFlatter, sums.pairs, 0.8, 0.55);

export const isTrainerSharper = (sums: Sums) => sharper(sums) > flatter(sums);
export const klWithoutFar = (sums: Sums) =>
  Math.max(0, klOf(sums) * sums.tokens - sums.farKl) / Math.max(1, sums.tokens - sums.far);

/** The KL of a few tokens scatters widely, so they are allowed more. */
export const noiseLimit = (tokens: number, { noiseKl }: Limits) => noiseKl * (1 + 4 * Math.sqrt(8 / tokens));

export const TESTS: Record<Cause, Test> = {
  'sign-flipped': {
    support: ({ samplerNegated, trainerNegated }) => CERTAIN * (samplerNegated + trainerNegated) || NO,
    wayOf: ({ samplerNegated, trainerNegated }) => samplerNegated > trainerNegated,
    evidence: ({ samplerNegated, trainerNegated, tokens }) =>
      `${outOf(samplerNegated + trainerNegated, tokens, 'token')} are in turns where one side is about the negative of the other.`,
  },
  shifted: {
    support: ({ wide, shiftHits, shiftTries, shiftedError, alignedError }, _settings, { shiftedShare }) =>
      wide && shiftedError <= shiftedShare * alignedError
        ? votes(shiftHits, shiftTries, 0.75, 0.3) - Math.log(2 * REACH)
        : NO,
    wayOf: ({ shift }) => shift,
    evidence: ({ shiftTokens, alignedError, shiftedError }) =>
      shiftTokens
        ? `The best shift of up to ${REACH} tokens takes the mean difference from ${decimal(alignedError / shiftTokens, 3)} to ${decimal(shiftedError / shiftTokens, 3)}.`
        : CLOSE,
  },
  'other-tokens': {
    support: ({ wide, reversed, ranked, plain, unrelated }) =>
      wide ? votes(reversed, ranked, 0.5, 0.15) + (unrelated > plain / 2 ? 2 * unrelated : 0) : NO,
    evidence: ({ wide, reversed, ranked }) =>
      wide
        ? `The trainer ranks ${outOf(reversed, ranked, 'pair')} of neighbouring tokens the other way from the sampler; unrelated values would give half.`
        : CLOSE,
  },
  placeholder: {
    support({ samplerFillers, samplerFilled, trainerFilled, doubted, plain, plainApart }, { truncates, temperature }) {
      // Fillers leave the other values in agreement.
      if (plainApart > plain / 4 || (samplerFilled && trainerFilled && plainApart)) return NO;
      // A cut gives many true zeros, and moved weights contradict a few of those.
      const mayBeTrue = (truncates || temperature === undefined) && samplerFilled < samplerFillers / 10;
      const filled = trainerFilled + (mayBeTrue ? 0 : samplerFilled);
      if (filled) return CERTAIN * filled;
      return doubted ? 0 : NO;
    },
    wayOf: ({ samplerFilled, trainerFilled }) => samplerFilled >= trainerFilled,
    evidence: ({ samplerFilled, trainerFilled, tokens }) =>
      `On ${outOf(samplerFilled + trainerFilled, tokens, 'token')}, one side has exactly 0 or a repeated value, and the other is far from it.`,
  },
  truncation: {
    support: truncationSupport,
    evidence: ({ lower, higher, strays }, { truncates, topP }) =>
      `The trainer is lower on ${outOf(lower, lower + higher, 'token')} that differ, and ${integer(strays)} lie where top-p, top-k or min-p could not put them.${
        truncates ? (topP && topP < 1 ? ` Top-p was ${topP}.` : ' Top-k or min-p was on.') : ''
      }`,
    excluded: ({ truncates, topP, greedy }) =>
      topP !== undefined && !truncates && !greedy
        ? `Top-p was ${topP}, and neither top-k nor min-p was recorded.`
        : undefined,
  },
  temperature: {
    support: (sums) => Math.max(sharper(sums), flatter(sums)),
    ways: [sharper, flatter],
    confirms: (sums) => isTrainerSharper(sums) || raisesRare(sums) > (truncationSupport(sums) > 0 ? 0 : -CONVINCING),
    evidence(sums, { temperature = 1 }) {
      const setting = temperature === 1 || temperature === 0 ? 'a temperature' : `temperature ${temperature}`;
      const [likely, pairs, moved, spread] = isTrainerSharper(sums)
        ? [sums.likelySharper, sums.pairsSharper, 'higher', 'further apart']
        : [sums.likelyFlatter, sums.pairsFlatter, 'lower', 'closer together'];
      return `The trainer has ${outOf(likely, sums.likely, 'likely token')} ${moved}, and ${outOf(pairs, sums.pairs, 'pair')} of unlikely ones ${spread}, as ${setting} on one side would.`;
    },
    excluded: ({ temperature }) =>
      temperature === 1 || temperature === 0 ? `The temperature was ${temperature}, which scales nothing.` : undefined,
  },
  outliers: {
    support(sums, _settings, limits) {
      const { far, farKl, tokens } = sums;
      const rest = klWithoutFar(sums);
      const isAlone = rest < noiseLimit(tokens, limits) || farKl / far > 100 * rest + FAR;
      return far && far <= Math.max(1, tokens / 20) && isAlone ? CERTAIN * far : NO;
    },
    evidence: (sums) =>
      `${outOf(sums.far, sums.tokens, 'token')} ${sums.far === 1 ? 'differs' : 'differ'} by over ${FAR} nats${sums.far ? `, and the KL of the rest is ${decimal(klWithoutFar(sums))}` : ''}.`,
  },
  'stale-weights': {
    support: ({ moved, unsure }) => votes(moved, unsure, 0.35, 0.08),
    evidence: (sums) =>
      `${outOf(sums.moved, sums.unsure, 'uncertain token')} moved by more than bf16 would move them. The trainer is lower on ${integer(sums.lower)} and higher on ${integer(sums.higher)}, and the mean ratio is ${decimal(figuresOf(sums).ratio, 3)} where stale weights leave it at 1.`,
    excluded: ({ onPolicy }) => (onPolicy ? 'It was trained in the step that sampled it.' : undefined),
  },
};
