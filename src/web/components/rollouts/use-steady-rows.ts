import { type RefObject, useLayoutEffect, useRef } from 'react';
import type { RowOrder, RunInfo } from '../../../core/runs/run-source';
import { groupBy } from '../../../core/support/lists';
import { type Anchor, listingOf, type RowStretch, rowKey, useRowStretch } from '../../data/rows';
import { ROW_HEIGHT, useRowWindow } from '../../ui/row-window';

/** What was on screen: some rows, and how far down the list the viewport was. */
interface Sight {
  stretch: RowStretch;
  offset: number;
  inView: number;
}

function rowsIn({ stretch: { rows, start }, offset, inView }: Sight) {
  const first = Math.floor(offset / ROW_HEIGHT);
  return rows
    .map((row, i) => ({ row, index: start + i }))
    .filter(({ index }) => index >= first && index < first + inView);
}

/** Where most of the rows in sight are now. One of them may have gone elsewhere by itself, as its reward came in. */
function offsetIn(stretch: RowStretch, sight: Sight): number | undefined {
  const indexes = new Map(stretch.rows.map((row, i) => [rowKey(row), stretch.start + i]));
  const offsets = rowsIn(sight).flatMap(({ row, index }) => {
    const now = indexes.get(rowKey(row));
    return now === undefined ? [] : sight.offset + (now - index) * ROW_HEIGHT;
  });
  return [...groupBy(offsets, (offset) => offset).values()].sort((a, b) => b.length - a.length)[0]?.[0];
}

/** The rows in view, which stay where they are on screen as the run changes. With `showsNewest`, the top stays the top. */
export function useSteadyRows(
  scroller: RefObject<HTMLElement | null>,
  run: RunInfo,
  order: RowOrder,
  showsNewest: boolean,
) {
  const shown = useRef<RowStretch>(undefined);
  const view = useRef<ReturnType<typeof useRowWindow>>(undefined);
  /** A replaced file's rows vanish until it has been read again. They are looked for until the reader scrolls. */
  const vanished = useRef<{ sight: Sight; leftAt: number }>(undefined);
  const offsetNow = () => view.current?.moves.read() ?? 0;
  const sightNow = (): Sight | undefined => {
    const offset = offsetNow();
    if (vanished.current?.leftAt === offset) return vanished.current.sight;
    if (!shown.current || (showsNewest && offset === 0)) return;
    return { stretch: shown.current, offset, inView: view.current?.inView ?? 0 };
  };
  const anchorNow = (): Anchor | undefined => {
    const sight = sightNow();
    const top = sight && rowsIn(sight).find(({ row }) => row.kind === 'rollout');
    return top && { listing: sight.stretch.listing, id: top.row.id, rowsInView: sight.inView };
  };

  // Taken before the list is redrawn, since the browser pulls the scroll position back if it has shrunk.
  const sight = sightNow();
  // Another order starts from its top.
  const firstRow = shown.current?.listing === listingOf(order) ? Math.floor(offsetNow() / ROW_HEIGHT) : 0;
  const { data: stretch, error, refetch } = useRowStretch(run, order, firstRow, anchorNow);
  const rowWindow = useRowWindow(scroller, stretch?.total ?? 0);
  view.current = rowWindow;

  useLayoutEffect(() => {
    const before = shown.current;
    shown.current = stretch;
    if (!stretch || !before || before === stretch) return;
    vanished.current = undefined;
    if (before.listing !== stretch.listing) return rowWindow.moves.moveTo(0);
    if (!sight) return;
    const offset = offsetIn(stretch, sight);
    if ((offset ?? sight.offset) !== offsetNow()) rowWindow.moves.moveTo(offset ?? sight.offset);
    if (offset === undefined && stretch.total !== sight.stretch.total && rowsIn(sight).length)
      vanished.current = { sight, leftAt: offsetNow() };
  });

  return { stretch, error, refetch, ...rowWindow };
}
