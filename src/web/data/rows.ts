import { readGroup } from '../../core/runs/group';
import type { Row, RowOrder, RowPage, RunInfo, RunSource } from '../../core/runs/run-source';
import { useRunQuery } from './run-query';
import { PAGE_ROWS, useRowOrder } from './runs';

/** The rows around the viewport. They come in one answer, so they never mix two states of a growing run. */
export interface RowStretch extends RowPage {
  start: number;
  /** The order and filter that it answers. */
  listing: string;
}

export const listingOf = (order: RowOrder) => JSON.stringify(order);
export const rowKey = (row: Row) => `${row.kind} ${row.id}`;

/** Rows kept above the viewport, and how far it moves before more are fetched. */
const MARGIN = 40;
const startFor = (row: number) => Math.max(0, (Math.floor(row / MARGIN) - 1) * MARGIN);

/** What the reader is looking at. */
export interface Anchor {
  listing: string;
  id: string;
  rowsInView: number;
}

async function fetchStretch(source: RunSource, order: RowOrder, start: number, anchor?: Anchor): Promise<RowStretch> {
  const listing = listingOf(order);
  const from = async (row: number) => ({ ...(await source.rows(order, row, PAGE_ROWS)), start: row, listing });
  let stretch = await from(start);
  if (anchor?.listing !== listing) return stretch;
  const holdsView = ({ rows, total, start: first }: RowStretch) => {
    const found = rows.findIndex((row) => row.kind === 'rollout' && row.id === anchor.id);
    return found >= 0 && (found + anchor.rowsInView < rows.length || first + rows.length >= total);
  };
  // The run can grow again between finding the anchor and fetching its rows.
  for (let attempt = 0; attempt < 3 && !holdsView(stretch); attempt++) {
    const found = await source.findRow(anchor.id, order);
    if (!found || startFor(found.row) === stretch.start) break;
    stretch = await from(startFor(found.row));
  }
  return stretch;
}

/** The rows around `firstRow`, or around the anchor if new rows have pushed it away from there. */
export function useRowStretch(run: RunInfo, order: RowOrder, firstRow: number, anchorNow: () => Anchor | undefined) {
  const start = startFor(firstRow);
  return useRunQuery(run, ['rows', order, start], (source) => fetchStretch(source, order, start, anchorNow()));
}

export function useGroup(run: RunInfo, group: string | undefined) {
  const { data, ...query } = useRunQuery(group === undefined ? undefined : run, ['group', group], async (source) => ({
    id: group,
    ...(await readGroup(source, group ?? '')),
  }));
  // The last answer outlasts its question, and must not pass for another group's.
  return { ...query, data: data?.id === group ? data : undefined };
}

/** How many rollouts pass the URL's filter. The error says what is wrong with a bad one. */
export function useMatching(run: RunInfo) {
  const order = useRowOrder();
  const { data, ...query } = useRunQuery(run, ['matching', order], (source) => source.rows(order, 0, 1));
  return { ...query, data: data?.matching, unread: data?.unread, undecided: data?.undecided };
}
