import { at } from '../support/lists';
import { median } from './estimate';
import { type Draw, gapOf, keyOf, type ProbeReply } from './reply';

/** Two readings of the same next-token distribution under different settings. */
export interface Pair {
  reference: Draw;
  varied: Draw;
}

/** Two replies to one prompt have the same context up to and including the first token where they part. */
export function pairUp(reference: ProbeReply | undefined, varied: ProbeReply | undefined): Pair[] {
  if (!reference?.whole || !varied?.whole) return [];
  const pairs: Pair[] = [];
  for (const [position, draw] of reference.draws.entries()) {
    const other = varied.draws[position];
    if (!other) break;
    pairs.push({ reference: draw, varied: other });
    if (draw.key !== other.key) break;
  }
  return pairs;
}

/** For each token that both readings list, its gap below the best token in each. */
export function sharedGaps({ reference, varied }: Pair): { reference: number; varied: number }[] {
  const referenceLogprobs = byKey(reference);
  const variedLogprobs = byKey(varied);
  return [...referenceLogprobs].flatMap(([key, logprob]) => {
    const other = variedLogprobs.get(key);
    return other === undefined ? [] : [{ reference: gapOf(reference, logprob), varied: gapOf(varied, other) }];
  });
}

/** Without ids, parts of characters can share one text, and then cannot be matched. */
function byKey({ listed }: Draw): Map<string, number> {
  const keys = listed.map(keyOf);
  const isUnique = (key: string) => keys.indexOf(key) === keys.lastIndexOf(key);
  return new Map(keys.flatMap((key, rank) => (isUnique(key) ? [[key, at(listed, rank).logprob]] : [])));
}

/** Rounding dominates a smaller gap, and 32-bit probabilities lose digits past a larger one. */
const isUsable = (gap: number) => gap > 0.5 && gap < 80;

/** The temperature of each varied reading relative to its reference, where the two share a usable gap. */
export function temperatureRatios(pairs: Pair[]): number[] {
  return pairs.flatMap((pair) => {
    const gaps = sharedGaps(pair).filter(({ reference, varied }) => isUsable(reference) && varied > 0 && varied < 80);
    return gaps.length ? [median(gaps.map(({ reference, varied }) => reference / varied))] : [];
  });
}
