// biome-ignore-all lint/a11y/useSemanticElements: a virtualised grid cannot be a table element
// biome-ignore-all lint/a11y/useFocusableInteractive: the grid holds the focus, and names its current row
import './rollouts.css';
import clsx from 'clsx';
import { Scissors } from 'lucide-react';
import { type KeyboardEvent, useEffect, useId, useRef, useState } from 'react';
import { listingParams, urlOf } from '../../../core/links/url-schema';
import type { GroupRow, RolloutRow, RunInfo } from '../../../core/runs/run-source';
import type { Marks } from '../../../core/trace/notes';
import { useNotes } from '../../data/notes';
import { rowKey } from '../../data/rows';
import { sourceOf } from '../../data/run-sources';
import { prefetchTrace, setRowOrder, useRowOrder } from '../../data/runs';
import { currentUrl, navigate, traceUrl, urlWith, useParam } from '../../data/url';
import { ErrorNotice, ErrorState, Loading, TONE_ICONS } from '../../ui/feedback';
import { useLatest } from '../../ui/hooks';
import { useCommands } from '../commands/handlers';
import { Link } from '../Link';
import { MarksBar } from '../notes/MarksBar';
import { RowMarks } from '../notes/RowMarks';
import { type Column, gridOf, nameOf, troubleOf } from './columns';
import { SortHeader } from './SortHeader';
import { useSteadyRows } from './use-steady-rows';

interface RolloutTableProps {
  run: RunInfo;
  columns: Column[];
  /** The rollout that is open beside the table. */
  openId?: string;
}

/** So that coming back from a trace finds the table where it was left. */
let lastOpened: { run: string; id: string } | undefined;

function groupUrl(run: RunInfo, group: string): string {
  const { page, params } = currentUrl();
  return page === 'runs' ? urlWith({ group }) : urlOf('runs', { ...listingParams(params), run: run.id, group });
}

