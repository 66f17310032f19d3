import fc from 'fast-check';
import { expect, test } from 'vitest';
import { columnOf, firstItems, isDeferred } from './column';
import { decodeFlags, decodeNumbers, decodeTokenIds } from './decode';
import { parseJson } from './json';
import { readRecord } from './record-reader';

const asPython = (number) => String(number).replace(/e([-+])(\d)$/, (_, sign, digit) => `e${sign}0${digit}`);
const float32 = fc.float({ noNaN: true, noDefaultInfinity: true });
const double = fc.double({ noNaN: true, noDefaultInfinity: true });
const id = fc.integer({ min: -100, max: 200_000 }).map(String);
const flag = fc.constantFrom('true', 'false', '0', '1', '0.0', '1.0');
const number = fc.oneof(
  fc.oneof(float32, double, fc.integer()).map(asPython),
  fc.integer().map((seed) => asPython(Math.fround(Math.sin(seed) ** 9))),
  fc.constantFrom('null', 'NaN', 'Infinity', '-Infinity', '-0', '-0.0', '1E5', '1e+400', '0e0', '2147483648'),
  fc.constantFrom('9007199254740993', '18446744073709551615', '0.1234567890123456789012345678', '1.50000000000000000'),
);
const text = fc
  .string({
    unit: fc.constantFrom(
      '":[1,2,3]',
      ':[1,2,3,4]',
      ']',
      '[',
      '}',
      '{',
      '\\',
      '"',
      'é',
      '🦩',
      '\n',
      'NaN',
      '\x7f1',
      'xxxxxxxxxxxxxxxxxxxxxxx',
    ),
    maxLength: 4,
  })
  .map((value) => JSON.stringify(value));

/** JSON as text, since only text can hold what Python writes. */
const recordText = fc.constantFrom([',', ':'], [', ', ': '], [' ,\t', ':  '], [',', ' :']).chain(([comma, colon]) => {
  const list = (item, maxLength) => fc.array(item, { maxLength, size: 'max' }).map((items) => `[${items.join(comma)}]`);
  const runs = fc
    .array(fc.tuple(flag, fc.integer({ min: 1, max: 30 })), { maxLength: 4 })
    .map((pairs) => `[${pairs.flatMap(([word, times]) => Array(times).fill(word)).join(comma)}]`);
  const key = fc.oneof(text, fc.constantFrom('"ids"', '"reward"', '"arguments"', '"info"', '"__proto__"'));
  return fc.letrec((tie) => ({
    flat: fc.oneof(list(id, 20), list(number, 10), runs, fc.constant('[        ]')),
    value: fc.oneof({ maxDepth: 3 }, tie('flat'), tie('flat'), text, number, list(tie('value'), 3), tie('object')),
    object: fc
      .array(fc.tuple(key, tie('value')), { maxLength: 4 })
      .map((entries) => `{${entries.map((entry) => entry.join(colon)).join(comma)}}`),
  })).object;
});

const damage = fc.tuple(
  fc.nat(),
  fc.nat(3),
  fc.constantFrom('', ',', '0', '-', '.', 'e', ']', '[', '}', '"', '\\', '\0', '\n', 'x'),
);
const damaged = fc.tuple(recordText, damage).map(([line, [place, length, instead]]) => {
  const at = place % line.length;
  return line.slice(0, at) + instead + line.slice(at + length);
});

function attempt(work) {
  try {
    return work();
  } catch (error) {
    return error.message;
  }
}

/** What every decoder makes of every array, and of its start. It reads no array in any other way unless it holds objects. */
function decodeAll(value) {
  if (typeof value !== 'object' || value === null) return value;
  if (!Array.isArray(value)) return Object.entries(value).map(([key, item]) => [key, decodeAll(item)]);
  const start = firstItems(value, 2);
  const decoders = [decodeNumbers, decodeFlags, decodeTokenIds];
  const decoded = [start, value].map((items) => decoders.map((decoder) => attempt(() => decoder(items, ''))));
  return { decoded, length: value.length, items: value.map(decodeAll) };
}

const read = (lines, use, outline = false) =>
  readRecord(Buffer.from(lines), (values) => ({ values: use(values) }), { outline, shortestLifted: 4 });

test.each([
  ['sound', fc.array(recordText, { minLength: 1, maxLength: 2 }).map((lines) => lines.join('\n')), 400],
  ['damaged', damaged, 20],
])('a %s record is read as a full parse reads it, or is left to one', (_kind, records, fewestLifted) => {
  let lifted = 0;
  const property = fc.property(records, fc.boolean(), (written, outline) => {
    const lines = Buffer.from(written).toString();
    const full = attempt(() => lines.split('\n').map(parseJson));
    const untouched = read(lines, (values) => values, outline);
    if (!untouched) return;
    lifted++;
    // It crosses to another thread, as a trace does.
    expect(structuredClone(untouched.result.values)).toEqual(full);
    expect(read(lines, JSON.stringify, outline).result.values).toBe(JSON.stringify(full));
    expect(read(lines, (values) => values.map(decodeAll), outline).result.values).toEqual(full.map(decodeAll));
  });
  fc.assert(property, { seed: 20, numRuns: 1100 });
  expect(lifted).toBeGreaterThan(fewestLifted);
});

test('a number is the very double that was written', () => {
  const numbers = Array.from({ length: 50_000 }, (_, seed) => Math.sin(seed) ** ((seed % 40) + 1) * 10 ** (seed % 3));
  for (const written of [numbers, numbers.map(Math.fround)]) {
    const { result } = read(JSON.stringify({ written }), ([record]) => columnOf(record.written).numbers());
    expect(written.filter((number, position) => number !== result.values[position])).toEqual([]);
  }
});

test('an outline leaves an array unread, but notices a torn line or a hole in it', () => {
  const outline = (line) => read(line, ([record]) => isDeferred(record.ids), true);
  expect(outline('{"ids":[1,2,3,4,5],"id":"a"}')).toEqual({ result: { values: true }, isOutline: true });
  expect(outline('{"ids":[1,2,3,4,5{"ids":[1,2,3,4,5],"id":"a"}')).toBeUndefined();
  expect(outline('{"ids":[1,2,\0\0\0,5],"id":"a"}')).toBeUndefined();
});

test('the limit on nesting counts the levels above a lifted array', () => {
  const nested = (levels) => `${'{"a":'.repeat(200)}${'['.repeat(levels)}1,2,3${']'.repeat(levels)}${'}'.repeat(200)}`;
  expect(read(nested(56), (values) => values)).toBeDefined();
  expect(read(nested(57), (values) => values)).toBeUndefined();
});
