import type { ByteSource } from './files/source';
import type { Platform } from './platform';
import { type ChosenFile, chooseTraceFiles, isConfigFile, type RunFiles, withNeighbours } from './run-files';
import { RunIndex } from './run-index';

export interface FolderEntry {
  name: string;
  isFolder: boolean;
}

/** A folder on disk, or one that was dropped on the page. Paths are relative to it, and its own is empty. */
export interface Folder {
  list(path: string): Promise<FolderEntry[]>;
  open(path: string): Promise<ByteSource>;
  /** Where links lead, for a file system that has them. */
  realPath?(path: string): Promise<string>;
}

export interface RunSpec extends Pick<RunFiles, 'name' | 'example' | 'recording'> {
  id: string;
  folder: Folder;
  /** Files that were chosen one by one, which are read whatever their names. Without them the folder is searched. */
  files?: string[];
  /** Whether it is worth listing again. */
  canGrow?: boolean;
}

const DEEPEST_FOLDER = 8;
/** These can hold a great many files, and copies of the rollouts. */
const NOT_SEARCHED = new Set(['node_modules', 'wandb', 'checkpoints', 'weights', 'broadcasts']);

/** Links are followed, as runs often link to shared storage, but only once. */
async function listFiles(folder: Folder, path = '', depth = DEEPEST_FOLDER, seen = new Set<string>()) {
  const real = (await folder.realPath?.(path)) ?? path;
  if (seen.has(real)) return [];
  seen.add(real);
  const files: string[] = [];
  for (const { name, isFolder } of await folder.list(path)) {
    if (name.startsWith('.') || NOT_SEARCHED.has(name)) continue;
    const child = path ? `${path}/${name}` : name;
    if (!isFolder) files.push(child);
    else if (depth > 0)
      for (const file of await listFiles(folder, child, depth - 1, seen).catch(() => [])) files.push(file);
  }
  return files;
}

/** A file that vanishes between being listed and being opened, as a live trace does, is left out. */
async function openFiles(folder: Folder, chosen: ChosenFile[]) {
  const open = (path: string | undefined) => (path ? folder.open(path).catch(() => undefined) : undefined);
  const opening = chosen.map(async ({ path, request, metadata, ...rest }) => {
    const source = await open(path);
    return source ? [{ ...source, ...rest, path, request: await open(request), metadata: await open(metadata) }] : [];
  });
  return (await Promise.all(opening)).flat();
}

const openConfigs = (folder: Folder, paths: string[]) =>
  openFiles(
    folder,
    [...new Set(paths)].filter(isConfigFile).map((path) => ({ path })),
  );

/** A trainer's own file, whose folder is the run. */
export const isRunsOwnFile = (path: string) => /^(traces|results)\.jsonl/.test(path);

async function openChosen(folder: Folder, files: string[]) {
  const isCompanion = (path: string) => isConfigFile(path) || /\.request\.json$|^metadata\.json$/.test(path);
  const chosen = files
    .filter((path) => files.length === 1 || !isCompanion(path))
    .map((path) => withNeighbours(path, () => true));
  const list = async () =>
    (await openFiles(folder, chosen)).map((file) => (chosen.length > 1 ? file : { ...file, path: undefined }));
  const around = files.some(isRunsOwnFile)
    ? ['config.toml', ...(await listFiles(folder, 'configs', 2).catch(() => []))]
    : [];
  return { list, traces: await list(), configs: await openConfigs(folder, [...files, ...around]) };
}

async function searchFolder(folder: Folder) {
  const paths = await listFiles(folder);
  const traces = await openFiles(folder, chooseTraceFiles(paths));
  const configs = await openConfigs(folder, paths);
  // With a config it is a run, if one that has written nothing yet.
  if (!traces.length && !configs.length)
    throw new Error('this folder has no traces.jsonl, and no other .jsonl, .json, .eval or .sse file');
  return { list: async () => openFiles(folder, chooseTraceFiles(await listFiles(folder))), traces, configs };
}

export async function findRunFiles({
  folder,
  files,
  canGrow,
  name,
  example,
  recording,
}: Omit<RunSpec, 'id'>): Promise<RunFiles> {
  const { list, traces, configs } = await (files ? openChosen(folder, files) : searchFolder(folder));
  return { name, example, recording, traces, configs, relist: canGrow ? list : undefined };
}

/** The files by which a run is known again. Unlike `findRunFiles`, this opens no others. */
export async function firstTraceFiles({ folder, files }: RunSpec, count: number): Promise<ByteSource[]> {
  const chosen = files?.map((path) => ({ path })) ?? chooseTraceFiles(await listFiles(folder));
  return openFiles(folder, chosen.slice(0, count));
}

/** How the commands, the server and the page all open a run. */
export async function openRun(spec: RunSpec, platform: Platform, follows = true): Promise<RunIndex> {
  return new RunIndex(spec.id, await findRunFiles(spec), platform, follows);
}
