import { toUtf8 } from '../support/bytes';

/** Byte-level BPE spells visible Latin-1 bytes as themselves, and the rest in order from U+0100. */
const BYTE_OF_CHARACTER = (() => {
  const table = new Int16Array(512).fill(-1);
  let next = 256;
  for (let byte = 0; byte < 256; byte++) {
    const visible = (byte > 0x20 && byte < 0x7f) || (byte > 0xa0 && byte !== 0xad);
    table[visible ? byte : next++] = byte;
  }
  return table;
})();

export function byteLevelBytes(piece: string): Uint8Array {
  const bytes = new Uint8Array(piece.length);
  for (let i = 0; i < piece.length; i++) {
    const byte = BYTE_OF_CHARACTER[piece.charCodeAt(i)] ?? -1;
    if (byte < 0) return toUtf8(piece);
    bytes[i] = byte;
  }
  return bytes;
}

export function sentencePieceBytes(piece: string, space = '▁', hasByteTokens = true): Uint8Array {
  const byte = hasByteTokens ? /^<0x([0-9A-Fa-f]{2})>$/.exec(piece)?.[1] : undefined;
  return byte ? Uint8Array.of(Number.parseInt(byte, 16)) : toUtf8(piece.replaceAll(space, ' '));
}

/** Reads pieces from a tokenizer whose family shows only in how they spell a space. */
export function bytesOfSpellings(pieces: string[]): Uint8Array[] {
  const isSentencePiece = pieces.some((piece) => piece.startsWith('▁'));
  return pieces.map((piece) => (isSentencePiece ? sentencePieceBytes(piece) : byteLevelBytes(piece)));
}
