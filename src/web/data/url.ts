import { replaceEqualDeep } from '@tanstack/react-query';
import { useSyncExternalStore } from 'react';
import { carriedParams, formatUrl, type ParamName, type Params, parseUrl } from '../../core/links/url-schema';
import { hasServer } from './environment';

// A static host cannot answer for deep paths, so there the URL lives in the fragment.
const readUrl = () => (hasServer ? location.pathname + location.search : location.hash.slice(1) || '/');
export const hrefOf = (url: string) => (hasServer ? url : `#${url}`);

let current = parseUrl(readUrl());
let unwritten: string | undefined;
/** When the last few writes to the history were made. */
let written: number[] = [];
const listeners = new Set<() => void>();

function show(url: string): void {
  // Unchanged values keep their identity, so that their readers are not drawn again.
  current = replaceEqualDeep(current, parseUrl(url));
  for (const listener of listeners) listener();
}

function flush(): void {
  if (unwritten !== undefined) history.replaceState(null, '', hrefOf(unwritten));
  unwritten = undefined;
  written = [performance.now(), ...written].slice(0, BURST);
}

addEventListener('popstate', () => {
  unwritten = undefined;
  show(readUrl());
});

/** Browsers refuse more than a few history writes a second, which a held arrow key would exceed. */
const WRITE_INTERVAL_MS = 150;
/** A few changes close together are written at once, so that a reload just after them loses none. */
const BURST = 4;

export function navigate(url: string, how: 'push' | 'replace' = 'push'): void {
  if (url === formatUrl(current)) return;
  if (how === 'push') {
    flush();
    history.pushState(null, '', hrefOf(url));
  } else {
    const isScheduled = unwritten !== undefined;
    unwritten = url;
    if (performance.now() - (written[BURST - 1] ?? -Infinity) > BURST * WRITE_INTERVAL_MS) flush();
    else if (!isScheduled) setTimeout(flush, WRITE_INTERVAL_MS);
  }
  show(url);
}

export const currentUrl = () => current;

/** The current URL, changed. */
export const urlWith = (changes: Params) => formatUrl({ ...current, params: { ...current.params, ...changes } });

export const setParams = (changes: Params, how: 'push' | 'replace' = 'push') => navigate(urlWith(changes), how);

/** How the user is looking carries over from one rollout to the next; what was selected does not. */
export const traceUrl = (run: string, traceId: string, changes?: Params) =>
  formatUrl({ page: 'trace', traceId, params: { ...carriedParams(current.params), run, ...changes } });

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export const useFromUrl = <T>(read: () => T) => useSyncExternalStore(subscribe, read);
export const usePage = () => useFromUrl(() => current.page);
export const useTraceId = () => useFromUrl(() => current.traceId);
export const useParam = <Name extends ParamName>(name: Name) => useFromUrl(() => current.params[name]);
