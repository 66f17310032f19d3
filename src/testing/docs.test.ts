import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { expect, test } from 'vitest';
import { projectPath } from './fixtures';

const inDocs = readdirSync(projectPath('docs'), { recursive: true }).map((name) => `docs/${name}`);
const pages = ['README.md', 'CONTRIBUTING.md', ...inDocs.filter((name) => name.endsWith('.md'))];

const anchorsOf = (path) =>
  Array.from(readFileSync(path, 'utf8').matchAll(/^#+ (.*)/gm), ([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\w -]/g, '')
      .replaceAll(' ', '-'),
  );

test.each(pages)('every link in %s leads somewhere', (page) => {
  const links = Array.from(
    readFileSync(projectPath(page), 'utf8').matchAll(/\]\((?!https?:)([^)\s]+)\)/g),
    ([, link]) => link,
  );
  const isBroken = (link) => {
    const [file, anchor] = link.split('#');
    const path = file ? resolve(dirname(projectPath(page)), file) : projectPath(page);
    return !existsSync(path) || (anchor !== undefined && !anchorsOf(path).includes(anchor));
  };
  expect(links.filter(isBroken)).toEqual([]);
});
