import * as z from 'zod/mini';
import { upstreamNameSchema } from '../engines/upstream';
import { jsonObject, wholeNumber } from '../support/decode';

export const MAX_CONCURRENCY = 64;
export const MAX_BRANCHES = 32;

/** What to do with each trace. */
const replayOptionsSchema = z.object({
  mode: z.enum(['resend', 'score', 'branch']),
  model: z.optional(z.string()),
  /** `auto` sends ids where the server's vocabulary is shown to fit; `ids` also where that cannot be checked. */
  send: z.optional(z.enum(['auto', 'ids', 'messages'])),
  /** Laid over each call's recorded fields. Null unsets one. */
  sampling: z.optional(jsonObject),
  /** Only the calls that made these nodes. */
  nodes: z.optional(z.array(wholeNumber)),
  /** With `resend`: it is for the reply's exact tokens, which fill the recorded reply's gaps if the two agree. */
  exact: z.optional(z.boolean()),
  /** Scores only these positions on the path to `node`, prompt tokens included. */
  range: z.optional(z.object({ node: wholeNumber, start: wholeNumber, end: wholeNumber })),
  /** Puts `ids`, or else the tokens of `text`, in place of one token, and continues `count` times. */
  branch: z.optional(
    z.object({
      node: wholeNumber,
      offset: wholeNumber,
      ids: z.optional(z.array(wholeNumber)),
      text: z.optional(z.string()),
      count: z.int().check(z.gte(1), z.lte(MAX_BRANCHES)),
    }),
  ),
});
export type ReplayOptions = z.infer<typeof replayOptionsSchema>;

export const replayJobSchema = z.object({
  upstream: upstreamNameSchema,
  options: replayOptionsSchema,
  concurrency: z.int().check(z.gte(1), z.lte(MAX_CONCURRENCY)),
  run: z.string(),
  traces: z.array(
    z.object({
      id: z.string(),
      /** For a trace that the server cannot read itself, as from a dropped file. */
      record: z.optional(
        z.object({
          text: z.string(),
          file: z.string(),
          line: wholeNumber,
          slot: wholeNumber,
          fallbackId: z.optional(z.string()),
        }),
      ),
    }),
  ),
});
export type ReplayJob = z.infer<typeof replayJobSchema>;

/** The line that `tokenloupe replay --json` prints for a call. Its keys are a public contract: add, never rename. */
export interface CallVerdict {
  trace: string;
  node: number | null;
  same: boolean | null;
  /** Counted as the model sampled the reply, so with the tokens that a stream left out. */
  firstDifference: number | null;
  /** The same token among the recorded completion's own ids. */
  recordedOffset: number | null;
  meanAbsLogprobDelta: number | null;
  error: string | null;
  sent: 'ids' | 'messages' | null;
  /** The first position at which the server's own rendering differs from the recorded prompt. */
  promptDifference: number | null;
  meanRatio: number | null;
  mismatchKl: number | null;
  /** When scoring: how many of the reply's tokens were scored, and how many it has with those that were left out. */
  scoredTokens: number | null;
  replyTokens: number | null;
  notes: string[];
  /** The recorded trace that holds the result. */
  result: string | null;
}

/** One line of `/api/replay`. */
export interface ReplayProgress {
  verdict?: CallVerdict;
  /** The node that the result added. */
  added?: number;
  /** The recording and the trace that the result went to. */
  run?: string;
  result?: string;
  tracesDone: number;
  requests: number;
}
