import * as z from 'zod/mini';
import { decode, maybe } from '../../core/support/decode';
import { tryParseJson } from '../../core/support/json';
import { Hub } from '../hub/hub';
import { createGetter, partOf, rangeHeader } from './http';
import type { StoreAddress, StoredObject } from './store';

/** A revision with a slash is percent-encoded, except for the two kinds that the hub makes itself. */
const ADDRESS =
  /^(hf:\/\/datasets\/([\w.-]+\/[\w.-]+)(?:@(refs\/convert\/\w+|refs\/pr\/\d+|(?:[^/%]|%2F)+))?)(?:\/(.*))?$/is;

const commitSchema = z.object({ sha: z.string() });
const treeSchema = z.array(z.object({ type: z.string(), path: z.string(), size: maybe(z.number()), oid: z.string() }));

const encodePath = (path: string) => path.split('/').map(encodeURIComponent).join('/');

/** Reads each file at the commit in which it was listed, so that a push never changes a file under a read. */
export async function openDataset(address: string): Promise<StoreAddress> {
  const [, root, repo, written = 'main', key = ''] = ADDRESS.exec(address) ?? [];
  if (!root) throw new Error('write it as hf://datasets/OWNER/NAME[@REVISION][/PATH]');
  const revision = decodeURIComponent(written);
  const hub = new Hub(process.env);
  if (hub.offline) throw new Error('HF_HUB_OFFLINE is set');
  const token = await hub.token();
  const get = createGetter(
    token ? { authorization: `Bearer ${token}` } : {},
    `the dataset is private, gated or unknown${token ? '' : ', and HF_TOKEN is not set'}`,
  );
  const api = `${hub.endpoint}/api/datasets/${repo}`;
  let commit = '';
  /** By their addresses, the listings of `commit`. */
  const listings = new Map<string, StoredObject[]>();
  /** By its id and path, a commit that holds a file. */
  const commitOf = new Map<string, string>();

  async function findCommit(): Promise<string> {
    const answer = await get(`${api}/revision/${encodeURIComponent(revision)}?expand=sha`, undefined, [404]);
    if (answer.status === 404) throw new Error(`there is no such dataset, or it has no revision "${revision}"`);
    const { sha } = decode(commitSchema, tryParseJson(answer.bytes.toString()), "the hub's answer");
    if (sha !== commit) listings.clear();
    commit = sha;
    return sha;
  }

  async function listFolder(prefix: string, recursive: boolean): Promise<StoredObject[]> {
    const folder = encodePath(`/${prefix}`.slice(0, -1));
    const sha = await findCommit();
    const first = `${api}/tree/${sha}${folder}?recursive=${recursive}`;
    const known = listings.get(first);
    if (known) return known;
    const objects: StoredObject[] = [];
    for (let url: string | undefined = first; url; ) {
      const answer = await get(url, undefined, url === first ? [404] : []);
      if (answer.status === 404) break;
      const entries = decode(treeSchema, tryParseJson(answer.bytes.toString()), 'the list of its files');
      for (const { type, path, size = 0, oid } of entries)
        if (type === 'file') objects.push({ key: path, size, version: oid });
      // Only the query is taken, as a mirror may name the hub itself, and the token goes to no other address.
      const next = /<[^>?]*(\?[^>]*)>;\s*rel="next"/.exec(answer.header('link') ?? '')?.[1];
      url = next && first.replace(/\?.*/, () => next);
    }
    for (const { key, version } of objects) commitOf.set(`${version} ${key}`, sha);
    listings.set(first, objects);
    return objects;
  }

  return {
    key,
    nameOf: (file) => `${root}/${file}`,
    store: {
      list: (prefix) => listFolder(prefix, true),
      stat: async (file) =>
        (await listFolder(file.slice(0, file.lastIndexOf('/') + 1), false)).find((each) => each.key === file),
      async read({ key, version }, start, end) {
        const sha = commitOf.get(`${version} ${key}`);
        const url = `${hub.endpoint}/datasets/${repo}/resolve/${sha}/${encodePath(key)}`;
        return { bytes: partOf(await get(url, rangeHeader(start, end)), start, end) };
      },
    },
  };
}
