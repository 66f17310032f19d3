import { randomUUID } from 'node:crypto';
import { mkdir, rename, rm, stat, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { errorCode } from './usage-error';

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

/** A change takes milliseconds, so an older lock was left by a process that died. */
const LONGEST_LOCK_MS = 5000;

async function takeLock(lock: string): Promise<void> {
  for (;;) {
    try {
      return await writeFile(lock, '', { flag: 'wx' });
    } catch (error) {
      if (errorCode(error) !== 'EEXIST') throw error;
    }
    const held = await stat(lock).catch(() => undefined);
    if (held && Math.abs(Date.now() - held.mtimeMs) > LONGEST_LOCK_MS) await rm(lock, { force: true });
    else await sleep(10);
  }
}

/** For a file that other instances change too: none of them writes it while `change` reads it and gives its new text. */
export async function changeFile(path: string, change: () => Promise<string>): Promise<void> {
  const lock = `${path}.lock`;
  await mkdir(dirname(path), { recursive: true });
  await takeLock(lock);
  try {
    await replaceFile(path, await change());
  } finally {
    await rm(lock, { force: true });
  }
}
