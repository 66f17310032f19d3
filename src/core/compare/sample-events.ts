import * as z from 'zod/mini';
import { commonPrefixLength } from '../support/bytes';
import { UNKNOWN_ID } from '../trace/node';
import type { CompletionTokens } from '../trace/turn';
import { answerSchema, MAX_COLUMNS, MAX_SAMPLES, questionSchema, type Sample, sampleSchema } from './comparison';

export const samplesRequestSchema = z.object({
  samples: z.int().check(z.gte(1), z.lte(MAX_SAMPLES)),
  columns: z.array(z.object({ upstream: z.string(), question: questionSchema })).check(z.maxLength(MAX_COLUMNS)),
});

/** A sample without the start of its text and tokens, which the page already has. */
const updateSchema = z.object({ keptText: z.int(), keptTokens: z.int(), rest: sampleSchema });
export type SampleUpdate = z.infer<typeof updateSchema>;

/** One line of `/api/samples`. Columns and samples go by their position in the request. */
export const sampleEventSchema = z.union([
  z.object({ column: z.int(), answer: answerSchema }),
  z.object({ column: z.int(), problem: z.string() }),
  z.object({ column: z.int(), sample: z.int(), update: updateSchema }),
]);
export type SampleEvent = z.infer<typeof sampleEventSchema>;

export const WAITING: Sample = { state: 'waiting', text: '' };

/** A finished sample is sent whole, since a reply's last frames can correct its earlier tokens. */
export function updateOf(before: Sample, now: Sample): SampleUpdate {
  if (now.state !== 'streaming') return { keptText: 0, keptTokens: 0, rest: now };
  const keptText = commonPrefixLength(before.text, now.text);
  const keptTokens = commonPrefixLength(before.tokens?.ids ?? [], now.tokens?.ids ?? []);
  const tokens = now.tokens && {
    ...now.tokens,
    ids: now.tokens.ids.slice(keptTokens),
    logprobs: now.tokens.logprobs?.slice(keptTokens),
    pieces: now.tokens.pieces?.slice(keptTokens),
    alternatives: now.tokens.alternatives?.slice(keptTokens),
  };
  return { keptText, keptTokens, rest: { ...now, text: now.text.slice(keptText), tokens } };
}

export function applyUpdate(before: Sample, { keptText, keptTokens, rest }: SampleUpdate): Sample {
  const joined = <T>(start: ArrayLike<T> | undefined, end: Iterable<T>, absent: T) => [
    ...Array.from({ length: keptTokens }, (_, offset) => start?.[offset] ?? absent),
    ...end,
  ];
  const { ids, logprobs, pieces, alternatives } = rest.tokens ?? {};
  const tokens: CompletionTokens | undefined = ids && {
    ...rest.tokens,
    ids: Int32Array.from(joined(before.tokens?.ids, ids, UNKNOWN_ID)),
    logprobs: logprobs && Float64Array.from(joined(before.tokens?.logprobs, logprobs, Number.NaN)),
    pieces: pieces && joined(before.tokens?.pieces, pieces, undefined),
    alternatives: alternatives && joined(before.tokens?.alternatives, alternatives, undefined),
  };
  return { ...rest, text: before.text.slice(0, keptText) + rest.text, tokens };
}
