import { access, constants, open, readdir, realpath, stat } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { EXAMPLES } from '../../core/runs/examples';
import type { ByteSource } from '../../core/runs/lines';
import { chooseTraceFiles, isConfigFile, requestPathFor, withRequest } from '../../core/runs/run-files';
import type { RunFiles } from '../../core/runs/run-index';
import { explainFileError, UsageError } from '../usage-error';

const DEEPEST_FOLDER = 6;

export async function fileSource(path: string, name = path): Promise<ByteSource> {
  const { size } = await stat(path);
  return {
    name,
    size,
    // Opened for each read, so that a run of many files holds no descriptors.
    async read(start, end) {
      const file = await open(path, 'r');
      try {
        const buffer = Buffer.allocUnsafe(end - start);
        const { bytesRead } = await file.read(buffer, 0, buffer.length, start);
        return buffer.subarray(0, bytesRead);
      } finally {
        await file.close();
      }
    },
  };
}

async function traceSource(path: string): Promise<ByteSource> {
  const requestPath = requestPathFor(path);
  const request = requestPath ? await fileSource(requestPath).catch(() => undefined) : undefined;
  return withRequest(await fileSource(path), request);
}

/** Paths below `folder`, relative to it. Links are followed, as runs often link to shared storage, but only once. */
async function listFiles(folder: string, depth: number, seen = new Set<string>()): Promise<string[]> {
  const real = await realpath(folder);
  if (seen.has(real)) return [];
  seen.add(real);
  const files: string[] = [];
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    if (entry.name.startsWith('.') || entry.name === 'node_modules') continue;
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

const sourcesIn = (folder: string, paths: string[]) => Promise.all(paths.map((path) => fileSource(join(folder, path))));

/** The trace files and configs behind a path, which is a file or a run folder. */
export async function findRunFiles(path: string): Promise<RunFiles> {
  try {
    await access(path, constants.R_OK);
    const entry = await stat(path);
    if (entry.isDirectory()) return await findInFolder(path);
    if (!entry.isFile()) throw new Error('this is a pipe or device; save it to a file first');
    const folder = dirname(path);
    const inConfigs = await listFiles(join(folder, 'configs'), 1).catch(() => []);
    const neighbours = [...(await listFiles(folder, 0).catch(() => [])), ...inConfigs.map((file) => `configs/${file}`)];
    const isRunsOwnFile = /^(traces|results)\.jsonl$/.test(basename(path));
    return {
      name: basename(isRunsOwnFile ? resolve(folder) : path),
      traces: [await traceSource(path)],
      configs: isRunsOwnFile ? await sourcesIn(folder, neighbours.filter(isConfigFile)) : [],
    };
  } catch (error) {
    throw new UsageError(`${path}: ${explainFileError(error)}`);
  }
}

async function findInFolder(folder: string): Promise<RunFiles> {
  const paths = await listFiles(folder, DEEPEST_FOLDER);
  const traces = chooseTraceFiles(paths);
  if (!traces.length) throw new Error('this folder has no traces.jsonl, and no other .jsonl or .sse file');
  return {
    name: basename(resolve(folder)),
    traces: await Promise.all(traces.map((path) => traceSource(join(folder, path)))),
    configs: await sourcesIn(folder, paths.filter(isConfigFile)),
  };
}

export function findExampleFiles(webRoot: string): Promise<(RunFiles & { id: string })[]> {
  const sources = (paths: string[]) => Promise.all(paths.map((path) => fileSource(join(webRoot, path), path)));
  return Promise.all(
    EXAMPLES.map(async (run) => ({ ...run, traces: await sources(run.traces), configs: await sources(run.configs) })),
  );
}
