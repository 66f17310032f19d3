import { readdir, rename, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';

/** How long a deleted file can be brought back. It waits in its own folder, under a name that says until when. */
export const TRASH_MS = 10 * 60 * 1000;
const TRASHED = /^(.+)\.deleted-(\d+)$/;

/** Newest first. */
async function trashIn(folder: string) {
  const found = (await readdir(folder).catch(() => [])).flatMap((file) => {
    const [, name, until] = TRASHED.exec(file) ?? [];
    return name ? [{ name, until: Number(until), path: join(folder, file) }] : [];
  });
  return found.sort((a, b) => b.until - a.until);
}

/** Erases each file when its time is up, which for some was while no server ran. */
export async function eraseWhenDue(folder: string): Promise<void> {
  // One that cannot be erased now is tried again at the next launch.
  for (const { path, until } of await trashIn(folder))
    if (until <= Date.now()) await rm(path).catch(() => undefined);
    else setTimeout(() => rm(path).catch(() => undefined), Math.min(until - Date.now(), TRASH_MS)).unref();
}

export async function moveToTrash(path: string): Promise<void> {
  await rename(path, `${path}.deleted-${Date.now() + TRASH_MS}`);
  await eraseWhenDue(dirname(path));
}

/** Gives false if the file has been erased. */
export async function takeFromTrash(path: string): Promise<boolean> {
  const trashed = (await trashIn(dirname(path))).find(({ name }) => name === basename(path));
  if (trashed) await rename(trashed.path, path);
  return trashed !== undefined;
}
