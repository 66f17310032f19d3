// biome-ignore-all lint/a11y/useSemanticElements: a virtualised grid cannot be a table element
// biome-ignore-all lint/a11y/useFocusableInteractive: the grid holds the focus, and names its current row
import './rollouts.css';
import { useQueries, useQuery } from '@tanstack/react-query';
import { useVirtualizer } from '@tanstack/react-virtual';
import clsx from 'clsx';
import { ArrowDown, ArrowUp } from 'lucide-react';
import { type KeyboardEvent, useEffect, useId, useRef, useState } from 'react';
import type { GroupRow, RolloutRow, RunInfo, SortColumn } from '../../../core/runs/run-source';
import { clamp } from '../../../core/support/lists';
import { ABSENT, count, decimal } from '../../../core/support/words';
import { navigate, traceAddress } from '../../data/location';
import { PAGE_ROWS, placeQuery, rowsQuery, setRowOrder, useRowOrder } from '../../data/runs';
import { ErrorState, TONE_ICONS } from '../../ui/feedback';
import { useCommands } from '../commands/handlers';
import { Link } from '../Link';
import { COLUMNS, troubleOf } from './columns';

const ROW_HEIGHT = 24;

interface RolloutTableProps {
  run: RunInfo;
  columns: SortColumn[];
  /** The rollout that is open beside the table. */
  openId?: string;
}

