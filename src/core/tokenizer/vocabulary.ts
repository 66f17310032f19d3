import { concatBytes, fromUtf8, toUtf8 } from '../support/bytes';

const ASSIGNED = 1;
const SPECIAL = 2;
/** Set on the first id, for the whole table. */
const PARTIAL = 4;
const MAGIC = 0x31564c54; // "TLV1"
const HEADER_WORDS = 2;

export interface VocabularyEntry {
  bytes: Uint8Array;
  special: boolean;
}

/**
 * The bytes of every token id, in one buffer that is also its file format:
 * magic, size, `size + 1` offsets (all uint32), a flag byte per id, the bytes, then the note.
 */
export class Vocabulary {
  readonly size: number;
  /** Text that goes wherever the table does: what is known of the model's chat template. */
  readonly note: string;
  private foundSpecials?: Map<number, string>;
  private readonly offsets: Uint32Array;
  private readonly flags: Uint8Array;
  private readonly bytes: Uint8Array;

  constructor(readonly table: Uint8Array) {
    // Typed views need an aligned start, which a slice of a pooled buffer does not promise.
    const { buffer, byteOffset, length } = table.byteOffset % 4 ? new Uint8Array(table) : table;
    const [magic, size = 0] = length >= 4 * HEADER_WORDS ? new Uint32Array(buffer, byteOffset, HEADER_WORDS) : [];
    const flagsStart = 4 * (HEADER_WORDS + size + 1);
    if (magic !== MAGIC || flagsStart + size > length) throw new Error('Not a vocabulary table.');
    this.size = size;
    this.offsets = new Uint32Array(buffer, byteOffset + 4 * HEADER_WORDS, size + 1);
    this.flags = new Uint8Array(buffer, byteOffset + flagsStart, size);
    const rest = new Uint8Array(buffer, byteOffset + flagsStart + size, length - flagsStart - size);
    this.bytes = rest.subarray(0, this.offsets[size]);
    if (this.offsets[size] !== this.bytes.length) throw new Error('The vocabulary table is cut short.');
    this.note = fromUtf8(rest.subarray(this.bytes.length));
  }

  withNote(note: string): Vocabulary {
    const end = this.table.length - toUtf8(this.note).length;
    return new Vocabulary(concatBytes([this.table.subarray(0, end), toUtf8(note)]));
  }

  /** The spelling of each special token, by id. */
  get specials(): ReadonlyMap<number, string> {
    if (this.foundSpecials) return this.foundSpecials;
    this.foundSpecials = new Map();
    for (let id = 0; id < this.size; id++)
      if (this.isSpecial(id)) this.foundSpecials.set(id, fromUtf8(this.decode([id])));
    return this.foundSpecials;
  }

  static fromEntries(entries: readonly (VocabularyEntry | undefined)[], { isPartial = false } = {}): Vocabulary {
    const words = new Uint32Array(HEADER_WORDS + entries.length + 1);
    const flags = new Uint8Array(entries.length);
    const parts: Uint8Array[] = [];
    words.set([MAGIC, entries.length]);
    let end = 0;
    for (let id = 0; id < entries.length; id++) {
      const entry = entries[id];
      if (entry) {
        flags[id] = ASSIGNED | (entry.special ? SPECIAL : 0);
        parts.push(entry.bytes);
        end += entry.bytes.length;
      }
      words[HEADER_WORDS + id + 1] = end;
    }
    if (isPartial) flags[0] = (flags[0] ?? 0) | PARTIAL;
    return new Vocabulary(concatBytes([new Uint8Array(words.buffer), flags, concatBytes(parts)]));
  }

  /** Its file does not list every id, so one that it lacks may still be a special token of the model. */
  get isPartial(): boolean {
    return ((this.flags[0] ?? 0) & PARTIAL) !== 0;
  }

  has(id: number): boolean {
    return ((this.flags[id] ?? 0) & ASSIGNED) !== 0;
  }

  /** By id, never by spelling: ordinary tokens can spell `<|im_end|>` too. */
  isSpecial(id: number): boolean {
    return ((this.flags[id] ?? 0) & SPECIAL) !== 0;
  }

  bytesOf(id: number): Uint8Array | undefined {
    return this.has(id) ? this.bytes.subarray(this.offsets[id], this.offsets[id + 1]) : undefined;
  }

  lastByteOf(id: number): number | undefined {
    return this.has(id) ? this.bytes[(this.offsets[id + 1] ?? 0) - 1] : undefined;
  }

  /** An id that is not in the vocabulary becomes U+FFFD. */
  decode(ids: ArrayLike<number>): Uint8Array {
    const { offsets, bytes } = this;
    let length = 0;
    for (let position = 0; position < ids.length; position++) {
      const id = ids[position] as number;
      length += this.has(id) ? (offsets[id + 1] as number) - (offsets[id] as number) : REPLACEMENT.length;
    }
    const decoded = new Uint8Array(length);
    // A token is a few bytes, for which a view costs more than a loop.
    for (let position = 0, filled = 0; position < ids.length; position++) {
      const id = ids[position] as number;
      if (!this.has(id)) for (const byte of REPLACEMENT) decoded[filled++] = byte;
      else
        for (let from = offsets[id] as number, to = offsets[id + 1] as number; from < to; )
          decoded[filled++] = bytes[from++] as number;
    }
    return decoded;
  }
}

export const REPLACEMENT = toUtf8('\ufffd');
