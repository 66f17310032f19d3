import { type RefObject, useLayoutEffect, useRef } from 'react';
import type { RowOrder, RunInfo } from '../../../core/runs/run-source';
import { groupBy } from '../../../core/support/lists';
import { type Anchor, listingOf, type RowStretch, rowKey, useRowStretch } from '../../data/rows';
import { ROW_HEIGHT, useRowWindow } from '../../ui/row-window';

const rowsIn = ({ rows, start }: RowStretch, first: number, amount: number) =>
  rows.map((row, i) => ({ row, place: start + i })).filter(({ place }) => place >= first && place < first + amount);

/** How far most of the rows in view have moved. One of them may have gone elsewhere by itself, as its reward came in. */
function shiftBetween(before: RowStretch, after: RowStretch, first: number, amount: number): number {
  const places = new Map(after.rows.map((row, i) => [rowKey(row), after.start + i]));
  const shifts = rowsIn(before, first, amount).flatMap(({ row, place }) => {
    const now = places.get(rowKey(row));
    return now === undefined ? [] : now - place;
  });
  return [...groupBy(shifts, (shift) => shift).values()].sort((a, b) => b.length - a.length)[0]?.[0] ?? 0;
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
  const firstInView = () => {
    const offset = view.current?.moves.read() ?? 0;
    return showsNewest && offset === 0 ? undefined : Math.floor(offset / ROW_HEIGHT);
  };
  const anchorNow = (): Anchor | undefined => {
    const [first, rowsInView = 0] = [firstInView(), view.current?.inView];
    if (!shown.current || first === undefined) return;
    const top = rowsIn(shown.current, first, rowsInView).find(({ row }) => row.kind === 'rollout');
    return top && { listing: shown.current.listing, id: top.row.id, rowsInView };
  };

  // Another order starts from its top.
  const wanted = shown.current?.listing === listingOf(order) ? firstInView() : 0;
  const { data: stretch, error, refetch } = useRowStretch(run, order, wanted ?? 0, anchorNow);
  const window = useRowWindow(scroller, stretch?.total ?? 0);
  view.current = window;

  useLayoutEffect(() => {
    const [before, first] = [shown.current, firstInView()];
    shown.current = stretch;
    if (!stretch || !before || before === stretch) return;
    if (before.listing !== stretch.listing) return window.moves.moveTo(0);
    const shift = first === undefined ? 0 : shiftBetween(before, stretch, first, window.inView);
    if (shift || stretch.total < before.total) window.moves.shift(shift);
  });

  return { stretch, error, refetch, ...window };
}
