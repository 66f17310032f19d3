import fc from 'fast-check';
import { expect, test } from 'vitest';
import { decodePlainData, encodePlainData } from './plain-data';

const carried = (value) => decodePlainData(encodePlainData(value).buffer);

test('any plain data arrives as it was sent', () => {
  const text = fc.oneof(fc.string(), fc.constantFrom('$', '__proto__', 'constructor', '0', '\ud800', '\ufeff'));
  const columns = [fc.uint8Array(), fc.uint16Array(), fc.int32Array(), fc.float64Array()];
  const values = [text, fc.double(), fc.boolean(), fc.constantFrom(null, undefined, -0), ...columns];
  const property = fc.property(fc.anything({ key: text, values, withMap: true }), (value) => {
    const arrived = carried([value]);
    expect(arrived).toEqual([value]);
    expect(JSON.stringify(arrived)).toBe(JSON.stringify([value]));
  });
  fc.assert(property, { seed: 20, numRuns: 500 });
});

test('what was one object is still one, and a view brings only its own bytes', () => {
  const shared = { $: ['again', 0], ids: Int32Array.of(1, 2, 3, 4).subarray(1, 3) };
  const [first, map, ids] = carried([shared, new Map([[shared, 'wire']]), shared.ids]);
  expect(first).toEqual({ $: ['again', 0], ids: Int32Array.of(2, 3) });
  expect(map.get(first)).toBe('wire');
  expect(ids).toBe(first.ids);
  expect(encodePlainData(new Uint8Array(2 ** 20).subarray(0, 1)).length).toBeLessThan(64);
});
