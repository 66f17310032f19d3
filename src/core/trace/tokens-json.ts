import * as z from 'zod/mini';
import { fromByteString, toByteString } from '../support/bytes';
import { finiteOrNull } from '../support/json';
import type { CompletionTokens, PromptTokens } from './turn';

const logprob = z.nullable(z.number());

/** One character for each byte. */
const pieces = z.optional(z.array(z.nullable(z.string())));
const readPieces = (all: z.infer<typeof pieces>) =>
  all?.map((piece) => (piece === null ? undefined : fromByteString(piece)));
const writePieces = (all: CompletionTokens['pieces']) =>
  all && Array.from(all, (piece) => (piece ? toByteString(piece) : null));

const written = z.object({
  ids: z.array(z.int()),
  logprobs: z.optional(z.array(logprob)),
  recovered: z.optional(z.array(z.int())),
  pieces,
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
  decode: ({ ids, logprobs, recovered, pieces, alternatives, missing }) => ({
    ids: Int32Array.from(ids),
    logprobs: logprobs && Float64Array.from(logprobs, (value) => value ?? Number.NaN),
    recovered,
    pieces: readPieces(pieces),
    alternatives: alternatives?.map((listed) =>
      listed?.map((each) => ({ ...each, logprob: each.logprob ?? Number.NaN })),
    ),
    missing: missing && {
      ...missing,
      gaps: missing.gaps.map(({ offset, bytes }) => ({ offset, bytes: bytes ? fromByteString(bytes) : undefined })),
    },
  }),
  encode: ({ ids, logprobs, recovered, pieces, alternatives, missing }) => ({
    ids: [...ids],
    logprobs: logprobs && Array.from(logprobs, finiteOrNull),
    recovered: recovered && [...recovered],
    pieces: writePieces(pieces),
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

const provenance = z.optional(z.enum(['recorded', 'derived']));

const writtenPrompt = z.object({
  ids: z.array(z.int()),
  idsAre: provenance,
  spansAre: provenance,
  spans: z.optional(z.array(z.nullable(z.readonly(z.tuple([z.int(), z.int()]))))),
  /** One digit for each token. */
  isContent: z.optional(z.string()),
  pieces,
});

export const promptCodec = z.codec(writtenPrompt, z.custom<PromptTokens>(), {
  decode: (prompt) => ({
    ...prompt,
    ids: Int32Array.from(prompt.ids),
    isContent: prompt.isContent === undefined ? undefined : Uint8Array.from(prompt.isContent, Number),
    pieces: readPieces(prompt.pieces),
  }),
  encode: (prompt) => ({
    ...prompt,
    ids: [...prompt.ids],
    isContent: prompt.isContent?.join(''),
    pieces: writePieces(prompt.pieces),
  }),
});
