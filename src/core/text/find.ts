import { fromByteString, fromUtf8, toByteString, toUtf8 } from '../support/bytes';
import { at, lastAtMost, memoised } from '../support/lists';
import type { Vocabulary } from '../tokenizer/vocabulary';
import { graphOf } from '../trace/graph';
import { wholeText } from '../trace/message';
import type { TraceNode } from '../trace/node';
import type { Trace } from '../trace/trace';

export interface Excerpt {
  before: string;
  match: string;
  after: string;
}

export interface Match {
  node: number;
  /** Of its first token. Absent for text that is in the message and not in its tokens. */
  offset?: number;
  /** Its last token, once for each way that it goes on where branches part. Empty without an `offset`. */
  ends: { node: number; position: number }[];
  excerpt(): Excerpt;
}

/** One way to write tokens as a string, with the query's pattern in that writing. */
interface Spelling {
  spell(node: TraceNode, offset: number): string;
  pattern: RegExp;
  /** No match is longer. */
  longest: number;
  show(text: string): string;
}

const CONTEXT_LENGTH = 60;
/** Never part of UTF-8, so no query matches a token that nothing can decode. */
const UNDECODED = '\xff';
/** A one-line box cannot hold a newline or tab, so their glyphs stand in. */
const STANDS_FOR: Record<string, string> = { '↵': '\n', '→': '\t', '·': ' ' };

export const idsInQuery = (query: string) =>
  /^#\d+([\s,]+#?\d+)*[\s,]*$/.test(query) ? query.match(/\d+/g)?.map(Number) : undefined;

/** Matches `query` in any case, in text that went through `encode`. */
export function textPattern(query: string, encode = (text: string) => text): RegExp {
  const escaped = (text: string) => encode(text).replace(/[.*+?^${}()|[\]\\]/g, '\\$&');
  const source = Array.from(query, (character) => {
    const forms = new Set([
      character,
      character.toLowerCase(),
      character.toUpperCase(),
      STANDS_FOR[character] ?? character,
    ]);
    return `(?:${[...forms].map(escaped).join('|')})`;
  });
  return new RegExp(source.join(''), 'g');
}

const spelledIds = memoised((vocabulary: Vocabulary) => new Array<string | undefined>(vocabulary.size).fill(undefined));

/** By bytes, since a character can be split between tokens. */
function asText(query: string, vocabulary: Vocabulary | undefined): Spelling {
  const known = vocabulary ? spelledIds(vocabulary) : [];
  return {
    spell({ tokenIds, pieces }, offset) {
      const id = tokenIds[offset] ?? -1;
      const spelled = known[id];
      if (spelled !== undefined) return spelled;
      const own = vocabulary?.bytesOf(id);
      const bytes = own ?? pieces?.[offset];
      const text = bytes ? toByteString(bytes) : UNDECODED;
      if (own) known[id] = text;
      return text;
    },
    pattern: textPattern(query, (text) => toByteString(toUtf8(text))),
    // One character in upper case can be three, of two bytes each.
    longest: 6 * query.length,
    show: (text) => fromUtf8(fromByteString(text)).replace(/^\ufffd+(?=.)|(?<=.)\ufffd+$/gs, ''),
  };
}

