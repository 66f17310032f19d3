import { at, sum } from '../../support/lists';
import { count } from '../../support/words';
import type { Pairs } from './turns';

const REACH = 3;
export const SHIFTS = Array.from({ length: 2 * REACH + 1 }, (_each, index) => index - REACH);
export const SHIFT_LIMITS = { shiftTokens: 40, shiftedShare: 0.5 };
/** Arrays that agree as well as this have nothing for a shift to explain. */
const AGREEMENT = 0.03;

/**
 * Mean |trainer[i] − sampler[i + shift]|. Every shift leaves out the same tokens at the ends of a turn, or else one
 * could win by dropping a bad first token.
 */
export function errorAtShift(turns: Pairs[], shift: number, giveUpAbove = Infinity): number {
  const tokens = sum(turns, ({ sampler }) => Math.max(0, sampler.length - 2 * REACH));
  const ceiling = giveUpAbove * tokens;
  let total = 0;
  for (const { sampler, trainer } of turns)
    for (let i = REACH; i < sampler.length - REACH && total <= ceiling; i++)
      total += Math.abs((trainer[i] ?? 0) - (sampler[i + shift] ?? 0));
  return total / tokens;
}

export interface Shift<Turn> {
  /** Positive where the sampler's values lie later than the trainer's. */
  by: number;
  aligned: number;
  shifted: number;
  turns: Turn[];
}

export function findShift<Turn extends Pairs>(turns: Turn[], limits = SHIFT_LIMITS): Shift<Turn> | undefined {
  const isLong = (some: Turn[]) => sum(some, ({ sampler }) => sampler.length) >= limits.shiftTokens;
  const bestShift = (some: Turn[]) => {
    const aligned = isLong(some) ? errorAtShift(some, 0) : 0;
    if (!(aligned > AGREEMENT)) return undefined;
    const errors = SHIFTS.map((shift) => errorAtShift(some, shift, aligned * limits.shiftedShare));
    const least = Math.min(...errors);
    return least < aligned * limits.shiftedShare ? at(SHIFTS, errors.indexOf(least)) : undefined;
  };
  const own = turns.map((turn) => bestShift([turn]));
  const by = own.find(Boolean) ?? (turns.length > 1 ? bestShift(turns) : undefined);
  if (!by) return undefined;
  // A turn that cannot show a shift by itself shares its neighbours', unless it speaks against it.
  const affected = turns.filter((turn, each) => own[each] || !(errorAtShift([turn], 0) <= errorAtShift([turn], by)));
  return { by, aligned: errorAtShift(affected, 0), shifted: errorAtShift(affected, by), turns: affected };
}

export const describeShift = (by: number) => `${count(Math.abs(by), 'token')} ${by > 0 ? 'late' : 'early'}`;
