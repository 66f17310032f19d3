import { useRef } from 'react';
import { formatUrl, listingParams, type Page, type ParsedUrl } from '../../core/links/url-schema';
import { useCommands } from '../components/commands/handlers';
import { currentUrl, navigate, useFromUrl } from '../data/url';

export const PAGES = [
  { label: 'Runs', page: 'runs', command: 'goToRuns', term: 'Run' },
  { label: 'Trace', page: 'trace', command: 'goToTrace', term: 'Trace' },
  { label: 'Playground', page: 'playground', command: 'goToPlayground', term: 'Playground' },
  { label: 'Compare servers', page: 'compare', command: 'goToCompare', term: 'Compare servers' },
  { label: 'Template', page: 'template', command: 'goToTemplate', term: 'Template' },
  { label: 'Manual', page: 'manual', command: 'goToManual', term: undefined },
] as const;

/** Each page reopens where it was left, and Runs and Trace stay on the same run. Also offers the commands that go there. */
export function usePageUrls(): (page: Page) => string {
  const url = useFromUrl(currentUrl);
  const last = useRef<{ [page in Page]?: ParsedUrl }>({}).current;
  if (url.page === 'trace' || url.page === 'runs') {
    const listing = listingParams(url.params);
    const left = last.runs?.params;
    const isSameRun = (left?.run ?? listing.run) === listing.run;
    last.runs = { page: 'runs', params: { ...(isSameRun && left), ...listing } };
    if (listing.run && listing.run !== last.trace?.params.run) last.trace = { page: 'trace', params: listing };
  }
  if (url.page) last[url.page] = url;
  const lastUrl = (page: Page) => formatUrl(last[page] ?? { page, params: {} });
  useCommands(Object.fromEntries(PAGES.map(({ page, command }) => [command, () => navigate(lastUrl(page))])));
  return lastUrl;
}
