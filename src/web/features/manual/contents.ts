import { FRONT_PAGE, resolveLink } from '../../../core/links/manual';

const byFile = (found: Record<string, string>) =>
  new Map(Object.entries(found).map(([path, value]) => [path.slice(1), value]));

/** The pages, and the other files that they link to. The build's stamp in scripts/setup.js lists the same files. */
export const TEXTS = byFile(
  import.meta.glob<string>(['/docs/**/*.md', '/{README,CONTRIBUTING}.md', '/{LICENSE,NOTICE}', '/*.schema.json'], {
    query: '?raw',
    import: 'default',
    eager: true,
  }),
);

export const PICTURE_URLS = byFile(
  import.meta.glob<string>('/docs/**/*.png', { query: '?url', import: 'default', eager: true }),
);

export const isPage = (file: string) => file.endsWith('.md');

export const titleOf = (file: string) => /^# (.+)/.exec(TEXTS.get(file) ?? '')?.[1] ?? file;

/** In the order in which the front page's tables link to them. Pages that those leave out come last. */
function listPages(): string[] {
  const front = TEXTS.get(FRONT_PAGE) ?? '';
  const tableLinks = [...front.matchAll(/^\|.*/gm)].flatMap(([row]) => [...row.matchAll(/\]\(([^)\s]+)\)/g)]);
  const indexed = tableLinks.map(([, link = '']) => resolveLink(link, FRONT_PAGE).file);
  return [...new Set([...indexed, ...TEXTS.keys()])].filter(
    (file) => file !== FRONT_PAGE && isPage(file) && TEXTS.has(file),
  );
}

const pages = listPages();
const isGuide = (file: string) => file.startsWith('docs/guides/');

export const CONTENTS = [
  { heading: 'Guides', files: pages.filter(isGuide) },
  { heading: 'Reference', files: pages.filter((file) => !isGuide(file)) },
];
