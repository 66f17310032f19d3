import { expect, test } from 'vitest';
import { rangeIn, withoutRange, withRange } from './step-range';

test.each([
  ['reward<1 step:10..20', [10, 20]],
  ['step=7', [7, 7]],
  ['step>3 step<=9', [4, 9]],
  ['step:5..', [5, Infinity]],
  ['-step:1..2', undefined],
  ['step:none', undefined],
  ['order:1..9', undefined],
])('the brush mirrors %s', (filter, range) => {
  expect(rangeIn(filter, 'step')).toEqual(range);
});

test('a range in file order reaches the end of its last stretch, and keeps the other terms', () => {
  expect(withRange('order>5 ok:false', { axis: 'order', width: 50, steps: [] }, [51, 101])).toBe(
    'ok:false order:51..150',
  );
});

test('the charts follow all of a filter but the range that their brush shows', () => {
  const filters = ['step:3..5 ok:true', 'step:3,7', '-step:3', 'order:1..9'];
  expect(filters.map((filter) => withoutRange(filter, 'step'))).toEqual(['ok:true', ...filters.slice(1)]);
});
