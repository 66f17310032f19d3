import { clamp } from '../support/lists';
import { largest } from './estimate';
import { type Draw, gapOf, lastListed, listedAbove } from './reply';

/** A draw that is known to have been made among `gaps`, each in nats below the best token. */
interface ObservedDraw {
  gaps: number[];
  taken: number;
}

export interface Fit {
  temperature: number;
  /** The standard error of its logarithm. */
  spread: number;
  choices: number;
}

/** With fewer departures from the best token, the error is far from normal. */
const FEWEST_DEPARTURES = 10;

/** llama.cpp leaves out a draw that is part of a character, so such tokens must not count as passed over. */
const mayGoUnreported = ({ text, tokenId }: Draw['listed'][number]) =>
  text.includes('\uFFFD') || (tokenId !== undefined && (text === '' || text === ' '));

/**
 * Given that a draw fell within a set of surviving tokens, its chance is a softmax over that set, whatever was cut.
 * Where a filter may have stayed on, the set is narrowed to the ranks and gaps that sampling was seen to pass.
 */
function choicesOf(draws: Draw[], mayBeCut: boolean): ObservedDraw[] {
  const ranks = mayBeCut ? largest(draws.map((draw) => listedAbove(draw).length)) : Infinity;
  const widest = mayBeCut ? largest(draws.map((draw) => gapOf(draw))) : Infinity;
  return draws.flatMap((draw) => {
    // The last place is left out: vLLM puts the sampled token there when it ranks lower.
    const floor = (draw.listed[ranks] ?? lastListed(draw)).logprob;
    const above = listedAbove(draw, floor).filter(({ logprob }) => gapOf(draw, logprob) < widest);
    // A server that labels tokens by id alone gives no text for any of them.
    const among = draw.listed.every(({ tokenId, text }) => tokenId !== undefined && !text)
      ? above
      : above.filter((token) => !mayGoUnreported(token));
    if (among.length < 2 || !among.some(({ logprob }) => logprob === draw.logprob)) return [];
    const best = among[0]?.logprob ?? 0;
    return [{ gaps: among.map(({ logprob }) => best - logprob), taken: best - draw.logprob }];
  });
}

/** The likeliest temperature for draws with raw logprobs, or undefined if they do not settle on one. */
export function fitTemperature(draws: Draw[], mayBeCut: boolean): Fit | undefined {
  const choices = choicesOf(draws, mayBeCut);
  if (choices.filter(({ taken }) => taken > 0).length < FEWEST_DEPARTURES) return undefined;
  // The log likelihood is concave in the inverse temperature, so Newton's method with a limited step finds its peak.
  let inverse = 1;
  for (let iteration = 0; iteration < 20; iteration++) {
    const { slope, information } = likelihoodAt(choices, inverse);
    const change = clamp(slope / information, -inverse / 2, inverse);
    inverse += change;
    if (Math.abs(change) < 1e-3 * inverse) {
      return { temperature: 1 / inverse, spread: 1 / (inverse * Math.sqrt(information)), choices: choices.length };
    }
  }
  return undefined;
}

function likelihoodAt(choices: ObservedDraw[], inverse: number) {
  let slope = 0;
  let information = 0;
  for (const { gaps, taken } of choices) {
    let total = 0;
    let first = 0;
    let second = 0;
    for (const gap of gaps) {
      const weight = Math.exp(-gap * inverse);
      total += weight;
      first += weight * gap;
      second += weight * gap * gap;
    }
    slope += first / total - taken;
    information += second / total - (first / total) ** 2;
  }
  return { slope, information };
}
