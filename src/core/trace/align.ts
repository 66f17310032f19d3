import { fromUtf8, sameItems } from '../support/bytes';
import { integer } from '../support/words';
import { saysTheSame, wholeText } from './message';
import { type Gap, UNKNOWN_ID } from './node';
import type { ModelReply } from './reply';
import type { CompletionTokens } from './turn';

/** The first token in which two replies differ. */
export interface Difference {
  /** Counted from the reply's start as the model sampled it, so with the tokens that only one of the two has. */
  offset: number;
  /** Counted among each reply's own tokens; its length where it has ended. */
  left: number;
  right: number;
  /** `in-gap`: it may lie here or later, among tokens that were left out. `uncounted`: both left tokens out before it. */
  caveat?: 'in-gap' | 'uncounted';
}

export interface Alignment {
  /** Undefined where that cannot be told. */
  same: boolean | undefined;
  /** Absent where the replies are the same, or only their texts show that they are not. */
  difference?: Difference;
  /** The tokens before the difference, each by its offset in either reply; undefined in the one that left it out. */
  shared: { left?: number; right?: number }[];
}

/** One reply while it is being walked. */
class Cursor {
  offset = 0;
  /** How many left-out tokens are still to be accounted for. */
  missingLeft: number;
  /** The gaps still ahead, the nearest last. */
  readonly gaps: Gap[];

  constructor(readonly tokens: CompletionTokens) {
    this.missingLeft = tokens.missing?.count ?? Infinity;
    this.gaps = tokens.missing?.gaps.toReversed() ?? [];
  }

  get remaining(): number {
    return this.tokens.ids.length - this.offset;
  }

  takeGap(): Gap | undefined {
    return this.gaps.at(-1)?.offset === this.offset ? this.gaps.pop() : undefined;
  }
}

type SameToken = (one: Cursor, oneAhead: number, other: Cursor, otherAhead: number) => boolean;

interface WalkOptions {
  sameToken: SameToken;
  /** Keeps a token back for each later gap, and skips words only before a long agreement. */
  cautious: boolean;
}

const sameId: SameToken = (one, oneAhead, other, otherAhead) =>
  one.tokens.ids[one.offset + oneAhead] === other.tokens.ids[other.offset + otherAhead];

const samePiece: SameToken = (one, oneAhead, other, otherAhead) => {
  const piece = one.tokens.pieces?.[one.offset + oneAhead];
  const otherPiece = other.tokens.pieces?.[other.offset + otherAhead];
  return piece && otherPiece ? sameItems(piece, otherPiece) : sameId(one, oneAhead, other, otherAhead);
};

