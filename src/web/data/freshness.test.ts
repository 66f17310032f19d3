import { QueryClient, QueryObserver } from '@tanstack/react-query';
import { expect, test, vi } from 'vitest';
import { keys, refresh, refreshChangedRuns, tracesNamed } from './freshness';

const settle = () => new Promise((resolve) => setImmediate(resolve));
const newClient = () => new QueryClient({ defaultOptions: { queries: { staleTime: Infinity, retry: false } } });

/** A query on screen, whose fetches end when the test says. */
function show(client, queryKey, meta?) {
  const fetches = [];
  const queryFn = () => new Promise((resolve, reject) => fetches.push({ resolve, reject }));
  const hide = new QueryObserver(client, { queryKey, queryFn, meta }).subscribe(() => {});
  const answer = (value) => {
    fetches.at(-1).resolve(value);
    return settle();
  };
  return { fetches, answer, hide, data: () => client.getQueryData(queryKey) };
}

const revise = (client, id) => {
  const listing = (revised) => ['a', 'b'].map((each) => ({ id: each, revision: each === revised ? 2 : 1 }));
  refreshChangedRuns(client, listing(undefined), listing(id));
  return settle();
};

test('a slow answer is shown, and all the changes meanwhile cost one more fetch', async () => {
  const client = newClient();
  const rows = show(client, keys.run('a', 'rows'));
  for (let change = 0; change < 3; change++) await revise(client, 'a');
  expect(rows.fetches).toHaveLength(1);
  await rows.answer('old');
  expect(rows.data()).toBe('old');
  await rows.answer('new');
  expect(rows.data()).toBe('new');
  expect(rows.fetches).toHaveLength(2);
});

test('a change during a fetch that fails is not lost, and the failure is not retried for ever', async () => {
  const client = newClient();
  const rows = show(client, keys.run('a', 'rows'));
  await revise(client, 'a');
  for (const attempt of [0, 1]) {
    rows.fetches[attempt].reject(new Error('gone'));
    await settle();
    expect(rows.fetches).toHaveLength(2);
  }
});

test("another run's change fetches nothing", async () => {
  const client = newClient();
  const rows = show(client, keys.run('a', 'rows'));
  await rows.answer('rows');
  await revise(client, 'b');
  expect(rows.fetches).toHaveLength(1);
});

test('a trace and what is made from it are read again only when its record has changed', async () => {
  const client = newClient();
  const hasChanged = vi.fn().mockResolvedValueOnce(false).mockResolvedValueOnce(true);
  const queries = [show(client, keys.trace('a', 't'), { hasChanged }), show(client, keys.trace('a', 't', 'raw'))];
  for (const query of queries) await query.answer('first');
  await revise(client, 'a');
  expect(queries.map(({ fetches }) => fetches.length)).toEqual([1, 1]);
  await revise(client, 'a');
  expect(queries.map(({ fetches }) => fetches.length)).toEqual([2, 2]);
});

test('a trace that was off screen when its run changed is read again on return', async () => {
  const client = newClient();
  const trace = show(client, keys.trace('a', 't'));
  await trace.answer('first');
  trace.hide();
  await revise(client, 'a');
  expect(trace.fetches).toHaveLength(1);
  expect(show(client, keys.trace('a', 't')).fetches).toHaveLength(1);
});

test('a trace that the proxy names is read again, even from a link that names no run', async () => {
  const client = newClient();
  const queries = [show(client, keys.trace(undefined, 't')), show(client, keys.trace('a', 'other'))];
  for (const query of queries) await query.answer('first');
  refresh(client, tracesNamed(['t']));
  await settle();
  expect(queries.map(({ fetches }) => fetches.length)).toEqual([2, 1]);
});