export function RolloutTable({ run, columns, openId }: RolloutTableProps) {
  const order = useRowOrder();
  const scroller = useRef<HTMLDivElement>(null);
  const id = useId();
  const first = useQuery(rowsQuery(run, order, 0));
  const total = first.data?.total ?? 0;
  const virtualizer = useVirtualizer({
    count: total,
    getScrollElement: () => scroller.current,
    estimateSize: () => ROW_HEIGHT,
    overscan: 10,
    scrollMargin: ROW_HEIGHT,
    scrollPaddingStart: 2 * ROW_HEIGHT,
    useFlushSync: false,
  });
  const items = virtualizer.getVirtualItems();
  const pageNumbers = [...new Set(items.map(({ index }) => Math.floor(index / PAGE_ROWS)))];
  const pages = useQueries({ queries: pageNumbers.map((page) => rowsQuery(run, order, page)) });
  // While a run is being read its pages are fetched again and again, and must not blink out in between.
  const lastSeen = useRef(new Map<number, (RolloutRow | GroupRow)[]>());
  lastSeen.current = new Map(
    pageNumbers.map((page, slot) => [page, pages[slot]?.data?.rows ?? lastSeen.current.get(page) ?? []]),
  );
  const rowAt = (row: number) => lastSeen.current.get(Math.floor(row / PAGE_ROWS))?.[row % PAGE_ROWS];

  const place = useQuery({ ...placeQuery(run, openId ?? '', order), enabled: openId !== undefined }).data;
  const [cursor, setCursor] = useState<number>();
  const revealed = useRef('');
  const reveal = `${openId} ${JSON.stringify(order)}`;
  useEffect(() => {
    if (!place || !total || revealed.current === reveal) return;
    revealed.current = reveal;
    virtualizer.scrollToIndex(place.row);
  }, [place, total, reveal, virtualizer]);

  const open = (traceId: string | undefined) => traceId && navigate(traceAddress(run.id, traceId));
  const step = (direction: 1 | -1) => {
    if (openId) return open(direction > 0 ? place?.next : place?.previous);
    let next = cursor === undefined ? 0 : cursor + direction;
    if (rowAt(next)?.kind === 'group') next += next ? direction : 1;
    setCursor(clamp(next, 0, total - 1));
    virtualizer.scrollToIndex(clamp(next, 0, total - 1));
    scroller.current?.focus();
  };
  useCommands({ nextRollout: () => step(1), previousRollout: () => step(-1) });
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.target !== event.currentTarget) return;
    const row = rowAt(cursor ?? -1);
    if (event.key === 'Enter' && row?.kind === 'rollout') open(row.id);
    if (event.key !== 'ArrowDown' && event.key !== 'ArrowUp') return;
    event.preventDefault();
    step(event.key === 'ArrowDown' ? 1 : -1);
  };

  if (first.error)
    return <ErrorState title="The rollouts could not be listed" error={first.error} onRetry={first.refetch} />;
  const current = openId ? place?.row : cursor;
  const gridTemplateColumns = columns.map((column) => COLUMNS[column].width).join(' ');
  return (
    <div
      ref={scroller}
      className="scroll rollouts"
      role="grid"
      aria-label="Rollouts"
      aria-rowcount={total + 1}
      aria-activedescendant={
        items.some(({ index }) => index === current && rowAt(index)) ? `${id}${current}` : undefined
      }
      tabIndex={0}
      onKeyDown={onKeyDown}
    >
      <div className="rollout-head" role="row" aria-rowindex={1} style={{ gridTemplateColumns }}>
        {columns.map((column) => {
          const { label, title, isText } = COLUMNS[column];
          const sorted = order.column === column;
          const Arrow = order.descending ? ArrowDown : ArrowUp;
          return (
            <div
              key={column}
              role="columnheader"
              aria-sort={sorted ? (order.descending ? 'descending' : 'ascending') : undefined}
            >
              <button
                type="button"
                className={isText ? 'text' : undefined}
                title={title}
                onClick={() => setRowOrder({ ...order, column, descending: sorted && !order.descending })}
              >
                {sorted && <Arrow aria-hidden />}
                {label}
              </button>
            </div>
          );
        })}
      </div>
      <div className="virtual-rows" role="rowgroup" style={{ height: virtualizer.getTotalSize() }}>
        {items.map(({ index, start }) => {
          const row = rowAt(index);
          if (!row) return null;
          return (
            <div
              key={index}
              id={`${id}${index}`}
              className={clsx('rollout-row', row.kind)}
              role="row"
              aria-rowindex={index + 2}
              aria-selected={index === current}
              style={{ top: start - ROW_HEIGHT, gridTemplateColumns }}
            >
              {columns.map((column) => (
                <div key={column} role="gridcell" className={clsx('clip', column, !COLUMNS[column].isText && 'number')}>
                  {row.kind === 'group' ? (
                    groupCell(row, column)
                  ) : column === 'task' ? (
                    <RolloutName run={run} row={row} marked={!columns.includes('outcome')} />
                  ) : (
                    COLUMNS[column].cell(row)
                  )}
                </div>
              ))}
            </div>
          );
        })}
      </div>
    </div>
  );
}

function RolloutName({ run, row, marked }: { run: RunInfo; row: RolloutRow; marked: boolean }) {
  const trouble = marked ? troubleOf(row) : undefined;
  const Icon = trouble && TONE_ICONS[trouble.tone];
  return (
    <Link
      to={traceAddress(run.id, row.id)}
      className={clsx('row', row.member && 'member')}
      tabIndex={-1}
      title={[row.task, trouble?.word, row.id].filter(Boolean).join(' · ')}
    >
      <span className="clip">{COLUMNS.task.cell(row)}</span>
      {Icon && <Icon className={`tone-${trouble.tone}`} role="img" aria-hidden={false} aria-label={trouble.word} />}
    </Link>
  );
}

function groupCell({ task, id, size, step, meanReward }: GroupRow, column: SortColumn) {
  if (column === 'task') return <strong title={`Group ${id}`}>{task ?? id}</strong>;
  if (column === 'reward')
    return (
      <span className="muted" title="Group mean">
        {decimal(meanReward, 2)}
      </span>
    );
  if (column === 'step') return <span className="muted">{step ?? ABSENT}</span>;
  return column === 'outcome' && <span className="muted">group of {count(size, 'rollout')}</span>;
}
