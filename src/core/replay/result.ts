import * as z from 'zod/mini';
import { exchangeLine } from '../recordings/line';
import { jsonObject, wholeNumber } from '../support/decode';
import { tokensCodec } from '../trace/tokens-json';

/** What one replayed call gave. It is stored as it is, so its keys are part of the recording format. */
export const replayResultSchema = z.object({
  mode: z.enum(['resend', 'score', 'branch']),
  /** The source's node that was sent again, scored or branched from. */
  node: wholeNumber,
  /** It was re-sent to fetch the reply's exact tokens. */
  exact: z.optional(z.boolean()),
  upstream: z.string(),
  model: z.optional(z.string()),
  sent: z.optional(z.enum(['ids', 'messages'])),
  sampling: z.optional(jsonObject),
  /** The offset in `node` of the first scored token, or of the token that a branch replaces. */
  offset: z.optional(wholeNumber),
  /** What a branch put there. */
  chosen: z.optional(tokensCodec),
  tokens: z.optional(tokensCodec),
  text: z.optional(z.string()),
  finishReason: z.optional(z.string()),
  /** The prompt as the server renders it, kept only where that is not the recorded one. */
  prompt: z.optional(tokensCodec),
  /** Each attempt at the call, as it went over the wire. One may build on that of the result before. */
  exchanges: z.optional(z.array(exchangeLine)),
  start: z.number(),
  end: z.number(),
  notes: z.array(z.string()),
  error: z.optional(z.string()),
});
export type ReplayResult = z.infer<typeof replayResultSchema>;

export const originSchema = z.object({
  run: z.string(),
  trace: z.string(),
  file: z.string(),
  line: wholeNumber,
  slot: wholeNumber,
  fallbackId: z.optional(z.string()),
  step: z.optional(z.number()),
  tokenizer: z.optional(z.string()),
});
export type Origin = z.infer<typeof originSchema>;
