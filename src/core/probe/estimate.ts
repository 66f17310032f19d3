import type { Estimate } from './result';

const DIGITS = 4;

/** The chance allowed for a statistical end to be wrong. */
export const RISK = 0.001;

export const cannotTell = (reason: string): Estimate => ({ method: `Cannot tell: ${reason}.` });

function rounded(value: number, round: (scaled: number) => number, digits: number): number {
  if (value <= 0) return 0;
  const unit = 10 ** (Math.floor(Math.log10(value)) - digits + 1);
  return Number((round(value / unit) * unit).toPrecision(digits));
}

/** Rounds the ends outward, and leaves out any that is not a finite number. */
export function estimate({ low, high, value, method }: Estimate, digits = DIGITS): Estimate {
  const isGiven = (end: number | undefined): end is number => Number.isFinite(end);
  if (isGiven(low) && isGiven(high) && low > high) return cannotTell('the readings contradict one another');
  return {
    ...(isGiven(low) && { low: rounded(low, Math.floor, digits) }),
    ...(isGiven(high) && { high: rounded(high, Math.ceil, digits) }),
    ...(isGiven(value) && { value: rounded(value, Math.round, digits) }),
    method,
  };
}

export function tokenCount(low: number, high: number | undefined, method: string): Estimate {
  if (high === undefined) return { low, method };
  if (low > high) return cannotTell('the readings contradict one another');
  return { low, high, ...(low === high && { value: low }), method };
}

export const largest = (values: number[]) => values.reduce((a, b) => Math.max(a, b), -Infinity);
export const smallest = (values: number[]) => values.reduce((a, b) => Math.min(a, b), Infinity);
export const median = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1] ?? Number.NaN;
