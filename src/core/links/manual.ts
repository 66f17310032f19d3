import { urlOf } from './url-schema';

/** The manual's front page, as a path from the project's root. */
export const FRONT_PAGE = 'README.md';

/** The project's file, and the section in it, that a Markdown link in the file `from` leads to. */
export function resolveLink(link: string, from = 'docs/'): { file: string; section?: string } {
  const { pathname, hash } = new URL(link, `http://project/${from}`);
  return { file: pathname.slice(1), section: hash.slice(1) || undefined };
}

/** The app's URL for such a link. */
export function manualUrl(link: string, from?: string): string {
  const { file, section } = resolveLink(link, from);
  return urlOf('manual', { file: file === FRONT_PAGE ? undefined : file, section });
}

export const ruleEntry = (rule: string) => `rules.md#${rule}`;
