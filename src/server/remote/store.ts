export interface StoredObject {
  /** Its whole path in the store. */
  key: string;
  size: number;
  modified?: number;
  /** Differs whenever the content does, as an ETag does. */
  version?: string;
}

export interface Fetched {
  bytes: Uint8Array;
  /** The object that the bytes came from, if the store says. It may have been replaced since it was listed. */
  now?: Pick<StoredObject, 'size' | 'version'>;
}

/** A bucket, a dataset or a web server. Its errors name the cause, and quote neither an address nor a response. */
export interface Store {
  /** Undefined if there is no such object. */
  stat(key: string): Promise<StoredObject | undefined>;
  /** Everything under `prefix`, which is empty or ends in a slash. */
  list(prefix: string): Promise<StoredObject[]>;
  /** Up to `limit` objects that sort after a key, for a store that can start a listing anywhere. */
  listAfter?(prefix: string, key: string, limit: number): Promise<StoredObject[]>;
  read(object: StoredObject, start: number, end: number): Promise<Fetched>;
}

export interface StoreAddress {
  store: Store;
  /** Of a file or a folder. */
  key: string;
  /** What a key is called in messages. */
  nameOf(key: string): string;
}
