import type { ByteSource } from '../../core/runs/files/source';
import { type Folder, type FolderEntry, isRunsOwnFile, type RunSpec } from '../../core/runs/open-run';
import { folderOf } from '../../core/runs/run-files';
import { errorText } from '../../core/support/words';
import { locationOf } from './address';
import { PassingError } from './http';
import { Listing } from './listing';
import { RangeReader } from './range-reader';
import type { Store, StoreAddress, StoredObject } from './store';

const NOT_THERE = 'no such file or folder';
/** An index tries an unread file at every poll, which a store would charge for. */
const REFUSAL_KEPT_MS = 30_000;

/** Gives the function that opens a store's objects. `onStale` hears that one is not as it was listed. */
function sourcesIn({ store, nameOf }: StoreAddress, onStale: () => void) {
  const refusals = new WeakMap<StoredObject, { error: Error; until: number }>();
  const reader = new RangeReader(async (object, start, end) => {
    const refusal = refusals.get(object);
    if (refusal && performance.now() < refusal.until) throw refusal.error;
    try {
      const { bytes, now = object } = await store.read(object, start, end);
      const isChanged = now.size !== object.size || (now.version ?? object.version) !== object.version;
      // One that is larger is taken to have grown, as on disk, and the index checks that later.
      if ((isChanged && now.size <= object.size) || bytes.length !== end - start)
        throw new Error('it was replaced while it was being read');
      return bytes;
    } catch (cause) {
      const error = new Error(`not read: ${errorText(cause)}`);
      if (cause instanceof PassingError) throw error;
      refusals.set(object, { error, until: performance.now() + REFUSAL_KEPT_MS });
      onStale();
      throw error;
    }
  });
  return (object: StoredObject | undefined): ByteSource => {
    if (!object) throw new Error(NOT_THERE);
    const { key, size, modified, version } = object;
    return { name: nameOf(key), size, modified, version, read: reader.open(object) };
  };
}

/** By folder, its entries. */
function treeOf(keys: Iterable<string>, prefix: string): Map<string, FolderEntry[]> {
  const tree = new Map<string, FolderEntry[]>([['', []]]);
  const add = (path: string, isFolder: boolean) => {
    const parent = folderOf(path).slice(0, -1);
    if (!tree.has(parent)) add(parent, true);
    if (isFolder) tree.set(path, []);
    tree.get(parent)?.push({ name: path.slice(folderOf(path).length), isFolder });
  };
  for (const key of keys) add(key.slice(prefix.length), false);
  return tree;
}

function prefixFolder(address: StoreAddress, prefix: string, listing: Listing): Folder {
  const sourceOf = sourcesIn(address, () => listing.distrust());
  let seen: Map<string, StoredObject> | undefined;
  let tree = treeOf([], prefix);
  return {
    nameOf: (path) => address.nameOf(prefix + path),
    open: async (path) => sourceOf(listing.get(prefix + path)),
    async list(path) {
      // A search starts at the top, and sees one listing throughout.
      const objects = path && seen ? seen : await listing.current();
      if (objects !== seen) tree = treeOf(objects.keys(), prefix);
      seen = objects;
      return tree.get(path) ?? [];
    },
  };
}

const listingOfOne = (store: Store, key: string) =>
  new Listing({ ...store, listAfter: undefined, list: async () => [(await store.stat(key)) ?? []].flat() }, key);

/** The folder of a file that was named by itself. It may be a whole bucket, so only what is asked for is looked up. */
function folderAround(address: StoreAddress, prefix: string, listings: Map<string, Listing>): Folder {
  const { store, nameOf } = address;
  const sourceOf = sourcesIn(address, () => {
    for (const listing of listings.values()) listing.distrust();
  });
  /** Those that could not be looked up, and so may be there. */
  const doubtful = new Set<string>();
  return {
    nameOf: (path) => nameOf(prefix + path),
    async open(path) {
      const key = prefix + path;
      const listing = listings.get(key) ?? listingOfOne(store, key);
      listings.set(key, listing);
      await listing.current().catch((error: unknown) => {
        // A file that has been seen keeps its rows while the store is away.
        if (listing.get(key)) return;
        doubtful.add(key);
        throw error;
      });
      return sourceOf(listing.get(key));
    },
    async list(path) {
      const keys = path ? (await store.list(`${prefix}${path}/`)).map(({ key }) => key) : doubtful;
      return treeOf(keys, prefix).get(path) ?? [];
    },
  };
}

/** Each store's client is loaded only when a path needs it. */
async function openStore(path: string): Promise<StoreAddress> {
  if (/^s3:/i.test(path)) return (await import('./bucket')).openBucket(path);
  if (/^hf:/i.test(path)) return (await import('./dataset')).openDataset(path);
  return (await import('./web-file')).openWebFile(path);
}

const lastName = (path: string) => path.split('/').findLast(Boolean) ?? '';

/** The run at an address. A key that is both a folder's and a file's means the folder. */
export async function specOfAddress(id: string, path: string): Promise<RunSpec> {
  const address = await openStore(path);
  const { store, key } = address;
  const prefix = !key || key.endsWith('/') ? key : `${key}/`;
  const asFolder = new Listing(store, prefix);
  const asFile = listingOfOne(store, key);
  // Leave to read a file does not bring leave to list, so either may fail.
  const [folder, file] = await Promise.allSettled([asFolder.current(), prefix === key ? undefined : asFile.current()]);
  if (folder.status === 'fulfilled' && folder.value.size)
    return { id, name: lastName(locationOf(path)), folder: prefixFolder(address, prefix, asFolder), canGrow: true };
  if (!asFile.get(key)) throw [folder, file].find((each) => each.status === 'rejected')?.reason ?? new Error(NOT_THERE);
  const name = lastName(key);
  return {
    id,
    name: isRunsOwnFile(name) ? lastName(folderOf(locationOf(path))) : name,
    folder: folderAround(address, folderOf(key), new Map([[key, asFile]])),
    files: [name],
    canGrow: true,
  };
}
