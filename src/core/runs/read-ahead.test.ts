import { crc32 } from 'node:zlib';
import { expect, test } from 'vitest';
import { memorySource } from '../../testing/fixtures';
import { RECORDS } from '../../testing/records';
import { IndexStore } from './index-store';
import { Indexer } from './indexer';
import { rowsOfBatch } from './read-ahead';

const small = (line) => ({
  ...(line % 5 && { id: `rollout ${line % 13_000}` }),
  ...(line % 3 && { group: `task ${line >> 3}`, reward: line / 7 }),
  ...(line > 12_000 && { model: `model ${line >> 10}`, rewrad: 1, metrics: { [`metric ${line >> 9}`]: line } }),
  token_ids: line % 50 ? [1, 2, 3] : Array(600).fill(7),
  mask: line % 50 ? [0, 1, 1] : Array(600).fill(1),
});

/** Past the lines that start a thread there is one of every format, then damage, a header and at last a torn line. */
function content() {
  const lines = Array.from({ length: 24_000 }, (_, line) => JSON.stringify(small(line)));
  // Blank lines make the run large enough to be outlined.
  lines.fill(' '.repeat(2 ** 20), 0, 16);
  const odd = [...Object.values(RECORDS).map((record) => JSON.stringify(record)), '{"cut', '', `\ufeff${lines[99]}`];
  odd.push(
    JSON.stringify({ ...RECORDS['inspect-log'], samples: undefined }),
    JSON.stringify(RECORDS['inspect-sample']),
  );
  for (const [step, line] of odd.entries()) lines[10_500 + 300 * step] = line;
  return Buffer.from(`${lines.join('\n')}\n{"token_ids": [1`);
}

async function scanned(bytes, rowsOf) {
  const thread = { rowsOf, stop: async () => Object.assign(thread, { isStopped: true }) };
  const store = new IndexStore({ checksum: crc32, startThreads: rowsOf && (() => [thread]) });
  await new Indexer(store).scan([memorySource(bytes)]);
  expect(thread.isStopped).toBe(rowsOf && true);
  const { table, files, models, lineRanges } = store;
  const names = [...table.columns.keys()].filter((name) => table.column(name).some((value) => !Number.isNaN(value)));
  const cellsOf = (name) => table.ids.map((_, row) => (table.reader(name) ?? ((own) => table.number(name, own)))(row));
  const cells = Object.fromEntries(['id', ...names].map((name) => [name, cellsOf(name).join()]));
  return { cells, metrics: table.metrics, files, models: [...models], lineRanges };
}

test('a scan gives the same index with a second thread, and with one that dies', async () => {
  const bytes = content();
  const alone = await scanned(bytes);
  const answers = [];
  const helped = await scanned(bytes, async (batch) => {
    answers.push(structuredClone(rowsOfBatch(structuredClone(batch))));
    return answers.at(-1);
  });
  expect(answers.filter(Boolean).length).toBeGreaterThan(20);
  expect(answers).toContain(undefined);
  expect(helped).toEqual(alone);
  expect(await scanned(bytes, () => Promise.reject(new Error('out of memory')))).toEqual(alone);
});
