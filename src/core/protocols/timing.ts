import type { Exchange } from '../trace/exchange';

export interface Timing {
  firstTokenSeconds?: number;
  /** Between the first and last frames with output, so that the wait for the first does not count. */
  tokensPerSecond?: number;
  /** The longest wait between two frames with output, in milliseconds, for each equal share of those frames. */
  waits: number[];
}

/** `counted` is the completion's length by usage, which also covers tokens that the stream left out. */
export function timingOf({ frames, streamed }: Exchange, counted: number | undefined, bars: number): Timing {
  const times: number[] = [];
  let first = 0;
  let carried = 0;
  for (const { at, output } of frames) {
    if (!output || at === undefined) continue;
    first ||= output;
    carried += output;
    times.push(at);
  }
  const start = times[0];
  const end = times.at(-1);
  if (!streamed || start === undefined || end === undefined) return { waits: [] };
  const waits = new Array<number>(Math.min(bars, times.length - 1)).fill(0);
  for (let frame = 1; frame < times.length; frame++) {
    const bar = Math.floor(((frame - 1) * waits.length) / (times.length - 1));
    waits[bar] = Math.max(waits[bar] ?? 0, (times[frame] ?? 0) - (times[frame - 1] ?? 0));
  }
  // A reply that arrived in one burst has no rate worth the name.
  const tokensPerSecond = end - start >= 5 ? (1000 * ((counted || carried) - first)) / (end - start) : undefined;
  return { firstTokenSeconds: start / 1000, tokensPerSecond, waits };
}
