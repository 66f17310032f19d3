import { at } from '../support/lists';
import { count } from '../support/words';
import { type Calibration, HOT, leaving, notSwitchedOff, rivalsOf } from './calibration';
import { cannotTell, estimate, largest, smallest, tokenCount } from './estimate';
import { ROUNDING } from './filters-from-draws';
import { type Pair, sharedGaps } from './pairs';
import { areProbabilities, type Draw, gapOf, lastListed, listedAbove, massOf } from './reply';
import type { Estimate } from './result';
import { TOP_K } from './steps';

const ENOUGH_LISTS = 16;

/** The mass shows that no token follows, which tells a top_k equal to the length of the list from a larger one. */
function holdsAllTheMass(draw: Draw): boolean {
  const least = Math.exp(lastListed(draw).logprob);
  return least > 1e-3 && Math.abs(1 - massOf(draw.listed)) < least / 100;
}

const lengthOf = (draw: Draw) => draw.listed.length;
const longestList = (calibration: Calibration) => largest(calibration.hotControl.map(lengthOf));

/** A filter that stays on under neutral settings ends the control's lists too. */
export function listsEndWhenNeutral(calibration: Calibration): boolean {
  const longest = longestList(calibration);
  const ended = calibration.hotControl.filter((draw) => lengthOf(draw) < longest || holdsAllTheMass(draw));
  return ended.length > calibration.hotControl.length / 4;
}

export async function topKFromLists(calibration: Calibration): Promise<Estimate> {
  const fields = { ...leaving(calibration, 'top_k'), temperature: HOT };
  const draws = await calibration.client.collect(TOP_K, fields, (sofar) => sofar.length >= 2 * ENOUGH_LISTS);
  if (!draws.length) return cannotTell(`no request with top_k unset gave logprobs (${calibration.client.refusal})`);
  // vLLM keeps every token that ties with the last, so a list can be longer than top_k.
  const low = largest(draws.map((draw) => listedAbove(draw, lastListed(draw).logprob).length + 1));
  const longest = longestList(calibration);
  const ended = draws.filter((draw) => lengthOf(draw) < longest || holdsAllTheMass(draw)).map(lengthOf);
  // Of the filters, only top_k ends lists of every shape at the same length.
  if (ended.length >= ENOUGH_LISTS && smallest(ended) >= low && (low > 1 || !rivalsOf(calibration, 'top_k').length)) {
    return tokenCount(low, smallest(ended), `The number of tokens that survive, in ${count(ended.length, 'list')}.`);
  }
  return tokenCount(low, undefined, 'The most surviving tokens that were listed; it may be larger, or off.');
}

/** How far two readings of one distribution disagree, in nats. On a GPU they are not exactly equal. */
function noiseOf(pairs: Pair[]): number {
  const differences = pairs.flatMap(sharedGaps).map(({ reference, varied }) => Math.abs(reference - varied));
  return ROUNDING + Math.max(0, largest(differences));
}

const wasCut = ({ reference, varied }: Pair) => lengthOf(varied) < lengthOf(reference);

/** Moves a mass as far as an error of `nats` in every gap could. */
function shifted(mass: number, nats: number): number {
  const inside = Math.min(mass, 1);
  return inside / (inside + (1 - inside) * Math.exp(-nats)) + Math.sign(nats) * ROUNDING;
}

export function topPFromLists(calibration: Calibration, pairs: Pair[]): Estimate {
  const rivals = rivalsOf(calibration, 'top_p');
  // Servers differ on whether top_p is taken before or after another filter's cut.
  if (rivals.length) return cannotTell(`${notSwitchedOff(rivals)}, which hides the mass that top_p is taken over`);
  if (!pairs.length) return cannotTell('no two replies could be compared');
  if (!areProbabilities(calibration.control)) return cannotTell('the server lists logits');
  const noise = noiseOf(pairs);
  const massOfBest = ({ reference }: Pair, tokens: number) => massOf(reference.listed.slice(0, tokens));
  const low = shifted(largest(pairs.map((pair) => massOfBest(pair, lengthOf(pair.varied) - 1))), -noise);
  const cut = pairs.filter(wasCut);
  if (!cut.length) return estimate({ low, method: 'The most mass ranked above a surviving token; it may be off.' });
  const high = Math.min(1, shifted(smallest(cut.map((pair) => massOfBest(pair, lengthOf(pair.varied)))), noise));
  const method = `The mass of the survivors without and with the last of them, in ${count(cut.length, 'list')}.`;
  return estimate({ low, high, method });
}

export function minPFromLists(calibration: Calibration, pairs: Pair[]): Estimate {
  if (!pairs.length) return cannotTell('no two replies could be compared');
  const widestKept = largest(pairs.map(({ varied }) => gapOf(varied, lastListed(varied).logprob)));
  const high = Math.min(1, Math.exp(-widestKept + ROUNDING));
  const rivals = rivalsOf(calibration, 'min_p');
  const cut = rivals.length || !calibration.obeyed.has('min_p') ? [] : pairs.filter(wasCut);
  if (!cut.length) {
    return estimate({ high, method: 'The least likely survivor relative to the best; it may be lower, or off.' }, 3);
  }
  const dropped = cut.map(({ reference, varied }) => gapOf(reference, at(reference.listed, lengthOf(varied)).logprob));
  const method = `The best token dropped and the worst kept, relative to the best, in ${count(cut.length, 'list')}.`;
  return estimate({ low: Math.exp(-smallest(dropped) - noiseOf(pairs)), high, method }, 3);
}
