import { errorText } from '../support/words';
import type { ByteSource } from './files/source';
import type { Platform } from './platform';
import {
  type ChosenFile,
  chooseTraceFiles,
  folderOf,
  isConfigFile,
  mayHoldRollouts,
  type RunFile,
  type RunFiles,
  withNeighbours,
  withRuns,
} from './run-files';
import { RunIndex } from './run-index';

export interface FolderEntry {
  name: string;
  isFolder: boolean;
  /** Why it can be neither listed nor read, as with a link that leads nowhere. */
  fault?: string;
}

/** A folder on disk or in a store, or one that was dropped on the page. Paths are relative to it, and its own is empty. */
export interface Folder {
  list(path: string): Promise<FolderEntry[]>;
  open(path: string): Promise<ByteSource>;
  /** What a path is called in messages. */
  nameOf?(path: string): string;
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

const DEEPEST_FOLDER = 16;
/** These can hold a great many files, and copies of the rollouts. */
const NOT_SEARCHED = new Set(['node_modules', 'wandb', 'checkpoints', 'weights', 'broadcasts']);
export const isSearched = (name: string) => !name.startsWith('.') && !NOT_SEARCHED.has(name);

const unread = (folder: Folder, path: string, fault: string): RunFile => ({
  name: folder.nameOf?.(path) ?? path,
  path,
  fault,
  size: 0,
  read: async () => new Uint8Array(),
});

/** What has vanished since it was listed, as a live trace does, is not missed. */
async function unreadIfThere(folder: Folder, path: string, error: unknown): Promise<RunFile[]> {
  const slash = path.lastIndexOf('/');
  const beside = await folder.list(path.slice(0, Math.max(0, slash))).catch(() => undefined);
  const isGone = beside?.every(({ name }) => name !== path.slice(slash + 1));
  return isGone ? [] : [unread(folder, path, `not read: ${errorText(error)}`)];
}

/** Links are followed, as runs often link to shared storage, but only once. */
async function listFiles(folder: Folder, top = '', deepest = DEEPEST_FOLDER) {
  const paths: string[] = [];
  const faults: RunFile[] = [];
  const seen = new Set<string>();
  const search = async (path: string, depth: number) => {
    const real = (await folder.realPath?.(path)) ?? path;
    if (seen.has(real)) return;
    seen.add(real);
    for (const { name, isFolder, fault } of await folder.list(path)) {
      if (!isSearched(name)) continue;
      const child = path ? `${path}/${name}` : name;
      if (fault) {
        if (mayHoldRollouts(name)) faults.push(unread(folder, child, `not read: ${fault}`));
      } else if (!isFolder) paths.push(child);
      else if (depth === deepest)
        faults.push(unread(folder, child, `not read: it is over ${deepest} folders deep; open it by itself`));
      else
        await search(child, depth + 1).catch(async (error) =>
          faults.push(...(await unreadIfThere(folder, child, error))),
        );
    }
  };
  await search(top, 0);
  return { paths, faults };
}

async function openFiles(folder: Folder, chosen: ChosenFile[]): Promise<RunFile[]> {
  const open = (path: string | undefined) => (path ? folder.open(path).catch(() => undefined) : undefined);
  const openParts = async (path: string, parts: string[]) =>
    (
      await openFiles(
        folder,
        parts.map((part) => ({ path: part })),
      )
    ).map((part) => ({ ...part, path: part.path?.slice(folderOf(path).length) }));
  const opening = chosen.map(({ path, request, metadata, parts, ...rest }) =>
    folder.open(path).then(
      async (source) => [
        {
          ...source,
          ...rest,
          path,
          request: await open(request),
          metadata: await open(metadata),
          parts: parts && (await openParts(path, parts)),
        },
      ],
      (error) => unreadIfThere(folder, path, error),
    ),
  );
  return (await Promise.all(opening)).flat();
}

async function openConfigs(folder: Folder, paths: string[]) {
  const chosen = [...new Set(paths)].filter(isConfigFile).map((path) => ({ path }));
  return openFiles(folder, chosen);
}

/** A trainer's own file, whose folder is the run. */
export const isRunsOwnFile = (path: string) => /^(traces|results)\.jsonl/.test(path);

async function openChosen(folder: Folder, files: string[]) {
  const isCompanion = (path: string) => isConfigFile(path) || /\.request\.json$|^metadata\.json$/.test(path);
  const chosen = files
    .filter((path) => files.length === 1 || !isCompanion(path))
    .map((path) => withNeighbours(path, () => true));
  const list = async () =>
    chosen.length > 1
      ? openFiles(folder, withRuns(chosen))
      : (await openFiles(folder, chosen)).map((file) => ({ ...file, path: undefined }));
  const around = files.some(isRunsOwnFile)
    ? ['config.toml', ...((await listFiles(folder, 'configs', 2).catch(() => undefined))?.paths ?? [])]
    : [];
  return { list, traces: await list(), configs: await openConfigs(folder, [...files, ...around]) };
}

async function searchFolder(folder: Folder) {
  const openAll = async ({ paths, faults }: Awaited<ReturnType<typeof listFiles>>) => [
    ...(await openFiles(folder, chooseTraceFiles(paths))),
    ...faults,
  ];
  const found = await listFiles(folder);
  const traces = await openAll(found);
  const configs = await openConfigs(folder, found.paths);
  // With a config it is a run, if one that has written nothing yet.
  if (!traces.length && !configs.length)
    throw new Error(
      'this folder has no traces.jsonl, and no other .jsonl, .json, .parquet, .pt, .traj, .eval or .sse file',
    );
  return { list: async () => openAll(await listFiles(folder)), traces, configs };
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
  const chosen = files?.map((path) => ({ path })) ?? chooseTraceFiles((await listFiles(folder)).paths);
  return openFiles(folder, chosen.slice(0, count));
}

/** How the commands, the server and the page all open a run. */
export async function openRun(spec: RunSpec, platform: Platform, follows = true): Promise<RunIndex> {
  return new RunIndex(spec.id, await findRunFiles(spec), platform, follows);
}
