import { errorText } from '../support/words';
import type { RunInfo } from './run-source';

const SHORTEST_REST_MS = 400;
/** Listing, polling and sorting each take at most a tenth of the time, however large the run or slow the file system. */
export const REST_FACTOR = 10;

/** Wraps `work` so that calls are ignored while it runs, and for ten times as long afterwards. */
export function throttled(work: () => Promise<unknown>, shortestRestMs = 0): () => void {
  let allowedAt = 0;
  return () => {
    const start = performance.now();
    if (start < allowedAt) return;
    allowedAt = Infinity;
    void work().finally(() => {
      const end = performance.now();
      allowedAt = end + Math.max(shortestRestMs, REST_FACTOR * (end - start));
    });
  };
}

/** Calls `onChange` for the first listing and each that differs from the last, until `isOver`. A failure is a change too. */
export async function watchRuns(
  list: () => Promise<RunInfo[]>,
  onChange: () => void,
  isOver: () => boolean,
): Promise<void> {
  let last: string | undefined;
  while (!isOver()) {
    const start = performance.now();
    const listing = await list().then(JSON.stringify, errorText);
    if (listing !== last) onChange();
    last = listing;
    await new Promise((wake) =>
      setTimeout(wake, Math.max(SHORTEST_REST_MS, REST_FACTOR * (performance.now() - start))),
    );
  }
}
