import fc from 'fast-check';
import { expect, test } from 'vitest';
import { deltaOf } from './delta';
import { joinEchoes, splitEchoes } from './echoes';
import { readText, storeText } from './stored-text';

test('any chain of edited texts comes back exactly, and no character is cut in half', () => {
  const text = fc.string({
    unit: fc.constantFrom('a', 'b', 'é', '🦩', '🦪', 'a'.repeat(30)),
    maxLength: 120,
    size: 'max',
  });
  const property = fc.property(
    text,
    fc.array(fc.record({ at: fc.nat(), remove: fc.nat(60), insert: text })),
    (first, edits) => {
      let current = first;
      let stored = storeText([first]);
      for (const { at, remove, insert } of edits) {
        const next = [...current].toSpliced(at % (current.length + 1), remove, insert).join('');
        const delta = deltaOf(next, current);
        current = next;
        stored = storeText(delta, stored);
        expect(readText(stored)).toBe(next);
        expect(readText(stored, remove, remove + (at % 2000))).toBe(next.slice(remove, remove + (at % 2000)));
        const pieces = delta.map((_part, position) =>
          readText(stored, stored.starts[position], stored.starts[position + 1]),
        );
        expect(pieces.filter((piece) => /\p{Cs}/u.test(piece))).toEqual([]);
      }
    },
  );
  fc.assert(property, { seed: 13, numRuns: 300 });
});

test('a delta cannot read past its base, or expand without limit', () => {
  expect(() => storeText([[2, 5]], storeText(['abc']))).toThrow('beyond the end');
  expect(() => storeText(Array(300).fill([0, 2 ** 20]), storeText(['x'.repeat(2 ** 20)]))).toThrow('256 MiB');
});

test('echoes of the prompt are taken out and put back', () => {
  const body =
    '{"prompt_token_ids": [1,2],"a":[3],"m":{"message_spans":[[0,1],null],"is_content":[true]},"routed_experts":"AA=="}';
  const { response, echo } = splitEchoes(body);
  expect(response.filter((part) => typeof part === 'string').join('')).toBe('{,"a":[3],"m":{,},}');
  expect(joinEchoes(response, (start, end) => echo.slice(start, end))).toBe(body);
});

test.each([4095, 4096, 4097, 8192, 12_000])('a long run ends exactly at an edit: %i', (length) => {
  const base = Array.from({ length: 4000 }, (_, number) => number).join();
  expect(deltaOf(`${base.slice(0, length)}!`, base)).toEqual([[0, length], '!']);
});
