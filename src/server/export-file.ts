import { randomUUID } from 'node:crypto';
import { rmSync } from 'node:fs';
import { open, readdir, readFile, realpath, rename, stat, writeFile } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join, relative, sep } from 'node:path';
import { HTML_VIEWER } from '../core/export/formats';
import { errorCode, explainFileError, UsageError } from './usage-error';

export interface Destination {
  /** As the user wrote it. */
  name: string;
  path: string;
  /** A pipe or device, which is written to and never replaced. */
  isStream: boolean;
}

const refusal = (name: string, cause: string) => new UsageError(`--out ${name}: ${cause}.`);

/** Refuses a destination that is part of the run at `input`, by whatever links either is reached. */
export async function checkDestination(name: string, input: string): Promise<Destination> {
  const existing = await stat(name).catch(() => undefined);
  if (existing?.isDirectory() || !basename(name) || name.endsWith('/')) throw refusal(name, 'give the name of a file');
  if (existing && !existing.isFile()) return { name, path: name, isStream: true };
  const path = await realpath(name)
    .catch(async () => join(await realpath(dirname(name)), basename(name)))
    .catch((error: unknown) => {
      throw refusal(name, explainFileError(error));
    });
  for await (const part of realPathsOf(input)) {
    if (isWithin(path, part)) throw refusal(name, `this is part of ${input}, and an opened run is never written to`);
  }
  return { name, path, isStream: false };
}

function isWithin(path: string, part: string): boolean {
  const way = relative(part, path);
  return way.split(sep)[0] !== '..' && !isAbsolute(way);
}

const DEEPEST_FOLDER = 8;

/** The real path of `path` and of everything linked from below it, as runs often link to shared storage. */
async function* realPathsOf(path: string, depth = DEEPEST_FOLDER, seen = new Set<string>()): AsyncGenerator<string> {
  const real = await realpath(path).catch(() => undefined);
  if (!real || seen.has(real)) return;
  seen.add(real);
  yield real;
  for (const entry of depth ? await readdir(real, { withFileTypes: true }).catch(() => []) : []) {
    const isRead = !entry.name.startsWith('.') && entry.name !== 'node_modules';
    if (isRead && !entry.isFile()) yield* realPathsOf(join(real, entry.name), depth - 1, seen);
  }
}

/** Its error has no code, so that it is not taken for a failure to write. */
export const readViewer = (webRoot: string) =>
  readFile(join(webRoot, HTML_VIEWER), 'utf8').catch((error: unknown) => {
    throw new UsageError(`${join(webRoot, HTML_VIEWER)}, which the build makes: ${explainFileError(error)}.`);
  });

const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** The name appears, or an earlier file is replaced, only once every byte is on disk. */
export async function writeWhole({ name, path, isStream }: Destination, chunks: AsyncIterable<Uint8Array>) {
  try {
    await (isStream ? writeFile(path, chunks) : writeThenRename(path, chunks));
  } catch (error) {
    throw errorCode(error) ? refusal(name, explainFileError(error)) : error;
  }
}

async function writeThenRename(path: string, chunks: AsyncIterable<Uint8Array>): Promise<void> {
  const partial = join(dirname(path), `.tokenloupe-${randomUUID()}.partial`);
  const stop = (signal: NodeJS.Signals) => {
    rmSync(partial, { force: true });
    process.kill(process.pid, signal);
  };
  const file = await open(partial, 'wx', (await stat(path).catch(() => undefined))?.mode);
  for (const signal of STOP_SIGNALS) process.once(signal, stop);
  try {
    await writeFile(file, chunks);
    await file.sync();
    await file.close();
    await rename(partial, path);
  } finally {
    for (const signal of STOP_SIGNALS) process.off(signal, stop);
    await file.close();
    rmSync(partial, { force: true });
  }
}
