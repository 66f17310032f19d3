import { expect, test } from 'vitest';
import { ReadError } from './files/source';
import { measureAll, measureEach } from './measure-all';

const ITEMS = Array.from({ length: 40 }, (_, item) => item);
const bytes = new Uint8Array(2 ** 19);
const measurerOn = (where) => ({ measure: async (_record, id) => ({ summary: { id, where } }) });

async function load(item) {
  if (item % 7 === 3) throw new Error(`no ${item}`);
  return [{ bytes }, item, {}];
}

async function resultsWith(measure) {
  const thread = { measure, stop: async () => Object.assign(thread, { isStopped: true }) };
  const results = [];
  for await (const result of measureAll(ITEMS, load, measurerOn('here'), [thread])) results.push(result);
  expect(thread.isStopped).toBe(true);
  return results;
}

test('this thread measures while another is slow, and each item gets its own result, in order', async () => {
  const results = await resultsWith(async (rollouts) => {
    await new Promise((wake) => setTimeout(wake, 5));
    return measureEach(measurerOn('there'), rollouts);
  });
  expect(results.map(([item, { summary, error }]) => [item, summary?.id ?? error.message])).toEqual(
    ITEMS.map((item) => [item, item % 7 === 3 ? `no ${item}` : item]),
  );
  expect(new Set(results.flatMap(([, { summary }]) => summary?.where ?? []))).toEqual(new Set(['here', 'there']));
});

test('a thread that dies leaves its records to be read again, and gets no more', async () => {
  const results = await resultsWith(() => Promise.reject(new Error('out of memory')));
  const lost = results.filter(([, { error }]) => error instanceof ReadError);
  expect(lost[0][1].error.message).toContain('out of memory');
  expect(results.at(-1)[1].summary).toEqual({ id: 39, where: 'here' });
});

test('memory is read into again only once its records have been measured', async () => {
  const rooms = new Set();
  const loadInto = async (item, into) => {
    rooms.add(into.buffer);
    return [{ bytes: into.subarray(0, bytes.length).fill(item) }, item, {}];
  };
  const reader = { measure: async (record) => ({ summary: [record.bytes[0], record.bytes.at(-1)] }) };
  const measure = async (rollouts) => {
    await new Promise((wake) => setTimeout(wake, 5));
    return measureEach(reader, rollouts);
  };
  const found = [];
  for await (const [, { summary }] of measureAll(ITEMS, loadInto, reader, [{ measure, stop: async () => {} }]))
    found.push(summary);
  expect(found).toEqual(ITEMS.map((item) => [item, item]));
  expect(rooms.size).toBeLessThan(7);
});
