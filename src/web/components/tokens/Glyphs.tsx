import type { ReactNode } from 'react';
import { tokenBytes } from '../../../core/text/clusters';
import { glyphsOf, inlineLabel } from '../../../core/text/glyphs';
import type { Vocabulary } from '../../../core/tokenizer/vocabulary';
import { type TraceNode, UNKNOWN_ID } from '../../../core/trace/node';

const PLAIN_ASCII = /^ ?[!-~]+$/;

export function drawBytes(bytes: Uint8Array, markSpaces: boolean): ReactNode {
  if (!bytes.length) return <i className="mark">∅</i>;
  // Nearly every token is a short ASCII word, which needs no decoder and no elements.
  const ascii = bytes.length < 64 ? String.fromCharCode(...bytes) : '';
  if (!markSpaces && PLAIN_ASCII.test(ascii)) return ascii;
  return glyphsOf(bytes, markSpaces).map(({ kind, text }, position) =>
    kind === 'text' || kind === 'break' ? (
      text
    ) : (
      <i key={position} className={kind === 'escape' ? 'mark escape' : 'mark'}>
        {text}
      </i>
    ),
  );
}

export const idLabel = (tokenId: number | undefined) =>
  tokenId === undefined || tokenId === UNKNOWN_ID ? '#?' : `#${tokenId}`;

export const bytesLabel = (bytes: Uint8Array | undefined, tokenId: number | undefined) =>
  bytes ? inlineLabel(bytes) || '∅' : idLabel(tokenId);

/** One token on one line, with every space visible. */
export const tokenLabel = (node: TraceNode, offset: number, vocabulary?: Vocabulary) =>
  bytesLabel(tokenBytes(node, offset, vocabulary), node.tokenIds[offset]);
