import { useVirtualizer } from '@tanstack/react-virtual';
import { useCallback, useEffect, useLayoutEffect, useMemo, useRef, useState } from 'react';
import { at, clamp, lastAtMost, sum } from '../../../core/support/lists';
import { tokenBytes } from '../../../core/text/clusters';
import { holdsAnchor } from '../../../core/trace/notes';
import { usePreferences } from '../../data/preferences';
import { useLatest } from '../../ui/hooks';
import { useCommands } from '../commands/handlers';
import { flagsAlong, isMarked } from '../findings/navigation';
import { PositionPlot } from '../plots/PositionPlot';
import { trainingOf } from '../trace/describe';
import { selectPosition, useHover } from '../trace/selection';
import type { TraceViewProps } from '../trace/view-props';
import { CopyRefusal } from './CopyMenu';
import { tokenLabel } from './Glyphs';
import { elementAt, positionOnLine, positionUnder } from './pointer';
import { layOutRows, rowStart, type TokenRow } from './rows';
import { MessageGloss, SpanHeading } from './SpanHeading';
import type { Scale } from './scales';
import { TokenBlock } from './TokenBlock';
import { useDragSelection } from './use-drag';

const LINE_HEIGHT = 22;
const TOKENS_PER_LINE = 16;
const HEADING_HEIGHT = 32;
const PLOT_HEIGHT = 36;

const estimateHeight = ({ from, to }: TokenRow) =>
  (from ? 0 : HEADING_HEIGHT) + LINE_HEIGHT * Math.ceil((to - from) / TOKENS_PER_LINE);

