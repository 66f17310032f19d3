import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { mkdir, open, rename, rm, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { sum } from '../../core/support/lists';
import { byteSize } from '../../core/support/words';
import type { Hub, HubFile } from '../hub/hub';
import { explainFileError } from '../usage-error';
import type { ModelFiles } from './files';

/** In a row. */
const MOST_TRIES_WITHOUT_BYTES = 2;

const partOf = (path: string) => `${path.replace(/[^/\\]+$/, '.$&')}.part`;
const sizeOf = async (path: string) => (await stat(path).catch(() => undefined))?.size ?? 0;

export async function bytesToDownload({ folder, missing }: ModelFiles): Promise<number> {
  const left = missing.map(async ({ path, size }) => Math.max(0, size - (await sizeOf(partOf(join(folder, path))))));
  return sum(await Promise.all(left), Number);
}

/** The hub gives large files' SHA-256, and the git object id of the rest. */
async function isIntact(path: string, { size, sha256, gitId }: HubFile): Promise<boolean> {
  const hash = sha256 ? createHash('sha256') : createHash('sha1').update(`blob ${size}\0`);
  for await (const chunk of createReadStream(path)) hash.update(chunk);
  return hash.digest('hex') === (sha256 ?? gitId);
}

async function fetchRest(
  hub: Hub,
  model: string,
  { path, size }: HubFile,
  part: string,
  onBytes: (have: number) => void,
) {
  let have = await sizeOf(part);
  const file = await open(part, 'a');
  try {
    if (have >= size) return;
    await hub.stream(model, path, have, async (chunks, isResumed) => {
      if (!isResumed) have = 0;
      await file.truncate(have);
      for await (const chunk of chunks) {
        await file.appendFile(chunk);
        have += chunk.length;
        onBytes(have);
        if (have > size) return;
      }
    });
    if (have < size) throw new Error('the connection closed early');
  } finally {
    await file.close();
  }
}

/** Fetches what a model lacks. A file gets its name only once it is whole and matches the hub's checksum. */
export async function download(hub: Hub, files: ModelFiles, onProgress: (received: number, total: number) => void) {
  const total = sum(files.missing, ({ size }) => size);
  let done = 0;
  for (const file of files.missing) {
    const path = join(files.folder, file.path);
    const part = partOf(path);
    await mkdir(dirname(path), { recursive: true });
    for (let fruitless = 0, best = await sizeOf(part); ; ) {
      onProgress(done + best, total);
      const failure = await fetchRest(hub, files.name, file, part, (have) => onProgress(done + have, total)).catch(
        explainFileError,
      );
      if (!failure) break;
      const have = await sizeOf(part);
      [fruitless, best] = have > best ? [0, have] : [fruitless + 1, best];
      if (fruitless >= MOST_TRIES_WITHOUT_BYTES)
        throw new Error(
          `${file.path} stopped at ${byteSize(have)} of ${byteSize(file.size)}: ${failure}. Starting it again goes on from there`,
        );
    }
    if (!(await isIntact(part, file))) {
      await rm(part);
      throw new Error(`${file.path} does not match the hub's checksum, and was deleted. Start it again`);
    }
    await rename(part, path);
    done += file.size;
  }
}
