import { runSampler, type SamplerSettings, type Stage, type Tail } from './sampler';

/** Where the vocabulary's size is not known. Only the tail's extreme case depends on it. */
const LARGE_VOCABULARY = 262_144;
/** Less than this is rounding, not a tail. */
const NO_MASS = 1e-6;

export interface CandidateResult {
  /** `unsure` means that it depends on how the unlisted tokens share their mass. */
  verdict: 'kept' | 'cut' | 'unsure';
  cutBy?: Stage;
  /** The least and most final probability. */
  chance: [number, number];
}

export const unlistedMass = (ranked: number[]) =>
  Math.max(0, 1 - ranked.reduce((total, logprob) => total + Math.exp(logprob), 0));

/** The unlisted mass in as few tokens as can hold it without outranking a listed one, and in as many as there are. */
function extremeTails(ranked: number[], vocabularySize: number): (Tail | undefined)[] {
  const mass = unlistedMass(ranked);
  if (mass < NO_MASS) return [undefined];
  const fewest = Math.ceil(mass / Math.exp(ranked.at(-1) ?? 0));
  return [fewest, Math.max(fewest, vocabularySize - ranked.length)].map((count) => ({
    count,
    logprob: Math.log(mass / count),
  }));
}

/** What becomes of each listed candidate, and last of the unlisted tail. `ranked` are raw logprobs, best first. */
export function candidateResults(
  ranked: number[],
  settings: SamplerSettings,
  order: readonly Stage[],
  vocabularySize = LARGE_VOCABULARY,
): CandidateResult[] {
  const runs = extremeTails(ranked, vocabularySize).map((tail) => runSampler(ranked, settings, order, tail));
  return Array.from({ length: ranked.length + 1 }, (_, rank) => {
    const chances = runs.map(({ kept, probabilities }) =>
      rank >= kept
        ? 0
        : (probabilities[rank] ?? Math.max(0, 1 - probabilities.reduce((total, each) => total + each, 0))),
    );
    const keptIn = runs.filter(({ kept }) => rank < kept).length;
    return {
      verdict: keptIn === runs.length ? 'kept' : keptIn ? 'unsure' : 'cut',
      cutBy: runs.flatMap(({ cuts }) => cuts.find(({ kept }) => rank >= kept)?.stage ?? [])[0],
      chance: [Math.min(...chances), Math.max(...chances)],
    };
  });
}
