const failures = new Set<unknown>();

// Vite's loader announces each part of the page that it could not fetch.
addEventListener('vite:preloadError', ({ payload }) => failures.add(payload));

/** For code that the page fetches by other means. */
export function missingCode(what: string): Error {
  const error = new Error(`${what} could not be fetched.`);
  failures.add(error);
  return error;
}

/** A worker has no such loader, so its failures are known by the words of Chromium and Firefox, or Safari. */
const FAILED_IMPORT = /dynamically imported module|Importing a module script failed/;

export const isMissingCode = (error: unknown) =>
  failures.has(error) || (error instanceof Error && FAILED_IMPORT.test(error.message));

/**
 * React and the browser both remember a failed import, so only a reload asks again. Without a server that would swap
 * what still works for the browser's error page, so this rejects instead.
 */
export async function reloadIfServed(): Promise<void> {
  await fetch(location.href, { method: 'HEAD', cache: 'no-store' });
  location.reload();
}
