import { errorText } from '../support/words';
import type { RunInfo } from './run-source';

const SHORTEST_REST_MS = 400;
/** Listing takes at most a tenth of the time, however many runs there are. */
const REST_FACTOR = 10;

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
