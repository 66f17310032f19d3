import { errorText } from '../support/words';
import type { RunInfo } from './run-source';

const SHORTEST_REST_MS = 400;
/** Listing, polling and sorting each take at most a tenth of the time, however large the run or slow the file system. */
export const REST_FACTOR = 10;

/**
 * Gives the rest that is due after each round of some work. It goes by the quicker of the last two rounds: one round may
 * have waited for a worker to start or a laptop to wake, and ten times that would leave the page stale for minutes.
 */
function pacer(shortestRestMs: number): (tookMs: number) => number {
  let previousMs = 0;
  return (tookMs) => {
    const usualMs = Math.min(tookMs, previousMs);
    previousMs = tookMs;
    return Math.max(shortestRestMs, REST_FACTOR * usualMs);
  };
}

/** Wraps `work` so that calls are ignored while it runs, and for ten times its usual length afterwards. */
export function throttled(work: () => Promise<unknown>, shortestRestMs = 0): () => void {
  const restAfter = pacer(shortestRestMs);
  let allowedAt = 0;
  return () => {
    const start = performance.now();
    if (start < allowedAt) return;
    allowedAt = Infinity;
    void work().finally(() => {
      const end = performance.now();
      allowedAt = end + restAfter(end - start);
    });
  };
}

/** Calls `onChange` for the first listing and each that differs from the last, until `isOver`. A failure is a change too. */
export async function watchRuns(
  list: () => Promise<RunInfo[]>,
  onChange: () => void,
  isOver: () => boolean,
): Promise<void> {
  const restAfter = pacer(SHORTEST_REST_MS);
  let last: string | undefined;
  while (!isOver()) {
    const start = performance.now();
    const listing = await list().then(JSON.stringify, errorText);
    if (listing !== last) onChange();
    last = listing;
    await new Promise((wake) => setTimeout(wake, restAfter(performance.now() - start)));
  }
}
