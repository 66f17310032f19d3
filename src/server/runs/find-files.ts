import { constants } from 'node:fs';
import { access, open, readdir, realpath, stat } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { EXAMPLES } from '../../core/runs/examples';
import type { ByteSource } from '../../core/runs/files/source';
import {
  type ChosenFile,
  chooseTraceFiles,
  isConfigFile,
  type RunFile,
  type RunFiles,
  withNeighbours,
} from '../../core/runs/run-files';
import { explainFileError, UsageError } from '../usage-error';

const DEEPEST_FOLDER = 8;
/** These can hold a great many files, and a run's folder is listed again every few seconds. */
const NO_ROLLOUTS = new Set(['node_modules', 'wandb', 'checkpoints', 'weights', 'broadcasts']);

/** Opens the file for each read, so that a run of many files holds no descriptors. */
export async function readRange(path: string, start: number, end: number, into?: Uint8Array): Promise<Uint8Array> {
  const file = await open(path, 'r');
  try {
    const buffer = into ? Buffer.from(into.buffer, into.byteOffset, into.length) : Buffer.allocUnsafeSlow(end - start);
    return buffer.subarray(0, (await file.read(buffer, 0, end - start, start)).bytesRead);
  } finally {
    await file.close();
  }
}

async function fileSource(path: string, name = path): Promise<ByteSource> {
  const { size, mtimeMs } = await stat(path);
  const read: ByteSource['read'] = (...range) =>
    readRange(path, ...range).catch((error: unknown) => {
      throw new Error(`${name} cannot be read: ${explainFileError(error)}`);
    });
  return { name, size, modified: mtimeMs, read };
}

/** Paths below `folder`, relative to it. Links are followed, as runs often link to shared storage, but only once. */
async function listFiles(folder: string, depth: number, seen = new Set<string>()): Promise<string[]> {
  const real = await realpath(folder);
  if (seen.has(real)) return [];
  seen.add(real);
  const files: string[] = [];
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    if (entry.name.startsWith('.') || NO_ROLLOUTS.has(entry.name)) continue;
    const path = join(folder, entry.name);
    const target = entry.isSymbolicLink() ? await stat(path).catch(() => undefined) : entry;
    if (target?.isFile()) files.push(entry.name);
    else if (target?.isDirectory() && depth > 0) {
      const below = await listFiles(path, depth - 1, seen).catch(() => []);
      for (const file of below) files.push(`${entry.name}/${file}`);
    }
  }
  return files;
}

/** A file that vanishes between being listed and being looked at, as a live trace does, is left out. */
async function sourcesOf(folder: string, chosen: ChosenFile[]): Promise<RunFile[]> {
  const sourceAt = (path: string | undefined) =>
    path ? fileSource(join(folder, path)).catch(() => undefined) : undefined;
  const found = chosen.map(async ({ path, request, metadata, tentative }) => {
    const source = await sourceAt(path);
    return source
      ? [{ ...source, path, tentative, request: await sourceAt(request), metadata: await sourceAt(metadata) }]
      : [];
  });
  return (await Promise.all(found)).flat();
}

const configsIn = (folder: string, paths: string[]) =>
  sourcesOf(
    folder,
    paths.filter(isConfigFile).map((path) => ({ path })),
  );

/** The trace files and configs behind a path, which is a file or a run folder. */
export async function findRunFiles(path: string): Promise<RunFiles> {
  try {
    await access(path, constants.R_OK);
    const entry = await stat(path);
    if (!entry.isDirectory() && !entry.isFile()) throw new Error('this is a pipe or device; save it to a file first');
    return await (entry.isDirectory() ? findInFolder(path) : findAround(path));
  } catch (error) {
    throw new UsageError(`${path}: ${explainFileError(error)}`);
  }
}

async function findAround(path: string): Promise<RunFiles> {
  const folder = dirname(path);
  const isRunsOwnFile = /^(traces|results)\.jsonl/.test(basename(path));
  const inConfigs = isRunsOwnFile ? await listFiles(join(folder, 'configs'), 2).catch(() => []) : [];
  const relist = async () =>
    (await sourcesOf(folder, [withNeighbours(basename(path), () => true)])).map((file) => ({
      ...file,
      name: path,
      path: undefined,
    }));
  return {
    name: basename(isRunsOwnFile ? resolve(folder) : path),
    traces: await relist(),
    configs: isRunsOwnFile
      ? await configsIn(folder, ['config.toml', ...inConfigs.map((file) => `configs/${file}`)])
      : [],
    relist,
  };
}

async function findInFolder(folder: string): Promise<RunFiles> {
  const paths = await listFiles(folder, DEEPEST_FOLDER);
  const traces = await sourcesOf(folder, chooseTraceFiles(paths));
  const configs = await configsIn(folder, paths);
  // With a config it is a run, if one that has written nothing yet.
  if (!traces.length && !configs.length)
    throw new Error('this folder has no traces.jsonl, and no other .jsonl, .json, .eval or .sse file');
  const relist = async () => sourcesOf(folder, chooseTraceFiles(await listFiles(folder, DEEPEST_FOLDER)));
  return { name: basename(resolve(folder)), traces, configs, relist };
}

export async function findExampleFiles(webRoot: string, id: string): Promise<RunFiles> {
  const sources = (paths: string[]) => Promise.all(paths.map((path) => fileSource(join(webRoot, path), path)));
  const example = EXAMPLES.find((each) => each.id === id);
  if (!example) throw new Error(`There is no example "${id}".`);
  return { ...example, traces: await sources(example.traces), configs: await sources(example.configs) };
}