/** Tried for a gap whose size no count limits. */
const MAX_GAP_SIZE = 64;
/** Fewer tokens than this can agree by chance. */
const CONVINCING_RUN = 3;
/** What a reasoning parser swallows: markers and the blank space around them. */
const MARKUP = /^\s*(<.+>)?\s*$/;
const TOOL_CALL_SYNTAX = /<(?!\/|think)|[{"]/;

/** How many of `other`'s next tokens the gap holds by the look of them: markup, then the gap's known bytes. */
function countLikelyHidden(gap: Gap, other: Cursor, limit: number): number {
  let bytesLeft = gap.bytes?.length ?? 0;
  for (let size = 0; size < limit; size++) {
    const piece = other.tokens.pieces?.[other.offset + size];
    if (!piece) return size;
    const from = (gap.bytes?.length ?? 0) - bytesLeft;
    if (gap.bytes && sameItems(piece, gap.bytes.subarray(from, from + piece.length))) bytesLeft -= piece.length;
    else if (!MARKUP.test(fromUtf8(piece))) return size;
  }
  return limit;
}

/** How many of `other`'s tokens stand where `own` has a gap: the number after which the two agree for longest. */
function measureGap(gap: Gap, own: Cursor, other: Cursor, { sameToken, cautious }: WalkOptions, bothHaveGap: boolean) {
  const limit = Math.min(Number.isFinite(own.missingLeft) ? own.missingLeft : MAX_GAP_SIZE, other.remaining);
  const cautiousLimit = Math.min(limit, Math.max(1, own.missingLeft - own.gaps.length));
  const likely = countLikelyHidden(gap, other, limit);
  const untilNextGap = (own.gaps.at(-1)?.offset ?? own.tokens.ids.length) - own.offset;
  if (!untilNextGap) return { size: cautious ? likely : limit, isCertain: true };
  // Both were parsed at this point, so the other's words are not ones that a parser swallows.
  if (cautious && bothHaveGap) return { size: likely, isCertain: true };

  let best = { size: likely, run: 0 };
  for (let size = 0; size <= Math.max(likely, cautious ? cautiousLimit : limit); size++) {
    let run = 0;
    while (run < untilNextGap && size + run < other.remaining && sameToken(own, run, other, size + run)) run++;
    const isChance = cautious && size > likely && run < Math.min(CONVINCING_RUN, untilNextGap);
    if (!isChance && (run > best.run || (run === best.run && size === likely))) best = { size, run };
  }
  if (best.run || likely >= cautiousLimit) return { size: best.size, isCertain: true };
  // A tool call's parser swallows words too, so nothing shows where such a gap ends.
  const pieces = other.tokens.pieces?.slice(other.offset, other.offset + likely + 1);
  return { size: likely, isCertain: pieces?.every((piece) => piece && !TOOL_CALL_SYNTAX.test(fromUtf8(piece))) };
}

function walk(
  leftTokens: CompletionTokens,
  rightTokens: CompletionTokens,
  options: WalkOptions,
): Omit<Alignment, 'same'> {
  const left = new Cursor(leftTokens);
  const right = new Cursor(rightTokens);
  const shared: Alignment['shared'] = [];
  let uncounted = false;
  while (left.remaining || right.remaining) {
    const leftGap = left.takeGap();
    const rightGap = right.takeGap();
    const agree = () => left.remaining > 0 && right.remaining > 0 && options.sameToken(left, 0, right, 0);
    let inGap = false;
    const stepOver = (gap: Gap, own: Cursor, other: Cursor) => {
      const { size, isCertain } = measureGap(gap, own, other, options, Boolean(leftGap && rightGap));
      for (let step = 0; step < size; step++) shared.push({ [other === left ? 'left' : 'right']: other.offset++ });
      own.missingLeft -= size;
      inGap ||= !isCertain;
    };
    if (leftGap && !(rightGap && agree())) stepOver(leftGap, left, right);
    if (rightGap && !(leftGap && agree())) stepOver(rightGap, right, left);
    uncounted ||= Boolean(leftGap && rightGap);

    if (agree()) shared.push({ left: left.offset++, right: right.offset++ });
    else if (left.remaining || right.remaining) {
      const caveat = uncounted ? 'uncounted' : inGap ? 'in-gap' : undefined;
      return { shared, difference: { offset: shared.length, left: left.offset, right: right.offset, caveat } };
    }
  }
  return { shared };
}

/** A raw reply also spells what a parser takes out, so the other's words need only occur in it, in order. */
function hasWordsOf(reply: ModelReply, other: ModelReply): boolean {
  const text = wholeText(reply.message);
  let end = 0;
  return (wholeText(other.message).match(/[\p{L}\p{N}]+/gu) ?? []).every((word) => {
    const start = text.indexOf(word, end);
    end = start + word.length;
    return start >= 0;
  });
}

const lacksIds = ({ ids }: CompletionTokens) => ids.includes(UNKNOWN_ID);
const canBeWalked = ({ ids, pieces }: CompletionTokens) =>
  ids.length > 0 && ids.every((id, offset) => id !== UNKNOWN_ID || pieces?.[offset]);
const hasPieces = ({ pieces }: CompletionTokens) => pieces?.some((piece) => piece?.length);
const sampledLength = ({ ids, missing }: CompletionTokens) =>
  ids.length + (missing ? (missing.count ?? Number.NaN) : 0);

/**
 * Whether two replies to one prompt are the same, and where they part. A token that a server left out is no difference.
 * Ids are compared; failing those, or with `byPieces`, the tokens' bytes; failing those, the texts.
 */
export function alignReplies(left: ModelReply, right: ModelReply, byPieces = false): Alignment {
  const sameText = () => saysTheSame(left.message, wholeText(right.message));
  if (!left.tokens || !right.tokens || !canBeWalked(left.tokens) || !canBeWalked(right.tokens))
    return { same: sameText(), shared: [] };

  const withoutIds = lacksIds(left.tokens) || lacksIds(right.tokens);
  const lengthsDiffer = Math.abs(sampledLength(left.tokens) - sampledLength(right.tokens)) > 0;
  if (withoutIds && !(hasPieces(left.tokens) && hasPieces(right.tokens))) {
    // One has only bytes and the other only ids. Their texts may differ just in what a parser took out of one.
    const mayBeSame = !lengthsDiffer && (hasWordsOf(left, right) || hasWordsOf(right, left));
    return { same: sameText() || (mayBeSame ? undefined : false), shared: [] };
  }
  const sameToken = byPieces || withoutIds ? samePiece : sameId;
  const lenient = walk(left.tokens, right.tokens, { sameToken, cautious: false });
  // Servers spell one token in different ways, so without ids equal texts decide.
  if (withoutIds && sameText()) return { same: true, shared: lenient.shared };
  if (!left.tokens.missing && !right.tokens.missing) return { ...lenient, same: !lenient.difference };

  // That walk let the gaps swallow anything, so the texts must vouch for what they held.
  const wordsAgree =
    (!left.tokens.missing || hasWordsOf(right, left)) && (!right.tokens.missing || hasWordsOf(left, right));
  if (lenient.difference || !wordsAgree)
    return { ...walk(left.tokens, right.tokens, { sameToken, cautious: true }), same: false };
  return { ...lenient, same: lengthsDiffer ? undefined : true };
}

const CAVEATS = {
  'in-gap': ' or later; a gap hides which',
  uncounted: ', not counting those left out',
};

/** How every view names the token. */
export const describeDifference = ({ offset, caveat }: Difference) =>
  `token ${integer(offset)} of the reply${caveat ? CAVEATS[caveat] : ''}`;
