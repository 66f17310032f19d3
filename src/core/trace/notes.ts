import { digest } from '../support/bytes';
import { at } from '../support/lists';
import { integer } from '../support/words';
import { endOf, graphOf } from './graph';
import type { Anchor, Note } from './note-schema';
import { Sequence } from './sequence';
import type { Trace } from './trace';

/** What the user has added to one rollout. */
export interface Marks {
  labels: string[];
  notes: Note[];
}

export const NO_MARKS: Marks = { labels: [], notes: [] };

/** The marks of a run's rollouts, for those that have any. */
export type RunNotes = (Marks & { trace: string })[];

export const marksByTrace = (notes: RunNotes): Map<string, Marks> =>
  new Map(notes.map(({ trace, ...marks }) => [trace, marks]));

/** Such a name needs no quotes in a filter, where `label:none` finds the rollouts without any. */
export const LABEL = /^(?!none$)[\p{L}\p{N}][\p{L}\p{M}\p{N}_.-]{0,39}$/iu;
export const LABEL_RULE =
  'a word of up to 40 letters, digits, ".", "_" or "-" that starts with a letter or digit, and is not "none"';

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
