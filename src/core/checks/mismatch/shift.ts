import { count } from '../../support/words';
import type { Pairs } from './turns';

export const REACH = 8;
/** Positive where the sampler's values lie later than the trainer's. */
export const SHIFTS = Array.from({ length: 2 * REACH + 1 }, (_each, index) => index - REACH);

/** Compares trainer[i] with sampler[i + shift] and with sampler[i], over the tokens that have both. */
export function tryShift(turns: Pairs[], shift: number, mostTokens = Infinity) {
  let tokens = 0;
  let alignedError = 0;
  let shiftedError = 0;
  let tries = 0;
  let hits = 0;
  for (const { sampler, trainer } of turns)
    for (let i = Math.max(0, -shift); i < sampler.length - Math.max(0, shift) && tokens < mostTokens; i++) {
      const aligned = Math.abs((trainer[i] ?? 0) - (sampler[i] ?? 0));
      const shifted = Math.abs((trainer[i] ?? 0) - (sampler[i + shift] ?? 0));
      tokens++;
      alignedError += aligned;
      shiftedError += shifted;
      if (Math.max(aligned, shifted) > 0.05) tries++;
      if (aligned > 0.05 && shifted < aligned / 3) hits++;
    }
  return { shift, tokens, alignedError, shiftedError, tries, hits };
}

export const describeShift = (by: number) => `${count(Math.abs(by), 'token')} ${by > 0 ? 'late' : 'early'}`;
