import { concatBytes, sameItems, toUtf8 } from '../../support/bytes';
import { sum } from '../../support/lists';
import { unfinishedLength } from '../../tokenizer/utf8';

/** Between `least` and `most` tokens have no entry, just before the entry at `offset`. */
export interface Hole {
  offset: number;
  least: number;
  most: number;
}

/**
 * SGLang sends a stream's ids once, at its end, and without a parser it sends no entry for a token that adds no text:
 * a stop token, or one that leaves a character unfinished. This works out which id each entry belongs to.
 */
export class LateIds {
  private readonly holes: Hole[] = [];
  /** Bytes of entries whose character is still to appear in the text. */
  private ahead = 0;

  /** Takes a chunk's text and its entries' bytes. `offset` counts the entries before them. */
  addChunk(offset: number, text: string, pieces: (Uint8Array | undefined)[]): void {
    const spelled = concatBytes(pieces.map((piece) => piece ?? new Uint8Array()));
    const unfinished = unfinishedLength(spelled);
    const written = toUtf8(text).length;
    const unspelled = written - (this.ahead + spelled.length - unfinished);
    // In ASCII text a shortfall means only that an entry's bytes lack a leading space.
    if (unspelled > 0 && written > text.length) this.holes.push({ offset, least: 1, most: unspelled });
    this.ahead = unfinished;
  }

  /** For each id, the position of its entry, or undefined where there is none or the counts leave it open. */
  entriesOf(ids: Int32Array, pieces: (Uint8Array | undefined)[], atEnd: Omit<Hole, 'offset'>): (number | undefined)[] {
    const holes = [...this.holes, { ...atEnd, offset: pieces.length }];
    const absent = ids.length - pieces.length;
    const least = sum(holes, (hole) => hole.least);
    const most = sum(holes, (hole) => hole.most);
    const none = () => Array.from(ids, (): number | undefined => undefined);
    if (absent < least || absent > most) return none();

    const entries = none();
    const pieceOfId = new Map<number | undefined, Uint8Array>();
    let leastBefore = 0;
    let mostBefore = 0;
    let passed = 0;
    for (const [position, piece] of pieces.entries()) {
      for (let hole = holes[passed]; hole && hole.offset <= position; hole = holes[++passed]) {
        leastBefore += hole.least;
        mostBefore += hole.most;
      }
      const shift = Math.max(leastBefore, absent - (most - mostBefore));
      if (shift !== Math.min(mostBefore, absent - (least - leastBefore))) continue;
      entries[position + shift] = position;
      // One id with two spellings shows that a token went missing somewhere else.
      const known = pieceOfId.get(ids[position + shift]);
      if (piece && known && !sameItems(piece, known)) return none();
      if (piece) pieceOfId.set(ids[position + shift], piece);
    }
    return entries;
  }
}
