import * as z from 'zod/mini';
import { fromByteString, toByteString } from '../support/bytes';
import type { CompletionTokens } from './turn';

const logprob = z.nullable(z.number());
const finiteOrNull = (value: number) => (Number.isFinite(value) ? value : null);

const written = z.object({
  ids: z.array(z.int()),
  logprobs: z.optional(z.array(logprob)),
  /** One character for each byte. */
  pieces: z.optional(z.array(z.nullable(z.string()))),
  alternatives: z.optional(
    z.array(z.nullable(z.array(z.object({ tokenId: z.optional(z.int()), text: z.string(), logprob })))),
  ),
  missing: z.optional(
    z.object({
      count: z.optional(z.int()),
      gaps: z.array(z.object({ offset: z.int(), bytes: z.optional(z.string()) })),
    }),
  ),
});

/** A run of tokens as JSON, and back. */
export const tokensCodec = z.codec(written, z.custom<CompletionTokens>(), {
  decode: ({ ids, logprobs, pieces, alternatives, missing }) => ({
    ids: Int32Array.from(ids),
    logprobs: logprobs && Float64Array.from(logprobs, (value) => value ?? Number.NaN),
    pieces: pieces?.map((piece) => (piece === null ? undefined : fromByteString(piece))),
    alternatives: alternatives?.map((listed) =>
      listed?.map((each) => ({ ...each, logprob: each.logprob ?? Number.NaN })),
    ),
    missing: missing && {
      ...missing,
      gaps: missing.gaps.map(({ offset, bytes }) => ({ offset, bytes: bytes ? fromByteString(bytes) : undefined })),
    },
  }),
  encode: ({ ids, logprobs, pieces, alternatives, missing }) => ({
    ids: [...ids],
    logprobs: logprobs && Array.from(logprobs, finiteOrNull),
    pieces: pieces && Array.from(pieces, (piece) => (piece ? toByteString(piece) : null)),
    alternatives:
      alternatives &&
      Array.from(
        alternatives,
        (listed) => listed?.map((each) => ({ ...each, logprob: finiteOrNull(each.logprob) })) ?? null,
      ),
    missing: missing && {
      ...missing,
      gaps: missing.gaps.map(({ offset, bytes }) => ({ offset, bytes: bytes && toByteString(bytes) })),
    },
  }),
});