function asIds(ids: number[]): Spelling {
  const written = ids.map((id) => `#${id} `).join('');
  return {
    spell: ({ tokenIds }, offset) => `#${tokenIds[offset]} `,
    pattern: new RegExp(written, 'g'),
    longest: written.length,
    show: (text) => text.replace(/^[^#]+|#\d*$/g, ''),
  };
}

function excerptOf(text: string, { index, 0: match }: RegExpExecArray, show: Spelling['show']): Excerpt {
  const end = index + match.length;
  return {
    before: show(text.slice(Math.max(0, index - CONTEXT_LENGTH), index)),
    match: show(match),
    after: show(text.slice(end, end + CONTEXT_LENGTH)),
  };
}

/** Reads each node once, after the end of its parent's text, so that a match may cross nodes on any branch. */
function* tokenMatches(trace: Trace, { spell, pattern, longest, show }: Spelling): Generator<Match> {
  const { starts } = graphOf(trace);
  /** By node: the text that a match could still start in, and the length of its branch's text so far. */
  const read: { tail: string; length: number }[] = [];
  const tokenStarts = memoised((node: TraceNode) => {
    const lengths = new Int32Array(node.tokenIds.length);
    for (let offset = 1; offset < lengths.length; offset++)
      lengths[offset] = at(lengths, offset - 1) + spell(node, offset - 1).length;
    return lengths;
  });
  const addressOf = (node: number, byte: number) => {
    let { parent } = at(trace.nodes, node);
    let holder = node;
    for (; parent !== null && byte < at(read, parent).length; parent = at(trace.nodes, holder).parent) holder = parent;
    const own = byte - (parent === null ? 0 : at(read, parent).length);
    return { node: holder, offset: lastAtMost(tokenStarts(at(trace.nodes, holder)), own) };
  };

  for (const [nodeId, node] of trace.nodes.entries()) {
    const { tail, length } = node.parent === null ? { tail: '', length: 0 } : at(read, node.parent);
    let text = tail;
    for (let offset = 0; offset < node.tokenIds.length; offset++) text += spell(node, offset);
    const textStart = length - tail.length;
    let matchedUpTo = 0;
    for (const found of text.matchAll(pattern)) {
      matchedUpTo = found.index + found[0].length;
      const last = addressOf(nodeId, textStart + matchedUpTo - 1);
      yield {
        ...addressOf(nodeId, textStart + found.index),
        ends: [{ node: last.node, position: at(starts, last.node) + last.offset }],
        excerpt: () => excerptOf(text, found, show),
      };
    }
    read.push({ tail: text.slice(Math.max(matchedUpTo, text.length - longest)), length: textStart + text.length });
  }
}

export const addressKey = ({ node, offset = 0 }: { node: number; offset?: number }) => node * 2 ** 32 + offset;

const withoutHalfPairs = (text: string) => text.replace(/^[\udc00-\udfff]|[\ud800-\udbff]$/g, '');

/**
 * Finds text in any case, or ids written as `#151645 198`, on every branch, in the order of the nodes.
 * A message's own text is looked at where its tokens have no match. Find and the search of a run both call this.
 */
export function findInTrace(trace: Trace, query: string, vocabulary?: Vocabulary, most = Infinity): Match[] {
  if (!query) return [];
  const ids = idsInQuery(query);
  const byAddress = new Map<number, Match>();
  // `#12` may also be text, as in "issue #12".
  for (const spelling of [...(ids ? [asIds(ids)] : []), asText(query, vocabulary)]) {
    for (const match of tokenMatches(trace, spelling)) {
      const earlier = byAddress.get(addressKey(match));
      if (earlier) earlier.ends.push(...match.ends);
      else if (byAddress.size < most) byAddress.set(addressKey(match), match);
      else break;
    }
  }
  const matches = [...byAddress.values()];
  const matchedNodes = new Set(matches.map(({ node }) => node));
  const pattern = textPattern(query);
  for (const [node, { message }] of trace.nodes.entries()) {
    const text = matchedNodes.has(node) ? '' : wholeText(message);
    for (const found of text.matchAll(pattern)) {
      if (matches.length >= most) break;
      matches.push({ node, ends: [], excerpt: () => excerptOf(text, found, withoutHalfPairs) });
    }
  }
  return matches.sort((left, right) => addressKey(left) - addressKey(right));
}

/** Whether some token's text is unknown, so that not finding a text proves nothing. */
export const lacksText = (trace: Trace, vocabulary?: Vocabulary) =>
  !vocabulary && trace.nodes.some(({ tokenIds, pieces }) => tokenIds.some((_, offset) => !pieces?.[offset]));
