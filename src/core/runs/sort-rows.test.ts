import { expect, test } from 'vitest';
import { random } from '../../testing/generate';
import { ascending, sortedPositions } from './sort-rows';

const ODD = [Number.NaN, 0, -0, Infinity, -Infinity, Number.MIN_VALUE, -Number.MIN_VALUE, 1, 1 + 2 ** -52, -1, 2 ** 53];

test.each([false, true])(
  'orders keys as a stable comparison does, with missing ones last (descending: %s)',
  (descending) => {
    const next = random(5);
    for (const length of [0, 1, 2, 3, 50, 3000]) {
      const keys = Float64Array.from({ length }, () =>
        next() < 0.4 ? ODD[Math.floor(next() * ODD.length)] : (next() - 0.5) * 10 ** (next() * 40 - 20),
      );
      const expected = [...keys.keys()].sort(
        (a, b) =>
          Number.isNaN(keys[a]) - Number.isNaN(keys[b]) || (descending ? keys[b] - keys[a] : keys[a] - keys[b]) || 0,
      );
      expect([...sortedPositions(ascending(keys, descending))]).toEqual(expected);
    }
  },
);
