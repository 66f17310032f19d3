import { expect, test, vi } from 'vitest';

const RELEASED = {
  markSpaces: true,
  markdown: false,
  tokenizerChoices: { '': 'bundled:', 'acme/a': 'Qwen/Qwen3-8B', 'acme/b': 'file:tokenizer.json' },
};

async function loadPage(stored) {
  vi.resetModules();
  const localStorage = { getItem: (key) => stored.get(key) ?? null, setItem: (key, value) => stored.set(key, value) };
  vi.stubGlobal('window', { localStorage });
  return { ...(await import('./tokenizer-choices')), ...(await import('./preferences')) };
}

test('a choice is for one model of one run, and outlasts a reload', async () => {
  const stored = new Map();
  (await loadPage(stored)).saveChoice('one', '', 'bundled:');
  const { chosenTokenizer } = await loadPage(stored);
  expect(chosenTokenizer('one', '')).toBe('bundled:');
  expect(chosenTokenizer('two', '')).toBeUndefined();
  expect(chosenTokenizer('one', 'constructor')).toBeUndefined();
});

test('of released choices, only those that named a model and can be found again still hold', async () => {
  const stored = new Map([['tokenloupe.preferences', JSON.stringify({ version: 1, state: RELEASED })]]);
  const { chosenTokenizer, saveChoice, usePreferences } = await loadPage(stored);
  expect(usePreferences.getState().markSpaces).toBe(true);
  expect(['', 'acme/a', 'acme/b'].map((model) => chosenTokenizer('one', model))).toEqual([
    undefined,
    'Qwen/Qwen3-8B',
    undefined,
  ]);
  saveChoice('one', 'acme/a', 'none:');
  expect([chosenTokenizer('one', 'acme/a'), chosenTokenizer('two', 'acme/a')]).toEqual(['none:', 'Qwen/Qwen3-8B']);
  saveChoice('one', 'acme/a', undefined);
  expect(chosenTokenizer('one', 'acme/a')).toBeUndefined();
});
