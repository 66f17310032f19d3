import * as z from 'zod/mini';
import { digest } from '../support/bytes';
import { wholeNumber } from '../support/decode';
import { at } from '../support/lists';
import { integer } from '../support/words';
import { endOf, graphOf } from './graph';
import { Sequence } from './sequence';
import type { Trace } from './trace';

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

/** What the user has added to one rollout. */
export interface Marks {
  labels: string[];
  notes: Note[];
}

export const NO_MARKS: Marks = { labels: [], notes: [] };

const digestUpTo = (sequence: Sequence, end: number) => digest(new Uint8Array(sequence.tokenIds(0, end).buffer));

export function anchorOf(sequence: Sequence, { start, end }: Pick<Anchor, 'start' | 'end'>, quote?: string): Anchor {
  return { start, end, digest: digestUpTo(sequence, end), node: sequence.spanAt(end - 1).nodeId, quote };
}

/** Whether `sequence` has the very tokens that an anchor was made on. */
export const holdsAnchor = (sequence: Sequence, anchor: Anchor) => digestUpTo(sequence, anchor.end) === anchor.digest;

/** The path down to an anchor's last token. Undefined if the trace no longer has its tokens. */
export function findAnchor(trace: Trace, anchor: Anchor): Sequence | undefined {
  const { starts } = graphOf(trace);
  return [...new Set([anchor.node, ...trace.nodes.keys()])]
    .filter((node) => trace.nodes[node] && at(starts, node) < anchor.end && anchor.end <= endOf(trace, node))
    .map((node) => new Sequence(trace, node))
    .find((sequence) => holdsAnchor(sequence, anchor));
}

/** Marks as commands and exports give them. The keys are a public contract: add, never rename. */
export function describeMarks(trace: Trace, { labels, notes }: Marks = NO_MARKS) {
  return {
    labels,
    notes: notes.map(({ text, tokens }) => {
      const path = tokens && findAnchor(trace, tokens);
      const place = path && { ...path.addressAt(tokens.start), start: tokens.start, end: tokens.end };
      return {
        text,
        ...(place ?? { node: null, offset: null, start: null, end: null }),
        quote: tokens?.quote ?? null,
        stale: tokens !== undefined && !path,
      };
    }),
  };
}

/** By position along the branch, as the page numbers tokens. */
export function describeAnchor(tokens: Pick<Anchor, 'start' | 'end'> | undefined): string {
  if (!tokens) return 'the rollout';
  const { start, end } = tokens;
  return end - start > 1 ? `tokens ${integer(start)}–${integer(end - 1)}` : `token ${integer(start)}`;
}

export function noteInWords(trace: Trace, { tokens, text }: Note): string {
  return `on ${describeAnchor(tokens)}${tokens && !findAnchor(trace, tokens) ? ', since changed' : ''}: ${text}`;
}
