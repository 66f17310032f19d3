import { type RefObject, useLayoutEffect, useReducer, useRef } from 'react';
import { clamp } from '../../core/support/lists';
import { useLatest, useSize } from './hooks';

export const ROW_HEIGHT = 24;
const OVERSCAN = 10;
/** Browsers cap an element's height, some at 17M pixels and lower on a dense screen. */
const TALLEST = 8_000_000;
/** The scrollbar is true to scale this near to either end, so that a wheel arrives there without a jump. */
const EDGE = 50_000;
/** A longer move than any wheel or key makes, so it is a drag of the scrollbar. */
const JUMP = 3000;

function rescale(position: number, from: number, to: number): number {
  if (from === to || position <= EDGE) return position;
  if (position >= from - EDGE) return to - (from - position);
  return Math.round(EDGE + ((position - EDGE) * (to - 2 * EDGE)) / (from - 2 * EDGE));
}

/**
 * Which of `total` equal rows are in view below a sticky heading row, however many there are. In a list too tall for
 * the browser the scrollbar is to scale, while wheel and keys still move pixel for pixel.
 */
export function useRowWindow(scroller: RefObject<HTMLElement | null>, total: number) {
  const view = Math.max(0, useSize(scroller).height - ROW_HEIGHT);
  const height = Math.min(total * ROW_HEIGHT, TALLEST);
  // Measured at each move, since one can come before the first report of the size.
  const ranges = useLatest(() => {
    const seen = Math.max(0, (scroller.current?.clientHeight ?? 0) - ROW_HEIGHT);
    return { list: Math.max(0, total * ROW_HEIGHT - seen), bar: Math.max(0, height - seen), seen };
  });
  const position = useRef({ offset: 0, scrollTop: 0 }).current;
  const [, redraw] = useReducer((drawn: number) => drawn + 1, 0);

  const moves = useRef({
    /** Takes in scrolling that the browser has not announced yet. */
    read() {
      const { list, bar } = ranges.current();
      const scrollTop = scroller.current?.scrollTop ?? 0;
      const moved = scrollTop - position.scrollTop;
      if (!moved) return position.offset;
      const toScale = list === bar || Math.abs(moved) > JUMP || scrollTop <= 0 || scrollTop >= bar - 1;
      position.offset = toScale ? rescale(scrollTop, bar, list) : position.offset + moved;
      position.scrollTop = scrollTop;
      return position.offset;
    },
    moveTo(offset: number) {
      const { list, bar } = ranges.current();
      if (!scroller.current) return;
      position.offset = clamp(offset, 0, list);
      scroller.current.scrollTop = rescale(position.offset, list, bar);
      position.scrollTop = scroller.current.scrollTop;
      if (list === bar) position.offset = position.scrollTop;
      redraw();
    },
    /** Scrolls just far enough for a row nearby, and centres a distant one. */
    reveal(row: number) {
      const top = row * ROW_HEIGHT;
      const offset = moves.read();
      const { seen } = ranges.current();
      const nearest = clamp(offset, top + ROW_HEIGHT - seen, Math.max(0, top - ROW_HEIGHT));
      if (nearest !== offset) moves.moveTo(Math.abs(nearest - offset) > seen / 2 ? top - seen / 2 : nearest);
    },
  }).current;

  useLayoutEffect(() => {
    const listening = new AbortController();
    const follow = () => {
      moves.read();
      redraw();
    };
    const correctScrollbar = () => {
      const { list, bar } = ranges.current();
      if (list !== bar) moves.moveTo(moves.read());
    };
    scroller.current?.addEventListener('scroll', follow, { signal: listening.signal, passive: true });
    scroller.current?.addEventListener('scrollend', correctScrollbar, { signal: listening.signal });
    return () => listening.abort();
  }, [scroller, moves, ranges]);

  const first = clamp(Math.floor(position.offset / ROW_HEIGHT), 0, Math.max(0, total - 1));
  const inView = Math.ceil(view / ROW_HEIGHT);
  const from = Math.max(0, first - OVERSCAN);
  return {
    moves,
    height,
    first,
    inView,
    mounted: Array.from({ length: Math.min(total, first + inView + OVERSCAN) - from }, (_, i) => from + i),
    topOf: (row: number) => row * ROW_HEIGHT - position.offset + position.scrollTop,
  };
}
