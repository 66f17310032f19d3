// Apart from the schemas, because the first page needs these and should not download zod.
import type { Trace } from '../trace/trace';
import type { Origin, ReplayResult } from './result';

/** The run of a job whose traces are conversations in the playground's history. Stored replays name it too. */
export const HISTORY_RUN = 'playground';

export interface Replays {
  origin: Origin;
  /** `added` is the node that a result made, if it differed from what was there. */
  results: (ReplayResult & { added?: number })[];
}

/** A copy of another trace, with results laid over it. */
type ReplayTrace = Trace & { replays: Replays };

const isReplayTrace = (trace: Trace): trace is ReplayTrace => 'replays' in trace;

export const replaysOf = (trace: Trace) => (isReplayTrace(trace) ? trace.replays : undefined);

export const withReplays = (trace: Trace, replays: Replays): ReplayTrace => ({ ...trace, replays });
