import 'fake-indexeddb/auto';
import { hc } from 'hono/client';
import { beforeEach, expect, test, vi } from 'vitest';
import { tempFolder } from '../../../testing/processes';
import { testServer } from '../../../testing/servers';
import { changeColumn, changeComparison, changeServer, changeSetup, removeColumn } from './edits';
import { deleteComparison, fetchComparison, idToLink, saveComparison, saveComparisonAs, undoDeleting } from './saving';
import { blankComparison, comparisonRestored, showComparison, undoEdits, undoOpening, useComparison } from './store';

const server = vi.hoisted(() => ({ url: '' }));
vi.mock('../../data/environment', () => ({ hasServer: true }));
vi.mock('../../ui/missing-code', () => ({}));
vi.mock('../../data/url', () => ({ setParams: () => undefined }));
vi.mock('../../data/api', () => ({
  api: hc('/api', { fetch: (path, init) => fetch(server.url + path, init) }),
  json: async (response) => (await response).json(),
}));
vi.stubGlobal('sessionStorage', { getItem: () => null, setItem: () => undefined });

const titles = async () =>
  (await (await fetch(`${server.url}/api/comparisons`)).json()).map(({ title }) => title).sort();
const shown = () => useComparison.getState().comparison;

beforeEach(async () => {
  server.url = (await testServer({ dataDir: tempFolder({}) })).url;
  await comparisonRestored();
  showComparison(blankComparison(['a', 'b', 'c']));
  changeSetup({ title: 'first' });
});

test('saves and links made at once write one file', async () => {
  const ids = await Promise.all([saveComparison(), saveComparison(), idToLink()]);
  expect([new Set(ids).size, await titles()]).toEqual([1, ['first']]);
});

test('a link to unsaved changes goes to one copy, and Save still goes to the original', async () => {
  const id = await saveComparison();
  changeSetup({ title: 'second' });
  const [linked, again] = await Promise.all([idToLink(), idToLink()]);
  expect([again, await titles()]).toEqual([linked, ['first', 'second']]);
  expect((await fetchComparison(linked)).setup.title).toBe('second');
  expect(await saveComparison()).toBe(id);
});

test('Save as leaves the original, and moves on to the new file', async () => {
  await saveComparison();
  await saveComparisonAs('new', 'second');
  expect([await titles(), shown().setup.title]).toEqual([['first', 'second'], 'second']);
  expect(await saveComparison()).toBe('new');
});

test('a deleted comparison comes back under its link', async () => {
  const id = await saveComparison();
  await deleteComparison(id);
  expect(await titles()).toEqual([]);
  await undoDeleting.undoLast();
  expect([await fetchComparison(id), useComparison.getState().saved.id]).toEqual([shown(), id]);
});

test('a removed column comes back in its place with its samples, and later edits stay', async () => {
  const { columns } = shown().setup;
  const outcomes = { [columns[1].id]: { key: '', samples: [{ state: 'done', text: 'Hi' }] } };
  changeComparison(() => ({ outcomes }));
  removeColumn(columns[1].id);
  expect(shown().outcomes).toEqual({});
  changeSetup({ title: 'later' });
  await undoEdits.undoLast();
  expect(shown()).toMatchObject({ setup: { title: 'later', columns }, outcomes });
});

test("another server does not get the old one's model, and Undo brings both back", async () => {
  const first = () => shown().setup.columns[0];
  changeColumn(first().id, () => ({ fields: { model: 'mine', top_k: 3 } }));
  const before = first();
  changeServer(before, { upstream: 'b' });
  expect([first().upstream, first().fields]).toEqual(['b', { top_k: 3 }]);
  await undoEdits.undoLast();
  expect(first()).toEqual(before);
});

test('undoing an opening loses neither comparison', async () => {
  showComparison(blankComparison(['a']));
  changeSetup({ title: 'second' });
  await undoOpening.undoLast();
  expect(shown().setup.title).toBe('first');
  await undoOpening.undoLast();
  expect(shown().setup.title).toBe('second');
});
