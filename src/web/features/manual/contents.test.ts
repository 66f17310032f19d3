import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { RULES } from '../../../core/checks/rules';
import { resolveLink, ruleEntry } from '../../../core/links/manual';
import { projectPath } from '../../../testing/fixtures';
import { CONTENTS, isPage, PICTURE_URLS, TEXTS, titleOf } from './contents';

const withoutCode = (text) => text.replace(/^ *```.*?^ *```/gms, '');

const sectionsOf = (file) =>
  Array.from(withoutCode(TEXTS.get(file)).matchAll(/^#+ (.*)/gm), ([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

function isBroken(link, from = undefined) {
  const { file, section } = resolveLink(link, from);
  if (PICTURE_URLS.has(file)) return false;
  return !TEXTS.has(file) || (section !== undefined && !sectionsOf(file).includes(section));
}

test.each([...TEXTS.keys()].filter(isPage))('every link in %s leads to something that the manual holds', (page) => {
  const links = Array.from(TEXTS.get(page).matchAll(/\]\((?!https?:)([^)\s]+)\)/g), ([, link]) => link);
  expect(links.filter((link) => isBroken(link, page))).toEqual([]);
});

test('every link from the app leads to a page and section of the manual', () => {
  const sources = readdirSync(projectPath('src/web'), { recursive: true, encoding: 'utf8' })
    .filter((path) => path.endsWith('.tsx'))
    .map((path) => readFileSync(projectPath(`src/web/${path}`), 'utf8'));
  const links = sources.flatMap((source) =>
    Array.from(source.matchAll(/(?:<ManualLink\s+to="|manualUrl\(')([^"']+)/g), ([, link]) => link),
  );
  expect(links).toContain('guides/fork.md');
  expect([...links, ...RULES.map(({ id }) => ruleEntry(id))].filter((link) => isBroken(link))).toEqual([]);
});

test('the list names every page but the front one, by its title', () => {
  const listed = CONTENTS.flatMap(({ files }) => files);
  expect([...listed, 'README.md'].sort()).toEqual([...TEXTS.keys()].filter(isPage).sort());
  expect(listed.map(titleOf).filter(isPage)).toEqual([]);
});
