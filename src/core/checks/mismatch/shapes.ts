import type { Gap } from './gap';
import type { Pairs } from './turns';

/**
 * What a logprob becomes when logits are multiplied by `exponent`, if one rival token holds all the other mass.
 * With more rivals a likely token moves further still, so this is the least that temperature can do to it.
 */
export function tempered(logprob: number, exponent: number): number {
  const odds = Math.expm1(-Math.min(0, logprob));
  return -Math.log1p(odds ** exponent);
}

/** How many standard deviations `hits` lies above what a coin would give. */
export const beyondChance = (hits: number, tries: number) => (tries ? (2 * hits - tries) / Math.sqrt(tries) : 0);

export interface Shape {
  hits: number;
  tries: number;
  /** In standard deviations, and 0 where the shape is contradicted. */
  strength: number;
}

export interface TemperatureShape extends Shape {
  exponent: number;
  /** The side whose logprobs were taken before temperature. Unknown where the temperature is. */
  rawSide?: 'sampler' | 'trainer';
}

/** More likely tokens from one rollout would cost a rule time and add no certainty. */
export const ENOUGH_TRIES = 100;

const LIKELY = Math.log(0.5);
const UNLIKELY = -1.5;
const GUESSED_TEMPERATURES = [0.9, 0.8, 0.7, 0.6, 0.5];

function fitExponent(turns: Pairs[], exponent: number, mostTries: number) {
  let hits = 0;
  let tries = 0;
  let error = 0;
  let unlikely = 0;
  let unlikelyRaised = 0;
  for (const { sampler, trainer } of turns)
    for (let i = 0; i < sampler.length && tries < mostTries; i++) {
      const logprob = sampler[i] ?? 0;
      const delta = (trainer[i] ?? 0) - logprob;
      if (logprob < UNLIKELY) {
        unlikely++;
        if (delta > 0.05) unlikelyRaised++;
      }
      if (logprob < LIKELY || logprob > -0.005) continue;
      const predicted = tempered(logprob, exponent) - logprob;
      error += Math.abs(delta - predicted);
      tries++;
      if (delta / predicted > 0.5) hits++;
    }
  // Truncation lowers likely tokens too, but only flattening hands their mass to the unlikely ones.
  const mayBeCut = turns.some(({ truncates, temperature }) => truncates || temperature === undefined);
  const isFlattened = unlikely ? unlikelyRaised > unlikely / 4 : !mayBeCut;
  const holds = hits >= 0.75 * tries && (exponent > 1 || isFlattened);
  return { exponent, hits, tries, error, strength: holds ? beyondChance(hits, tries) : 0 };
}

/** The temperature that most of the tokens were sampled at. */
export function mainTemperature(turns: Pairs[]): number | undefined {
  const tokens = new Map<number | undefined, number>();
  for (const { temperature, sampler } of turns)
    tokens.set(temperature, (tokens.get(temperature) ?? 0) + sampler.length);
  return [...tokens].sort((a, b) => b[1] - a[1])[0]?.[0];
}

/** Whether likely tokens moved as a temperature on one side would move them. Absent at 1 and 0, which cannot. */
export function temperatureShape(turns: Pairs[], mostTries = Infinity): TemperatureShape | undefined {
  const temperature = mainTemperature(turns);
  if (!turns.length || temperature === 1 || temperature === 0) return undefined;
  const own = turns.filter((turn) => turn.temperature === temperature);
  const [best] = (temperature ? [temperature] : GUESSED_TEMPERATURES)
    .flatMap((each) => [fitExponent(own, 1 / each, mostTries), fitExponent(own, each, mostTries)])
    .sort((a, b) => a.error - b.error);
  if (!best || !temperature) return best;
  return { ...best, rawSide: best.exponent === temperature ? 'trainer' : 'sampler' };
}

/** Renormalising over the kept tokens raises every logprob, so the other side is lower and never higher. */
export function truncationShape({ lower, higher, ratio, standardError }: Gap, wasSent: boolean): Shape {
  const tries = lower + higher;
  // Far-moved weights also lean a little this way, so a cut that nobody asked for takes more to believe.
  const holds = lower >= (wasSent ? 0.66 : 0.8) * tries && ratio < 1;
  const strength = holds ? Math.min(beyondChance(lower, tries), (1.5 * (1 - ratio)) / standardError) : 0;
  return { hits: lower, tries, strength };
}
