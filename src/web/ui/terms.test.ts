import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { projectPath } from '../../testing/fixtures';
import { TERMS } from './terms';

const rows = [...readFileSync(projectPath('docs/glossary.md'), 'utf8').matchAll(/^\| (\w.*?) +\| (.+?) +\|$/gm)]
  .map(([, word, meaning]) => [word, meaning])
  .filter(([word]) => word !== 'Word');

test('the page explains each term in the words of the glossary', () => {
  expect(Object.fromEntries(rows)).toMatchObject(TERMS);
});

test('the glossary gives each word once', () => {
  const words = rows.map(([word]) => word);
  expect(words).toEqual([...new Set(words)]);
});
