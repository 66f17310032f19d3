import { sum } from '../support/lists';
import { count } from '../support/words';
import { type Calibration, type Filter, HOT, leaving, notSwitchedOff, rivalsOf } from './calibration';
import { cannotTell, estimate, largest, RISK, tokenCount } from './estimate';
import { areProbabilities, type Draw, gapOf, lastListed, listedAbove, massOf } from './reply';
import type { Estimate } from './result';
import { MIN_P, TOP_K, TOP_P } from './steps';

/** Covers a server's 32-bit sums over a large vocabulary. */
export const ROUNDING = 5e-4;

/** Every filter keeps the tokens up to some depth, and each has its own measure of depth. */
interface Depth {
  /** The least that a token with this logprob can have, whichever way ties fall. */
  least(draw: Draw, logprob: number): number;
  /** That of each listed token. */
  listed(draw: Draw): number[];
}

const DEPTHS: Record<Filter, Depth> = {
  top_k: {
    least: (draw, logprob) => listedAbove(draw, logprob).length + 1,
    listed: ({ listed }) => listed.map((_token, above) => above + 1),
  },
  top_p: {
    least: (draw, logprob) => massOf(listedAbove(draw, logprob)),
    listed({ listed }) {
      let mass = 0;
      return listed.map(({ logprob }) => {
        const above = mass;
        mass += Math.exp(logprob);
        return above;
      });
    },
  },
  min_p: { least: gapOf, listed: (draw) => draw.listed.map(({ logprob }) => gapOf(draw, logprob)) },
};

const deepest = (filter: Filter, draws: Draw[]) =>
  largest(draws.map((draw) => DEPTHS[filter].least(draw, draw.logprob)));

/**
 * The least depth that the filter cannot be keeping: had it kept that much, some draw would almost surely have gone
 * deeper than any did. Logprobs are divided by `divisor` to give the chances that the sampler used.
 */
function firstDepthCut(filter: Filter, draws: Draw[], divisor: number): number | undefined {
  const reached = deepest(filter, draws);
  const unreached = draws.flatMap((draw) => {
    const depths = DEPTHS[filter].listed(draw);
    const weights = draw.listed.map(({ logprob }) => Math.exp(-gapOf(draw, logprob) / divisor));
    let start = depths.findIndex((depth) => depth > reached);
    if (start < 0) return [];
    while (start < depths.length && draw.listed[start]?.logprob === draw.listed[start - 1]?.logprob) start++;
    let kept = sum(weights.slice(0, start), (weight) => weight);
    return weights.slice(start).map((weight, offset) => {
      kept += weight;
      return { depth: depths[start + offset] ?? Infinity, logChanceMissed: Math.log1p(-weight / kept) };
    });
  });
  let logChance = 0;
  for (const { depth, logChanceMissed } of unreached.sort((a, b) => a.depth - b.depth)) {
    logChance += logChanceMissed;
    if (logChance < Math.log(RISK)) return depth;
  }
  return undefined;
}

function divisorFor({ kind }: Calibration, filter: Filter): number {
  return filter === 'top_k' && kind === 'raw' ? HOT : 1;
}

const controlFor = (calibration: Calibration, filter: Filter) =>
  filter === 'top_k' ? calibration.hotControl : calibration.control;

/** A server may obey a field and yet take its neutral value for "unset". Its control then shows a cut. */
export const isCutWhenNeutral = (calibration: Calibration, filter: Filter) =>
  firstDepthCut(filter, controlFor(calibration, filter), divisorFor(calibration, filter)) !== undefined;

/** Bounds a filter by how deep sampling goes with it unset, for logprobs that do not show truncation. */
export async function filterFromDraws(calibration: Calibration, filter: Filter): Promise<Estimate> {
  if (filter === 'top_p' && !areProbabilities(calibration.control)) return cannotTell('the server lists logits');
  const { client } = calibration;
  // top_p and min_p are read at temperature 1, where it makes no difference whether temperature comes first or last.
  const draws = await (filter === 'top_k'
    ? client.collect(TOP_K, { ...leaving(calibration, filter), temperature: HOT }, (sofar) =>
        sofar.some((draw) => draw.logprob < lastListed(draw).logprob),
      )
    : client.collect(filter === 'top_p' ? TOP_P : MIN_P, leaving(calibration, filter)));
  if (!draws.length) return cannotTell(`no request with ${filter} unset gave logprobs (${client.refusal})`);

  const reached = deepest(filter, draws);
  const rivals = rivalsOf(calibration, filter);
  const found = rivals.length ? undefined : firstDepthCut(filter, draws, divisorFor(calibration, filter));
  // The cut is this filter's only if sampling passes it once the filter is set to neutral.
  const cut = found !== undefined && deepest(filter, controlFor(calibration, filter)) >= found ? found : undefined;

  const open = rivals.length
    ? `${notSwitchedOff(rivals)}, so no missing token can be put down to this field`
    : 'it may be off';
  const method = (seen: string) =>
    `${seen} in ${count(draws.length, 'sampled token')}` +
    (cut === undefined ? `; ${open}.` : ', and where tokens that should have been sampled never were.');
  if (filter === 'top_k') return tokenCount(reached, cut && cut - 1, method('The worst rank'));
  if (filter === 'top_p') {
    const high = cut === undefined ? undefined : Math.min(1, cut + ROUNDING);
    return estimate({ low: reached - ROUNDING, high, method: method('The most mass ranked above a token') });
  }
  const low = cut === undefined ? undefined : Math.exp(-cut - ROUNDING);
  const high = Math.min(1, Math.exp(-reached + ROUNDING));
  return estimate({ low, high, method: method('The lowest chance relative to the best') }, 3);
}
