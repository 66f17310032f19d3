import type { Pairs } from './turns';

/** The mean importance ratio. It is 1, however far the weights have moved, if the sampler reports what it drew from. */
export function meanRatio(tokens: number, ratioSum: number, ratioSquares: number) {
  const ratio = ratioSum / tokens;
  return { ratio, standardError: Math.sqrt(Math.max(0, ratioSquares / tokens - ratio * ratio) / tokens) };
}

/** A smaller difference may be rounding, so its sign says nothing. */
const ROUNDING = 0.002;

export type Gap = ReturnType<typeof measureGap>;

export function measureGap(turns: Pairs[]) {
  let tokens = 0;
  let deltaSum = 0;
  let errorSum = 0;
  let ratioSum = 0;
  let ratioSquares = 0;
  let lower = 0;
  let higher = 0;
  for (const { sampler, trainer } of turns) {
    tokens += sampler.length;
    for (let i = 0; i < sampler.length; i++) {
      const delta = (trainer[i] ?? 0) - (sampler[i] ?? 0);
      const ratio = Math.exp(delta);
      deltaSum += delta;
      errorSum += Math.abs(delta);
      ratioSum += ratio;
      ratioSquares += ratio * ratio;
      if (delta < -ROUNDING) lower++;
      else if (delta > ROUNDING) higher++;
    }
  }
  return {
    tokens,
    meanError: errorSum / tokens,
    kl: Math.max(0, (ratioSum - deltaSum) / tokens - 1),
    ...meanRatio(tokens, ratioSum, ratioSquares),
    /** How many tokens the trainer scores lower, and higher, than the sampler. */
    lower,
    higher,
  };
}

/** Where in the turn the two sides differ most. */
export function worstOf({ sampler, trainer }: Pairs): { index: number; delta: number } {
  let index = 0;
  let worst = 0;
  for (let i = 0; i < sampler.length; i++) {
    const delta = (trainer[i] ?? 0) - (sampler[i] ?? 0);
    if (Math.abs(delta) <= Math.abs(worst)) continue;
    index = i;
    worst = delta;
  }
  return { index, delta: worst };
}
