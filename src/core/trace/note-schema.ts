import * as z from 'zod/mini';
import { wholeNumber } from '../support/decode';

/** Positions and not offsets, since a tokenizer can move the boundaries between a recording's messages. */
const anchorSchema = z
  .strictObject({
    start: wholeNumber,
    end: wholeNumber,
    /** Of every id from the start of the branch up to `end`. It finds the branch, and keeps a note off other tokens. */
    digest: z.string(),
    /** The node of the last token, which decides between branches that have the same ids. */
    node: wholeNumber,
    /** How the tokens' text begins, where they had any. */
    quote: z.optional(z.string()),
  })
  .check(z.refine(({ start, end }) => start < end, { error: 'a range of one token or more' }));
export type Anchor = z.infer<typeof anchorSchema>;

/** Never changed: an edit replaces it with another, so of two edits at once both are kept. */
export const noteSchema = z.strictObject({
  id: z.string(),
  text: z.string(),
  /** Epoch seconds. */
  time: z.number(),
  /** Absent in a note on the whole rollout. */
  tokens: z.optional(anchorSchema),
});
export type Note = z.infer<typeof noteSchema>;
