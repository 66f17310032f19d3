import { MessageSquareText } from 'lucide-react';
import { type CSSProperties, memo, type ReactNode } from 'react';
import { concatBytes, sameItems } from '../../../core/support/bytes';
import { integer } from '../../../core/support/words';
import { type Cluster, clustersOf, tokenBytes } from '../../../core/text/clusters';
import { exactText } from '../../../core/text/exact-text';
import type { Vocabulary } from '../../../core/tokenizer/vocabulary';
import { type Gap, isSampledAt } from '../../../core/trace/node';
import type { Span } from '../../../core/trace/sequence';
import type { Trace } from '../../../core/trace/trace';
import type { Training } from '../trace/describe';
import { bytesLabel, drawBytes, idLabel } from './Glyphs';
import { MISSING, type Scale } from './scales';

export interface TokenBlockProps {
  span: Span;
  from: number;
  to: number;
  vocabulary: Vocabulary | undefined;
  mediaTokens: Trace['mediaTokens'];
  scale: Scale;
  training: Training;
  markSpaces: boolean;
  streaming: boolean;
  /** Positions in the branch, cut to this block so that other blocks need not draw again. Equal when empty. */
  selectedStart: number;
  selectedEnd: number;
  /** By position in the branch. */
  matched: ReadonlySet<number> | undefined;
  forkedAt: ReadonlySet<number>;
  /** By position, the severity of a finding there. */
  flags?: ReadonlyMap<number, string>;
  /** The notes on this branch, by position. */
  noted?: { start: number; end: number; text: string }[];
}

/** Inline spans, because inline blocks would break joined emoji and right-to-left text. */
function Block(props: TokenBlockProps) {
  const { span, from, to, vocabulary, mediaTokens } = props;
  const ids = span.node.tokenIds;
  const gaps =
    span.node.missing?.gaps.filter(
      ({ offset }) => offset >= from && (offset < to || (offset === to && to === ids.length)),
    ) ?? [];
  const cells: ReactNode[] = [];
  let nextGap = 0;
  const drawGapsUpTo = (offset: number) => {
    for (let gap = gaps[nextGap]; gap && gap.offset <= offset; gap = gaps[++nextGap]) cells.push(drawGap(gap, props));
  };
  let drawnTo = from;
  for (const cluster of clustersOf(span.node, from, to, vocabulary)) {
    if (cluster.from < drawnTo) continue;
    drawGapsUpTo(cluster.from);
    const medium = mediaTokens?.[ids[cluster.from] ?? -1];
    drawnTo = cluster.to;
    while (medium && drawnTo < to && ids[drawnTo] === ids[cluster.from]) drawnTo++;
    cells.push(drawCluster({ ...cluster, to: drawnTo }, medium, props));
  }
  drawGapsUpTo(to);
  return <div className="token-text">{cells}</div>;
}

export const TokenBlock = memo(Block, (before, { span, ...after }) => {
  // While a reply streams its node is replaced on every frame, but most of its blocks hold the same tokens as before.
  const old = before.span.node;
  const now = span.node;
  const { from, to } = after;
  const sameTokens =
    old === now ||
    (after.streaming &&
      old.missing?.gaps.length === now.missing?.gaps.length &&
      Object.is(old.values.logprobs?.[to - 1], now.values.logprobs?.[to - 1]) &&
      sameItems(old.tokenIds.subarray(from, to), now.tokenIds.subarray(from, to)));
  return (
    sameTokens &&
    before.span.start === span.start &&
    Object.entries(after).every(([key, value]) => before[key as keyof typeof after] === value)
  );
});

/** The lead bytes of Arabic, Syriac and the Indic scripts. */
const startsCursiveLetter = (byte: number) => byte >= 0xd8 && byte <= 0xe0;

function drawGap({ offset, bytes }: Gap, { span, vocabulary }: TokenBlockProps): ReactNode {
  const spelled = bytes && concatBytes([bytes, tokenBytes(span.node, offset, vocabulary) ?? new Uint8Array()]);
  const title = spelled
    ? `The server left out the first tokens of "${bytesLabel(spelled, undefined)}"`
    : 'The server left tokens out, probably here';
  return (
    <span key={`gap ${offset}`} className="gap" title={title}>
      {bytes ? drawBytes(bytes, true) : '⋯'}
    </span>
  );
}

function drawCluster({ from, to, bytes }: Cluster, medium: string | undefined, props: TokenBlockProps): ReactNode {
  const { span, vocabulary, scale, training, markSpaces, selectedStart, selectedEnd, matched, forkedAt } = props;
  const start = span.start + from;
  const size = to - from;
  const tokenId = span.node.tokenIds[from];
  const bin = scale.binAt(span, from);
  const fill = scale.bins[bin]?.fill;
  const atFork = forkedAt.has(start) || (size > 1 && forkedAt.has(start + size - 1));

  let className = isSampledAt(span.node, from) ? `token ${training}` : 'token masked';
  if (fill) className += ` tinted ${fill}`;
  if (bin === MISSING) className += ' no-value';
  if (medium || vocabulary?.isSpecial(tokenId ?? -1)) className += ' special';
  if (!bytes && !medium) className += ' bare-id';
  if (bytes?.some(startsCursiveLetter)) className += ' joined';
  const flag = props.flags?.get(start) ?? props.flags?.get(start + size - 1);
  if (flag) className += ` flagged flagged-${flag}`;
  const notes = props.noted?.filter((note) => start < note.end && start + size > note.start);
  if (notes?.length) className += ' noted';
  const begun = notes
    ?.filter((note) => note.start >= start)
    .map(({ text }) => text)
    .join('\n\n');
  if (atFork) className += ' forked';
  if (matched?.has(start) || matched?.has(start + size - 1)) className += ' matched';
  if (start < selectedEnd && start + size > selectedStart)
    className += selectedEnd - selectedStart > size ? ' in-range' : ' selected';

  const content = medium
    ? `${medium} × ${integer(size)}`
    : bytes
      ? drawBytes(bytes, markSpaces || atFork)
      : idLabel(tokenId);
  const shared = size > 1 && !medium;
  return (
    <span
      key={from}
      className={shared ? `${className} shared` : className}
      data-position={start}
      data-text={typeof content === 'string' ? undefined : exactText(bytes)}
      data-size={size > 1 ? size : undefined}
      style={shared ? stripes(from, to, props) : undefined}
    >
      {begun && (
        <span className="note-mark" role="img" aria-label="Note" title={begun}>
          <MessageSquareText aria-hidden />
        </span>
      )}
      {content}
    </span>
  );
}

/** Tokens that share a character each get a stripe of it. */
function stripes(from: number, to: number, { span, scale }: TokenBlockProps): CSSProperties {
  const stops = Array.from({ length: to - from }, (_, step) => {
    const fill = scale.bins[scale.binAt(span, from + step)]?.fill;
    return `${fill ? `var(--${fill})` : 'transparent'} ${(100 * step) / (to - from)}% ${(100 * (step + 1)) / (to - from)}%`;
  });
  return { '--stripes': `linear-gradient(90deg, ${stops.join()})` } as CSSProperties;
}