export function RolloutTable({ run, columns: offered, openId }: RolloutTableProps) {
  const order = useRowOrder();
  const openGroup = useParam('group');
  const marks = useNotes(run).data;
  const scroller = useRef<HTMLDivElement>(null);
  const id = useId();
  const [cursor, setCursor] = useState(lastOpened?.run === run.id ? lastOpened.id : undefined);
  const currentId = openId ?? cursor;
  const { stretch, error, refetch, moves, ...view } = useSteadyRows(scroller, run, order, cursor === undefined);
  const { rows = [], start = 0, total = 0, listing } = stretch ?? {};
  const slotOf = (traceId: string | undefined) => rows.findIndex((row) => row.kind === 'rollout' && row.id === traceId);
  const currentSlot = slotOf(currentId);
  const current = rows[currentSlot] as RolloutRow | undefined;
  const findRow = (traceId: string) =>
    sourceOf(run.id)
      .findRow(traceId, order)
      .catch(() => null);

  const reveal = useLatest(async (traceId: string) => {
    const row = slotOf(traceId) >= 0 ? start + slotOf(traceId) : (await findRow(traceId))?.row;
    if (row !== undefined) moves.reveal(row);
  });
  useEffect(() => {
    if (currentId && listing) void reveal.current(currentId);
  }, [currentId, listing, reveal]);
  useEffect(() => {
    lastOpened = openId ? { run: run.id, id: openId } : undefined;
  }, [run.id, openId]);
  // A cursor belongs to one order: after sorting or filtering, the reader wants the top.
  const [cursorListing, setCursorListing] = useState(listing);
  if (cursorListing !== listing) {
    setCursorListing(listing);
    if (cursorListing) setCursor(undefined);
  }

  const open = (traceId: string) => navigate(traceUrl(run.id, traceId));
  const neighbour = async (direction: 1 | -1) => {
    const isRollout = ({ kind }: { kind: string }) => kind === 'rollout';
    const topmost = rows.slice(Math.max(0, view.first - start)).find(isRollout)?.id;
    if (!currentId) return topmost;
    const beyond = direction > 0 ? rows.slice(currentSlot + 1) : rows.slice(0, currentSlot).reverse();
    const near = current && beyond.find(isRollout);
    if (near) return near.id;
    const found = await findRow(currentId);
    return found ? found[direction > 0 ? 'next' : 'previous'] : topmost;
  };
  const step = async (direction: 1 | -1) => {
    if (!openId) scroller.current?.focus();
    const next = await neighbour(direction);
    if (next) (openId ? open : setCursor)(next);
  };
  const group = current?.group;
  useCommands({
    nextRollout: () => step(1),
    previousRollout: () => step(-1),
    showGroup: group != null && (() => navigate(groupUrl(run, group))),
  });
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key === 'Enter' && event.target === event.currentTarget && cursor && !openId) open(cursor);
    if (event.key !== 'ArrowDown' && event.key !== 'ArrowUp') return;
    event.preventDefault();
    // A click leaves the focus on a row, which may soon be unmounted.
    scroller.current?.focus();
    void step(event.key === 'ArrowDown' ? 1 : -1);
  };

  // Once shown, a column stays, so that scrolling does not move the others back and forth.
  const seen = useRef(new Set<string>()).current;
  for (const { name, isIn } of offered)
    if (!isIn || order.column === name || rows.some((row) => row.kind === 'rollout' && isIn(row))) seen.add(name);
  const columns = offered.filter(({ name }) => seen.has(name));
  const grid = gridOf(columns);
  const showsTrouble = !columns.some(({ name }) => name === 'outcome');
  const failed = error && !stretch;
  return (
    <>
      {failed && <ErrorState title="The rollouts could not be listed" error={error} onRetry={refetch} />}
      {/* A filter's error is shown beside the filter. */}
      {error && stretch && !order.filter && (
        <ErrorNotice title="These rows are out of date" error={error} onRetry={refetch} />
      )}
      {!stretch && !error && <Loading>Listing the rollouts…</Loading>}
      <div
        ref={scroller}
        className="scroll rollouts"
        role="grid"
        hidden={Boolean(failed)}
        aria-label="Rollouts"
        aria-rowcount={total + 1}
        aria-activedescendant={current && view.mounted.includes(start + currentSlot) ? id + current.order : undefined}
        tabIndex={0}
        onKeyDown={onKeyDown}
      >
        <div className="rollout-head" role="row" aria-rowindex={1} style={grid}>
          {columns.map((column) => (
            <SortHeader
              key={column.name}
              column={column}
              descending={order.column === column.name ? order.descending : undefined}
              onSort={(descending) => setRowOrder({ ...order, column: column.name, descending })}
            />
          ))}
        </div>
        <div className="virtual-rows" role="rowgroup" style={{ height: view.height, minWidth: grid.minWidth }}>
          {view.mounted.map((index) => {
            const row = rows[index - start];
            if (!row) return null;
            const isGroup = row.kind === 'group';
            return (
              <div
                key={isGroup ? rowKey(row) : row.order}
                id={isGroup ? undefined : id + row.order}
                className={clsx('rollout-row', row.kind, isGroup && row.id === openGroup && 'open')}
                role="row"
                aria-rowindex={index + 2}
                aria-selected={row === current}
                style={{ top: view.topOf(index), ...grid }}
              >
                {columns.map(({ name, isText, cell, groupCell }) => (
                  <div key={name} role="gridcell" className={clsx('clip', isText ? 'text' : 'number')}>
                    {name !== 'task' ? (
                      isGroup ? (
                        <span className="muted">{groupCell?.(row, run)}</span>
                      ) : (
                        cell(row, run)
                      )
                    ) : isGroup ? (
                      <GroupName run={run} row={row} />
                    ) : (
                      <RolloutName run={run} row={row} showsTrouble={showsTrouble} marks={marks?.get(row.id)} />
                    )}
                  </div>
                ))}
              </div>
            );
          })}
        </div>
      </div>
      {!openId && <MarksBar run={run} traceId={cursor} />}
    </>
  );
}

function GroupName({ run, row: { id, task } }: { run: RunInfo; row: GroupRow }) {
  return (
    <Link to={() => groupUrl(run, id)} tabIndex={-1} title={`Show group ${id}`} aria-label={`Group ${task ?? id}`}>
      <strong>{task ?? id}</strong>
    </Link>
  );
}

interface RolloutNameProps {
  run: RunInfo;
  row: RolloutRow;
  showsTrouble: boolean;
  marks: Marks | undefined;
}

function RolloutName({ run, row, showsTrouble, marks }: RolloutNameProps) {
  const trouble = showsTrouble ? troubleOf(row) : undefined;
  // A cut reply is no finding by itself, so it does not get a finding's icon.
  const isOnlyCut = trouble?.word === 'truncated';
  const Icon = trouble && (isOnlyCut ? Scissors : TONE_ICONS[trouble.tone]);
  return (
    <Link
      to={() => traceUrl(run.id, row.id)}
      onPointerDown={() => prefetchTrace(run.id, row.id)}
      onClickCapture={() => prefetchTrace(run.id, row.id)}
      className={clsx('row', row.hasHeading && 'member')}
      tabIndex={-1}
      title={[row.task, trouble?.word, row.id].filter(Boolean).join(' · ')}
    >
      <span className="clip">{nameOf(row)}</span>
      {Icon && (
        <Icon
          className={isOnlyCut ? 'muted' : `tone-${trouble.tone}`}
          role="img"
          aria-hidden={false}
          aria-label={trouble.word}
        />
      )}
      {marks && <RowMarks {...marks} />}
    </Link>
  );
}
