import { hex } from '../support/bytes';
import { splitValid } from '../tokenizer/utf8';

/** A piece of a token as drawn. Marks stand for what cannot be seen; they are never part of copied text. */
export interface Glyph {
  kind: 'text' | 'whitespace' | 'escape' | 'break';
  text: string;
}

// Controls, format characters (bidirectional overrides among them), separators, and spaces other than U+0020.
const INVISIBLE = '\\p{Cc}\\p{Cf}\\p{Zl}\\p{Zp}\\u00a0\\u1680\\u2000-\\u200a\\u202f\\u205f\\u3000\\u3164\\u115f\\u1160';
const NEEDS_MARK = new RegExp(`([${INVISIBLE}])`, 'u');
const NEEDS_MARK_OR_SPACE = new RegExp(`([${INVISIBLE}]| +)`, 'u');

const WHITESPACE_MARKS: Record<string, string> = { '\n': '↵', '\t': '→', '\r': '\\r' };

export const codePointName = (character: string) =>
  `U+${(character.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, '0')}`;

/** Spaces are marked on request, and always in a token that is nothing but whitespace. */
export function glyphsOf(bytes: Uint8Array, markSpaces: boolean): Glyph[] {
  const parts = splitValid(bytes);
  const blank = parts.every((part) => typeof part === 'string' && !part.trim());
  const pattern = markSpaces || blank ? NEEDS_MARK_OR_SPACE : NEEDS_MARK;
  return parts.flatMap((part): Glyph[] => {
    if (typeof part !== 'string') return [{ kind: 'escape', text: `‹${hex(part)}›` }];
    // Splitting on a capturing pattern puts the matches at the odd positions.
    return part.split(pattern).flatMap((text, position) => (position % 2 ? markFor(text) : plain(text)));
  });
}

const plain = (text: string): Glyph[] => (text ? [{ kind: 'text', text }] : []);

function markFor(text: string): Glyph[] {
  if (text.startsWith(' ')) return [{ kind: 'whitespace', text: '·'.repeat(text.length) }];
  const mark = WHITESPACE_MARKS[text];
  if (!mark) return [{ kind: 'escape', text: codePointName(text) }];
  const glyph: Glyph = { kind: 'whitespace', text: mark };
  return text === '\n' ? [glyph, { kind: 'break', text: '\n' }] : [glyph];
}

/** Tokens on one line, for labels and lists. */
export function inlineLabel(bytes: Uint8Array, markSpaces = true): string {
  return glyphsOf(bytes, markSpaces)
    .map((glyph) => (glyph.kind === 'break' ? '' : glyph.text))
    .join('');
}
