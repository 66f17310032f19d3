import { randomUUID } from 'node:crypto';
import { mkdir, rename, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';

export interface Folders {
  /** What the user would miss. */
  data: string;
  /** Safe to delete at any time. */
  cache: string;
}

export function chooseFolders(dataDir: string | undefined, env: NodeJS.ProcessEnv): Folders {
  if (dataDir) return { data: resolve(dataDir), cache: resolve(dataDir, 'cache') };
  return {
    data: join(env.XDG_DATA_HOME || join(homedir(), '.local', 'share'), 'tokenloupe'),
    cache: join(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'tokenloupe'),
  };
}

/** A reader sees the old file or the new one, never half of one. */
export async function replaceFile(path: string, content: string | Uint8Array | Uint8Array[]): Promise<void> {
  await mkdir(dirname(path), { recursive: true });
  const draft = `${path}.${randomUUID()}.tmp`;
  await writeFile(draft, content);
  await rename(draft, path);
}
