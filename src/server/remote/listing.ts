import { isSearched } from '../../core/runs/open-run';
import type { Store, StoredObject } from './store';

/** Stores charge for requests, and a page asks after its runs twice a second. */
const LOOK_INTERVAL_MS = 5000;
const WHOLE_INTERVAL_MS = { least: 30_000, perObject: 10 };
const TAIL_OBJECTS = 100;
const MOST_TAILS = 4;

/**
 * Files whose names differ only in their numbers are a series, which a trainer adds to at its end.
 * Gives, for the series that were last written to, the key before the newest file.
 */
function tailsOf(objects: StoredObject[]): string[] {
  const byKey = objects.toSorted((a, b) => (a.key < b.key ? -1 : 1));
  const placed = byKey.map(({ key, modified = 0 }, i) => ({ key, modified, before: byKey[i - 1]?.key ?? '' }));
  const tails = new Map<string, string>();
  for (const { key, before } of placed.reverse().sort((a, b) => b.modified - a.modified)) {
    const series = key.replace(/\d+/g, '0');
    if (!tails.has(series)) tails.set(series, before);
    if (tails.size === MOST_TAILS) break;
  }
  return [...tails.values()].sort();
}

/** The objects under a prefix, kept up to date for a few small requests: most looks go only to where the run is growing. */
export class Listing {
  /** By key. It is replaced, never changed. */
  private objects = new Map<string, StoredObject>();
  private looking?: Promise<void>;
  private nextLook = 0;
  private nextWhole = 0;

  constructor(
    private readonly store: Store,
    private readonly prefix: string,
  ) {}

  /** What was last seen. */
  get = (key: string) => this.objects.get(key);

  /** A look that fails is reported to those who waited for it, and changes nothing. */
  async current(): Promise<Map<string, StoredObject>> {
    if (performance.now() >= this.nextLook)
      this.looking ??= this.look().finally(() => {
        this.looking = undefined;
        this.nextLook = performance.now() + LOOK_INTERVAL_MS;
      });
    await this.looking;
    return this.objects;
  }

  /** A read has found that an object is not as it was listed. */
  distrust(): void {
    this.nextLook = 0;
    this.nextWhole = 0;
  }

  private async look(): Promise<void> {
    const { store, prefix } = this;
    let found: StoredObject[];
    if (!store.listAfter || this.objects.size <= TAIL_OBJECTS || performance.now() >= this.nextWhole) {
      found = await store.list(prefix);
      const { least, perObject } = WHOLE_INTERVAL_MS;
      this.nextWhole = performance.now() + Math.max(least, perObject * found.length);
    } else {
      const known = [...this.objects.values()];
      const tails = await Promise.all(tailsOf(known).map((key) => store.listAfter?.(prefix, key, TAIL_OBJECTS) ?? []));
      found = [...known, ...tails.flat()];
    }
    // A key that ends in a slash stands for a folder.
    const isFile = ({ key }: StoredObject) => {
      const folders = key.slice(prefix.length).split('/').slice(0, -1);
      return !key.endsWith('/') && folders.every((name) => name && isSearched(name));
    };
    this.objects = new Map(found.filter(isFile).map((object) => [object.key, object]));
  }
}