export function TokenList({
  trace,
  selection,
  forks,
  findings,
  notes,
  vocabulary,
  live,
  scale,
  matched,
}: TraceViewProps & { scale: Scale; matched?: ReadonlySet<number> }) {
  const { sequence, branch, range, position, anchor } = selection;
  const scroller = useRef<HTMLDivElement>(null);
  const markSpaces = usePreferences((preferences) => preferences.markSpaces);
  const rows = useMemo(() => layOutRows(sequence, vocabulary), [sequence, vocabulary]);
  const starts = useMemo(() => rows.map(rowStart), [rows]);
  const forkKey = forks
    .filter((fork) => fork.offset !== null && (sequence.spanOf(fork.node) || sequence.spanOf(fork.closestNode)))
    .map((fork) => fork.offset)
    .join();
  const forkedAt = useMemo(() => new Set(forkKey ? forkKey.split(',').map(Number) : []), [forkKey]);

  const flags = useMemo(
    () => (findings?.some(isMarked) ? flagsAlong(sequence, findings) : undefined),
    [sequence, findings],
  );
  const noted = useMemo(
    () => notes?.flatMap(({ tokens, text }) => (tokens && holdsAnchor(sequence, tokens) ? [{ ...tokens, text }] : [])),
    [sequence, notes],
  );

  // Starting at the selected token spares a first draw of rows that would at once be scrolled away.
  const [openingOffset] = useState(() => {
    const row = Math.max(0, lastAtMost(starts, position ?? 0));
    const top = sum(rows.slice(0, row), estimateHeight);
    return top > innerHeight / 2 ? top - 4 * LINE_HEIGHT : 0;
  });
  const virtualizer = useVirtualizer({
    count: rows.length,
    getScrollElement: () => scroller.current,
    getItemKey: useCallback((row: number) => `${at(rows, row).span.nodeId}:${at(rows, row).from}`, [rows]),
    estimateSize: (row) => estimateHeight(at(rows, row)),
    initialOffset: () => openingOffset,
    overscan: 0,
    paddingEnd: 16,
    useFlushSync: false,
  });
  const items = virtualizer.getVirtualItems();

  const scrollToPosition = (target: number) => {
    const row = Math.max(0, lastAtMost(starts, target));
    const { from, to } = at(rows, row);
    const { start = 0, size = 0 } = virtualizer.measurementsCache[row] ?? {};
    const top = start + (size * (target - at(starts, row))) / Math.max(1, to - from);
    scroller.current?.scrollTo({ top: top - scroller.current.clientHeight / 3 });
  };

  // Rows are measured only once mounted, so a far jump lands on an estimate and is corrected on the next frames.
  const jump = useLatest(scrollToPosition);
  // Another branch or vocabulary moves the same position.
  useLayoutEffect(() => {
    let frame = 0;
    const reveal = (attempts: number) => {
      const container = scroller.current;
      // Scrolling under a pressed button would move the pointer on to another token.
      if (position === undefined || !container || 'dragging' in container.dataset) return;
      const element = elementAt(container, position);
      if (element) element.scrollIntoView({ block: 'nearest' });
      else jump.current(position);
      if (attempts) frame = requestAnimationFrame(() => reveal(element ? Math.min(attempts - 1, 1) : attempts - 1));
    };
    reveal(8);
    return () => cancelAnimationFrame(frame);
  }, [position, branch, vocabulary, jump]);

  // A reader who is looking at a token keeps their place when a reply starts to arrive.
  const followsTail = useRef(position === undefined);
  const totalHeight = virtualizer.getTotalSize();
  useLayoutEffect(() => {
    if (live && followsTail.current) scroller.current?.scrollTo({ top: totalHeight });
  }, [live, totalHeight]);
  const lastTop = useRef(0);
  const noteScroll = () => {
    const { scrollTop = 0, scrollHeight = 0, clientHeight = 0 } = scroller.current ?? {};
    const atBottom = scrollHeight - scrollTop - clientHeight < 2 * LINE_HEIGHT;
    // The text also outgrows the view by itself, so only a move upwards means that the reader has left the end.
    if (atBottom || scrollTop < lastTop.current) followsTail.current = atBottom;
    lastTop.current = scrollTop;
  };
  useEffect(() => {
    if (live && position === undefined) followsTail.current = true;
    return () => useHover.setState({ position: undefined });
  }, [live, position]);

  const moveTo = (target: number | undefined, from?: number) => {
    useHover.setState({ position: undefined });
    if (target !== undefined) selectPosition(selection, target, 'replace', from);
  };
  const topRow = items.find((item) => item.end > (virtualizer.scrollOffset ?? 0));
  const stepBy = (step: number) => (position === undefined ? starts[topRow?.index ?? 0] : position + step);
  const lineBy = (direction: 1 | -1) =>
    scroller.current && position !== undefined ? positionOnLine(scroller.current, position, direction) : stepBy(0);
  useCommands({
    nextToken: () => moveTo(stepBy(1)),
    previousToken: () => moveTo(stepBy(-1)),
    extendRight: () => moveTo(stepBy(1), anchor),
    extendLeft: () => moveTo(stepBy(-1), anchor),
    lineDown: () => moveTo(lineBy(1)),
    lineUp: () => moveTo(lineBy(-1)),
    firstToken: () => moveTo(0),
    lastToken: () => moveTo(sequence.length - 1),
  });

  const startDrag = useDragSelection(selection);

  const positionAtHeight = (y: number) => {
    const item = items.find(({ end }) => end > y) ?? items.at(-1);
    const row = item && rows[item.index];
    return item && row ? rowStart(row) + (row.to - row.from) * clamp((y - item.start) / item.size, 0, 1) : 0;
  };
  const top = virtualizer.scrollOffset ?? 0;
  const visible = { start: positionAtHeight(top), end: positionAtHeight(top + (virtualizer.scrollRect?.height ?? 0)) };
  const topSpan = topRow && rows[topRow.index];
  const headingOf = (span: TokenRow['span']) => (
    <SpanHeading
      findings={findings?.filter((finding) => isMarked(finding) && finding.node === span.nodeId)}
      trace={trace}
      span={span}
      branch={branch}
      fork={forks.find((fork) => fork.node === span.nodeId)}
    />
  );

  return (
    <>
      <PositionPlot
        selection={selection}
        scale={scale}
        height={PLOT_HEIGHT}
        visible={visible}
        matched={matched}
        forkedAt={forkedAt}
        flags={flags}
        onRepeat={scrollToPosition}
      />
      <div className="token-list" data-noted={Boolean(noted?.length)}>
        {topRow && topSpan && (topSpan.from > 0 || top - topRow.start > HEADING_HEIGHT) && (
          <div className="pinned-heading">{headingOf(topSpan.span)}</div>
        )}
        <div
          ref={scroller}
          className="scroll token-scroller"
          role="application"
          aria-label="Tokens. Use the arrow keys to move between them."
          tabIndex={0}
          onScroll={noteScroll}
          onMouseDown={startDrag}
          onMouseMove={(event) => useHover.setState({ position: positionUnder(event) })}
          onMouseLeave={() => useHover.setState({ position: undefined })}
        >
          <div className="virtual-rows" style={{ height: totalHeight }}>
            {items.map(({ key, index, start }) => {
              const { span, from, to } = at(rows, index);
              const within = (value = 0) => clamp(value, span.start + from, span.start + to);
              const isReadable = to > from && tokenBytes(span.node, to - 1, vocabulary) !== undefined;
              return (
                <div
                  key={key}
                  ref={virtualizer.measureElement}
                  data-index={index}
                  className="token-row"
                  data-sampled={span.node.sampled}
                  style={{ top: start }}
                >
                  {from === 0 && headingOf(span)}
                  {from === 0 && !isReadable && <MessageGloss node={span.node} />}
                  <TokenBlock
                    span={span}
                    from={from}
                    to={to}
                    vocabulary={vocabulary}
                    scale={scale}
                    markSpaces={markSpaces}
                    matched={matched}
                    forkedAt={forkedAt}
                    flags={flags}
                    noted={noted}
                    mediaTokens={trace.mediaTokens}
                    streaming={live === true && from > 0}
                    training={trainingOf(trace, span.nodeId, branch)}
                    selectedStart={within(range?.start) === within(range?.end) ? 0 : within(range?.start)}
                    selectedEnd={within(range?.start) === within(range?.end) ? 0 : within(range?.end)}
                  />
                </div>
              );
            })}
          </div>
        </div>
        <span className="visually-hidden" aria-live="polite">
          {selection.span &&
            position !== undefined &&
            `Token ${position}: ${tokenLabel(selection.span.node, position - selection.span.start, vocabulary)}`}
        </span>
      </div>
      <CopyRefusal />
    </>
  );
}
