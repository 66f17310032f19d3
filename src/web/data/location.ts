import { useSyncExternalStore } from 'react';
import { hasServer } from './environment';

/** Undefined removes a parameter. */
export type ParamChanges = Record<string, string | number | undefined>;

export interface Place {
  path: string;
  params: URLSearchParams;
}

// A static host cannot answer for deep paths, so there the place lives in the fragment.
const readAddress = () => (hasServer ? location.pathname + location.search : location.hash.slice(1) || '/');
export const hrefOf = (address: string) => (hasServer ? address : `#${address}`);

function parse(address: string): Place {
  const { pathname, searchParams } = new URL(address, 'http://app');
  return { path: pathname, params: searchParams };
}

let place = parse(readAddress());
let unwritten: string | undefined;
let lastWritten = 0;
const listeners = new Set<() => void>();

function show(address: string): void {
  place = parse(address);
  for (const listener of listeners) listener();
}

function flush(): void {
  if (unwritten !== undefined) history.replaceState(null, '', hrefOf(unwritten));
  unwritten = undefined;
  lastWritten = performance.now();
}

addEventListener('popstate', () => {
  unwritten = undefined;
  show(readAddress());
});

/** Browsers refuse more than a few history writes a second, which a held arrow key would exceed. */
const WRITE_INTERVAL_MS = 150;

export function navigate(address: string, how: 'push' | 'replace' = 'push'): void {
  if (address === addressOf(place.path, {}, place.params)) return;
  if (how === 'push') {
    flush();
    history.pushState(null, '', hrefOf(address));
  } else {
    const isScheduled = unwritten !== undefined;
    unwritten = address;
    if (performance.now() - lastWritten > WRITE_INTERVAL_MS) flush();
    else if (!isScheduled) setTimeout(flush, WRITE_INTERVAL_MS);
  }
  show(address);
}

export function addressOf(path: string, changes: ParamChanges, base?: URLSearchParams): string {
  const params = new URLSearchParams(base);
  for (const [name, value] of Object.entries(changes)) {
    if (value === undefined || value === '') params.delete(name);
    else params.set(name, String(value));
  }
  return params.size ? `${path}?${params}` : path;
}

export const currentPlace = () => place;

export function setParams(changes: ParamChanges, how: 'push' | 'replace' = 'push'): void {
  navigate(addressOf(place.path, changes, place.params), how);
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export const useFromPlace = <T extends string | undefined>(read: () => T) => useSyncExternalStore(subscribe, read);
export const usePath = () => useFromPlace(() => place.path);
export const useParam = (name: string) => useFromPlace(() => place.params.get(name) ?? undefined);

export function useIntegerParam(name: string): number | undefined {
  const text = useParam(name);
  return text !== undefined && /^\d+$/.test(text) ? Number(text) : undefined;
}

/** How the user is looking carries over from one rollout to the next; what was selected does not. */
export function carriedParams(): ParamChanges {
  return Object.fromEntries(
    ['run', 'sort', 'flat', 'filter', 'view', 'colour', 'find'].map((name) => [
      name,
      place.params.get(name) ?? undefined,
    ]),
  );
}

export const traceAddress = (run: string, traceId: string, changes?: ParamChanges) =>
  addressOf(`/trace/${encodeURIComponent(traceId)}`, { ...carriedParams(), run, ...changes });

export function traceIdIn(path: string): string | undefined {
  const encoded = /^\/trace\/(.+)$/.exec(path)?.[1];
  try {
    return encoded && decodeURIComponent(encoded);
  } catch {
    return encoded;
  }
}

export const useAddress = () => useFromPlace(() => addressOf(place.path, {}, place.params));
