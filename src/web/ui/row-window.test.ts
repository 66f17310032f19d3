import { createElement } from 'react';
import { renderToString } from 'react-dom/server';
import { expect, test } from 'vitest';
import { ROW_HEIGHT, useRowWindow } from './row-window';

const ROWS_SEEN = 20;
const SEEN = ROWS_SEEN * ROW_HEIGHT;

function List({ scroller, total, report }) {
  report(useRowWindow({ current: scroller }, total));
  return null;
}

function open(total) {
  const scroller = { clientHeight: SEEN + ROW_HEIGHT, scrollTop: 0 };
  let rows;
  renderToString(createElement(List, { scroller, total, report: (given) => (rows = given) }));
  return {
    ...rows,
    scroller,
    /** Where a row is drawn, in rows from the top of the view. */
    placeOf: (row) => (rows.topOf(row) - scroller.scrollTop) / ROW_HEIGHT,
    scrollTo(top) {
      scroller.scrollTop = top;
      return rows.moves.read();
    },
  };
}

test('a list that the browser can hold scrolls pixel for pixel', () => {
  const { height, scrollTo, placeOf } = open(1000);
  expect(height).toBe(1000 * ROW_HEIGHT);
  expect(scrollTo(500 * ROW_HEIGHT)).toBe(500 * ROW_HEIGHT);
  expect(placeOf(500)).toBe(0);
});

test('in ten million rows the scrollbar is to scale and reaches both ends, while a wheel moves by its pixels', () => {
  const total = 10_000_000;
  const { height, scroller, scrollTo, placeOf } = open(total);
  expect(height).toBeLessThan(2 ** 23);
  const middle = scrollTo((height - SEEN) / 2);
  expect(middle).toBe(((total - ROWS_SEEN) / 2) * ROW_HEIGHT);
  expect(scrollTo(scroller.scrollTop + 100)).toBe(middle + 100);
  scrollTo(height - SEEN);
  expect(placeOf(total - 1)).toBe(ROWS_SEEN - 1);
  expect(scrollTo(0)).toBe(0);
});

test.each([1000, 10_000_000])('among %i rows, a near row is scrolled to the edge and a far one centred', (total) => {
  const { moves, placeOf } = open(total);
  const shownAt = (row) => {
    moves.reveal(row);
    return placeOf(row);
  };
  expect(shownAt(5)).toBe(5);
  expect(shownAt(ROWS_SEEN + 2)).toBe(ROWS_SEEN - 1);
  expect(shownAt(total / 2 + 1)).toBe(ROWS_SEEN / 2);
  expect(shownAt(total - 1)).toBe(ROWS_SEEN - 1);
  expect(shownAt(0)).toBe(0);
});

test('only rows that exist are mounted', () => {
  expect(open(0).mounted).toEqual([]);
  expect(open(3).mounted).toEqual([0, 1, 2]);
});
