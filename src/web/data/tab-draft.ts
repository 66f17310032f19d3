import { delMany, get, keys, set, type UseStore } from 'idb-keyval';
import { newId } from '../../core/support/ids';
import { dig } from '../../core/support/json';

/** The draft that was edited last, in any tab. A new tab starts from it. */
const LATEST = 'draft';
const UNUSED_DRAFT_MS = 30 * 24 * 3600 * 1000;

export const isReload = () => dig(performance.getEntriesByType('navigation')[0]?.toJSON(), 'type') === 'reload';

/** A draft of which each browser tab has its own. The tab's sessionStorage holds its key, under `name`. */
export function tabDraft(store: UseStore, name: string) {
  // New at each load, because a duplicated tab starts with a copy of its original's sessionStorage.
  const ownKey = `${Date.now()}:${newId()}`;
  async function saveOwn(value: unknown): Promise<void> {
    await set(ownKey, value, store);
    sessionStorage.setItem(name, ownKey);
  }
  return {
    async save(value: unknown): Promise<void> {
      await Promise.all([saveOwn(value), set(LATEST, value, store)]);
    },
    /** This tab's draft from before a reload, or else the latest. From here on it is the tab's own. */
    async load(): Promise<unknown> {
      const earlierKey = sessionStorage.getItem(name);
      const value: unknown = (earlierKey && (await get(earlierKey, store))) ?? (await get(LATEST, store));
      if (value === undefined) return undefined;
      await saveOwn(value);
      const isSpare = (key: string) =>
        (key === earlierKey && isReload()) || Number.parseInt(key, 10) < Date.now() - UNUSED_DRAFT_MS;
      await delMany(
        (await keys<string>(store)).filter((key) => key !== ownKey && isSpare(key)),
        store,
      );
      return value;
    },
  };
}
