import { readFileSync } from 'node:fs';
import { IDBFactory, IDBObjectStore, IDBRequest } from 'fake-indexeddb';
import { createStore, keys, set, setMany } from 'idb-keyval';
import { afterEach, expect, test, vi } from 'vitest';
import { readRecording } from '../../../core/formats/recording';
import { draftOf, historyCallsIn, oldestFirst, recordOf } from '../../../core/recordings/history';
import { projectPath } from '../../../testing/fixtures';

/** JSON cannot hold these, so the fixture tags them. */
function revive(_key, value) {
  if (!value?.$type) return value;
  if (value.$type === 'undefined') return undefined;
  if (value.$type === 'number') return Number(value.text);
  if (value.$type === 'Uint8Array') return Uint8Array.from(Buffer.from(value.base64, 'base64'));
  return globalThis[value.$type].from(value.values, Number);
}

// What release 1 stored in Chromium, and the graphs that it built from that. One call is scripted, the rest are llama.cpp's.
const { stores, graphs } = JSON.parse(
  readFileSync(projectPath('src/testing/fixtures/browser-v1.json'), 'utf8'),
  revive,
);
const oldEntries = stores['tokenloupe-history/entries'].map(([, entry]) => entry).sort((a, b) => a.at - b.at);
const oldKeys = () =>
  Promise.all([keys(createStore('tokenloupe-history', 'entries')), keys(createStore('tokenloupe-calls', 'calls'))]);

/** `session` is the tab's sessionStorage. */
async function openTab(session = new Map()) {
  vi.resetModules();
  vi.stubGlobal('sessionStorage', { getItem: (key) => session.get(key) ?? null, setItem: session.set.bind(session) });
  return { ...(await import('./migrate-history')), ...(await import('./browser-store')) };
}

async function releasedBrowser() {
  vi.stubGlobal('indexedDB', new IDBFactory());
  vi.stubGlobal('IDBRequest', IDBRequest);
  for (const [name, pairs] of Object.entries(stores)) await setMany(pairs, createStore(...name.split('/')));
  return openTab();
}

afterEach(() => {
  vi.restoreAllMocks();
  vi.unstubAllGlobals();
});

async function expectWhole(tab) {
  const stored = (await tab.storedCalls()).sort((a, b) => oldestFirst(a.entry, b.entry));
  const calls = historyCallsIn(stored.map(({ line }) => line).join('\n'));
  expect(stored.map(({ entry }) => entry)).toMatchObject(
    oldEntries.map(({ id, outcome, asked, answered, draft }) => ({
      id,
      outcome,
      asked,
      answered,
      upstream: draft.upstream,
    })),
  );
  expect(calls.map((call) => [draftOf(call), call.proxy.tokenizer])).toEqual(
    oldEntries.map(({ draft, tokenizerName }) => [draft, tokenizerName]),
  );
  for (const [conversation, nodes] of Object.entries(graphs)) {
    const record = recordOf(calls.filter(({ trace }) => trace === `playground-${conversation}`));
    const [trace] = readRecording(Buffer.from(record)).traces;
    const plain = JSON.stringify(trace.nodes, (_key, value) => (ArrayBuffer.isView(value) ? [...value] : value));
    expect(JSON.parse(plain)).toMatchObject(nodes);
  }
}

test('importing opens no database', async () => {
  const open = vi.fn();
  vi.stubGlobal('indexedDB', { open });
  await openTab();
  expect(open).not.toHaveBeenCalled();
});

test('each browser tab keeps its own draft, and a new tab starts from the one edited last', async () => {
  vi.stubGlobal('indexedDB', new IDBFactory());
  const [[, released]] = stores['tokenloupe-draft/draft'];
  const drafts = createStore('tokenloupe-draft', 'draft');
  await setMany(
    [
      ['draft', released],
      ['1000:unused', released],
    ],
    drafts,
  );
  const visit = async (session, typed, type = 'reload') => {
    const tab = await openTab(session);
    vi.spyOn(performance, 'getEntriesByType').mockReturnValue([{ toJSON: () => ({ type }) }]);
    const saved = await tab.loadDraft();
    expect(saved.draft).toEqual(released.draft);
    if (typed) await tab.saveDraft({ ...saved, typed });
    return saved.typed;
  };
  const first = new Map();
  const second = new Map();
  await visit(first, 'one');
  expect(await visit(second)).toBe('one');
  await visit(first, 'two');
  expect(await visit(second, 'three')).toBe('one');
  expect(await visit(new Map(first), 'in a duplicate', 'back_forward')).toBe('two');
  expect([await visit(first), await visit(second)]).toEqual(['two', 'three']);
  expect(await keys(drafts)).toHaveLength(4);
});

test('history 1 and draft 1 open whole', async () => {
  const tab = await releasedBrowser();
  await tab.migrateHistory();
  await expectWhole(tab);
  expect(await oldKeys()).toEqual([[], []]);
  const [[, { draft, conversation }]] = stores['tokenloupe-draft/draft'];
  expect(await tab.loadDraft()).toMatchObject({ draft, conversation: `playground-${conversation}` });
});

test('two tabs may migrate at once, and neither brings back a deleted call', async () => {
  const tabs = [await releasedBrowser(), await openTab()];
  await Promise.all(tabs.map((tab) => tab.migrateHistory()));
  await expectWhole(tabs[0]);

  await tabs[0].deleteCall(oldEntries[0].id);
  await set(oldEntries[0].id, oldEntries[0], createStore('tokenloupe-history', 'entries'));
  await tabs[1].migrateHistory();
  expect(await tabs[1].storedCalls()).toHaveLength(oldEntries.length - 1);
});

test.each([0, 1, 2, 4, 8])('a migration that is cut off after %i writes is finished by the next', async (allowed) => {
  const tab = await releasedBrowser();
  let writes = 0;
  for (const method of ['put', 'delete']) {
    const write = IDBObjectStore.prototype[method];
    vi.spyOn(IDBObjectStore.prototype, method).mockImplementation(function (...args) {
      if (writes++ >= allowed) throw new Error('The tab was closed.');
      return write.apply(this, args);
    });
  }
  await expect(tab.migrateHistory()).rejects.toThrow('The tab was closed.');
  vi.restoreAllMocks();
  const next = await openTab();
  await next.migrateHistory();
  await expectWhole(next);
});

test('a damaged entry is named and left in place, and the rest are converted', async () => {
  const tab = await releasedBrowser();
  await set('damaged', { ...oldEntries[0], id: 'damaged', draft: 7 }, createStore('tokenloupe-history', 'entries'));
  await expect(tab.migrateHistory()).rejects.toThrow(/1 older call could not be converted.*draft: expected an object/);
  await expectWhole(tab);
  expect(await oldKeys()).toEqual([['damaged'], []]);
});
