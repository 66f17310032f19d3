import { logprobFields } from '../engines/engine';
import { asNumber, type JsonObject } from '../support/json';
import { count } from '../support/words';
import { type Calibration, leaving, logChanceOfOnlyTheBest, notSwitchedOff, rivalsOf } from './calibration';
import { cannotTell, estimate, largest, median, RISK, smallest } from './estimate';
import { type Pair, temperatureRatios } from './pairs';
import { type Draw, tookTheBest } from './reply';
import type { Estimate } from './result';
import { GREEDY, TEMPERATURE } from './steps';
import { type Fit, fitTemperature } from './temperature-fit';

/** Standard errors on each side of a 99.7% interval. */
const SIGMAS = 3;
const WANTED_ERROR = 0.015;
/** With a larger standard error, a single figure could well be out by 0.1. */
const MOST_ERROR_FOR_A_VALUE = 0.035;
const CANDIDATES = 20;
/** Ceilings tried for a temperature that never left the best token. */
const CEILINGS = [0.01, 0.02, 0.03, 0.05, 0.07, 0.1, 0.15, 0.2, 0.3, 0.5];

export interface GreedyCheck {
  /** Whether any token but the best was sampled with temperature unset. */
  departed: boolean;
  /** If none was, the temperature that it cannot exceed. */
  ceiling?: Estimate;
}

/** `fields` ask for an ordinary request's logprobs, which a greedy server leaves unscaled. */
export async function checkGreedy(calibration: Calibration, fields: JsonObject): Promise<GreedyCheck> {
  const draws = await calibration.client.collect(
    GREEDY,
    { ...fields, temperature: undefined },
    (sofar) => !sofar.every(tookTheBest),
  );
  if (!draws.every(tookTheBest)) return { departed: true };
  const high = CEILINGS.find((ceiling) => logChanceOfOnlyTheBest(calibration, draws, ceiling) < Math.log(RISK));
  const method = `Greedy, or too low to tell: the best token was taken all ${count(draws.length, 'time')}.`;
  return { departed: false, ceiling: high === undefined ? undefined : { low: 0, high, method } };
}

/** For logprobs that are scaled by temperature. */
export function temperatureFromGaps(pairs: Pair[], { departed, ceiling }: GreedyCheck): Estimate {
  const ratios = temperatureRatios(pairs);
  const value = median(ratios);
  // A greedy request's logprobs are not scaled, and so look like temperature 1.
  if (!departed && !(value < 0.8)) return ceiling ?? cannotTell('only the best token was ever sampled');
  if (ratios.length < 3) return cannotTell('too few replies could be compared');
  const least = smallest(ratios);
  const most = largest(ratios);
  const margin = value * 1e-3 + (most - least) / ratios.length;
  const method = `Logprob gaps at temperature 1 over those with it unset, in ${count(ratios.length, 'list')}.`;
  return estimate({ low: least - margin, high: most + margin, value, method });
}

/** For raw logprobs, which show temperature only through which tokens get sampled. */
export async function temperatureFromDraws(
  calibration: Calibration,
  { departed, ceiling }: GreedyCheck,
): Promise<Estimate> {
  if (!departed) return ceiling ?? cannotTell('only the best token was sampled, and the model was too sure of it');
  // A cut by mass moves with the temperature, so no set of tokens is sure to survive it.
  if (!calibration.obeyed.has('top_p')) return cannotTell(notSwitchedOff(['top_p']));
  const mayBeCut = rivalsOf(calibration).length > 0;
  const known = fitTemperature(calibration.control, mayBeCut);
  if (known && Math.abs(Math.log(known.temperature)) > (SIGMAS + 1) * known.spread) {
    return cannotTell('sampling at an explicit temperature of 1 does not follow the logprobs');
  }

  const candidates = Math.min(CANDIDATES, asNumber(calibration.fields.top_logprobs) ?? CANDIDATES);
  const fields = {
    ...leaving(calibration, 'temperature'),
    ...logprobFields(candidates),
    // A draw from beyond the list would be wasted.
    ...(calibration.obeyed.has('top_k') && { top_k: candidates }),
  };
  const draws: Draw[] = [];
  let fit: Fit | undefined;
  while (calibration.client.left(TEMPERATURE) > 0 && !(fit && fit.temperature * fit.spread < WANTED_ERROR)) {
    draws.push(...(await calibration.client.collect(TEMPERATURE, fields, undefined, 16)));
    fit = fitTemperature(draws, mayBeCut);
  }
  if (!fit) return cannotTell('it is above 0, but too few tokens other than the best were sampled');
  const { temperature, spread, choices } = fit;
  const factor = Math.exp(SIGMAS * spread);
  const method = `The likeliest temperature for ${count(choices, 'sampled token')}, with a 99.7% interval.`;
  const value = temperature * spread <= MOST_ERROR_FOR_A_VALUE ? temperature : undefined;
  return estimate({ low: temperature / factor, high: temperature * factor, value, method }, 3);
}
