import { resolve } from 'node:path';

export const isRemote = (path: string) => /^(s3|hf|https?):\/\//i.test(path);

/** A secret may hold a slash, so what follows a colon that begins no port is dropped up to the last `@`. */
const USER_INFO = /^(\w+:\/\/)(?:[^/?#:[]*:(?!\d+(?:[/?#]|$)).*@|[^/?#]*@)/s;

/** A path as it may be printed or stored: an address loses its user, its password and its query, where signatures go. */
export function withoutSecrets(path: string): string {
  if (!isRemote(path)) return path;
  const address = path.replace(USER_INFO, '$1');
  return /^http/i.test(address) ? address.replace(/[?#].*/s, '') : address;
}

/** What a run is filed under, however its path was written. */
export const locationOf = (path: string) => (isRemote(path) ? withoutSecrets(path).replace(/\/+$/, '') : resolve(path));
