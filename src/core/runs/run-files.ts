import { LAYOUTS, type RunLayout } from '../formats/layouts';
import { asString, dig, tryParseJson } from '../support/json';
import { sum } from '../support/lists';
import { recordText } from '../support/record-reader';
import { naturally } from '../support/words';
import { type ByteSource, ReadError } from './files/source';
import { type RunName, runOf } from './run-names';
import type { RunInfo, RunSettings, Skipped } from './run-source';

export interface RunFile extends ByteSource {
  /** Within the run's folder; absent for a file that was opened by itself. */
  path?: string;
  /** The request of a saved stream. */
  request?: ByteSource;
  /** The `metadata.json` beside it. */
  metadata?: ByteSource;
  /** The other files of its `Bundle`, with paths from its own folder. */
  parts?: RunFile[];
  /** Its name does not say that it holds rollouts, so it is passed over in silence if it does not. */
  tentative?: boolean;
  run?: RunName;
  /** Files of other runs were opened with it. */
  isBesideOthers?: boolean;
  /** Why it could not be opened. It may stand for a whole folder. */
  fault?: string;
}

export interface RunFiles {
  name: string;
  traces: RunFile[];
  configs: RunFile[];
  /** Looks again, for a run that can grow. */
  relist?(): Promise<RunFile[]>;
  /** For a live recording, a line for each of a trace's calls in flight. */
  unsavedLines?(traceId: string): Uint8Array[];
  example?: RunInfo['example'];
  recording?: RunInfo['recording'];
}

const LARGEST_CONFIG = 4 * 2 ** 20;

const CONFIG = /^((?:[^/]*\/)*?)(?:run_default\/)?(config\.toml|configs\/(([^/]+\/)?resolved\/)?[^/]+\.(json|toml))$/;
export const isConfigFile = (path: string) => CONFIG.test(path);

const PACKED = /\.(gz|zst|zstd)$/;
const CANDIDATE = /\.(jsonl|ndjson|json|eval|sse|pt|traj|parquet)$/;
const NEIGHBOUR = /(^|\/)metadata\.json$|\.request\.json$/;
const LOGS = /(^|\/)logs\/$/;
const COPY_IN_LOGS = /(^|\/)logs\/(.*\/)?(traces|results)\.jsonl$/;

export const unpackedName = (path: string) => path.replace(PACKED, '');
export const folderOf = (path: string) => path.slice(0, path.lastIndexOf('/') + 1);
/** From the outermost, which is empty. */
const foldersAbove = (path: string) => [
  '',
  ...Array.from(path.matchAll(/\//g), ({ index }) => path.slice(0, index + 1)),
];

export interface ChosenFile extends Pick<RunFile, 'tentative' | 'run' | 'isBesideOthers'> {
  path: string;
  request?: string;
  metadata?: string;
  parts?: string[];
}

export const sizeWithParts = ({ size, parts = [] }: RunFile) => size + sum(parts, (part) => part.size);

/** For an entry that cannot be looked into. One without an extension may be a folder. */
export const mayHoldRollouts = (name: string) => CANDIDATE.test(unpackedName(name)) || !/\.[a-z]+$/i.test(name);

/** The files beside `path` that belong to it, if `exists` says that they are there. */
export function withNeighbours(path: string, exists: (path: string) => boolean): ChosenFile {
  const request = path.endsWith('.sse') ? path.replace(/(\.response)?\.sse$/, '.request.json') : undefined;
  const metadata = /(^|\/)results\.jsonl$/.test(unpackedName(path)) ? `${folderOf(path)}metadata.json` : undefined;
  return {
    path,
    request: request && exists(request) ? request : undefined,
    metadata: metadata && exists(metadata) ? metadata : undefined,
  };
}

const inSomeLayout = (pattern: Exclude<keyof RunLayout, 'describe' | 'bundles'>, path: string) =>
  LAYOUTS.some((layout) => layout[pattern]?.test(unpackedName(path)));

/** Picks from a folder's paths the files that may hold rollouts, in the order in which to read them. */
export function chooseTraceFiles(paths: string[]): ChosenFile[] {
  const all = new Set(paths);
  const bundles = LAYOUTS.flatMap((layout) => layout.bundles?.(paths) ?? []).filter(({ path }) => all.has(path));
  const partsOf = new Map(bundles.map(({ path, parts }) => [path, parts]));
  const taken = new Set(bundles.filter(({ isAlone }) => isAlone).map(({ path }) => folderOf(path)));
  // While a file is being compressed both forms are there, and only the plain one is whole.
  const candidates = paths.filter(
    (path) =>
      CANDIDATE.test(unpackedName(path)) &&
      !NEIGHBOUR.test(unpackedName(path)) &&
      !inSomeLayout('ignored', path) &&
      !isConfigFile(path) &&
      (partsOf.has(path) || !foldersAbove(path).some((folder) => taken.has(folder))) &&
      !(PACKED.test(path) && all.has(unpackedName(path))),
  );
  const isLate = (path: string) => inSomeLayout('readLast', path);
  const runFolderOf = (path: string) => runOf(unpackedName(path)).folder;
  const usual = new Set(candidates.filter((path) => partsOf.has(path) || inSomeLayout('rollouts', path)));
  const usualRuns = new Set([...usual].map(runFolderOf));
  const exclusive = new Set(
    [...usual]
      .filter((path) => inSomeLayout('exclusive', path) && !isLate(path))
      .map((path) => foldersAbove(path).find((folder) => folder.length > runFolderOf(path).length)),
  );
  const isTrainersOwn = (path: string) =>
    foldersAbove(path).some(
      (folder) => exclusive.has(folder) || (LOGS.test(folder) && usualRuns.has(runFolderOf(folder.slice(0, -1)))),
    ) ||
    (usual.size > 0 && COPY_IN_LOGS.test(unpackedName(path))) ||
    (inSomeLayout('copies', path) && usualRuns.has(runFolderOf(path)));
  // Beside other files, a .pt is more often a checkpoint than a dump.
  const doubtful = candidates.every((path) => path.endsWith('.pt')) ? /\.json$/ : /\.(json|pt)$/;
  const isTentative = (path: string) =>
    !usual.has(path) &&
    (doubtful.test(unpackedName(path)) ||
      inSomeLayout('optional', path) ||
      foldersAbove(path).some((folder) => usualRuns.has(folder)));
  const chosen = candidates.filter((path) => usual.has(path) || !isTrainersOwn(path));
  return withRuns(
    (chosen.length ? chosen : paths.filter((path) => /\.(pkl|pickle)$/.test(path)))
      .sort((a, b) => Number(isLate(a)) - Number(isLate(b)) || naturally(a, b))
      .map((path) => ({
        ...withNeighbours(path, (other) => all.has(other)),
        parts: partsOf.get(path),
        tentative: isTentative(path),
      })),
  );
}

/** A tentative file may hold no rollouts, so it never renames the groups of the only other run. */
export function withRuns(files: ChosenFile[]): ChosenFile[] {
  const named = files.map((file) => ({ ...file, run: runOf(unpackedName(file.path)) }));
  const sure = named.filter(({ tentative }) => !tentative);
  const names = new Set((sure.length ? sure : named).map(({ run }) => run.name));
  return named.map((file) => ({ ...file, isBesideOthers: names.size > 1 || !names.has(file.run.name) }));
}

/** One run's config must not name the tokenizer of another, so of several runs only what all agree on is kept. */
export async function readRunSettings(configs: RunFile[], runFolders = ['']) {
  const isIn = (folder: string) => (config: RunFile) =>
    runFolders.length < 2 || CONFIG.exec(config.path ?? '')?.[1] === folder;
  const read = await Promise.all(runFolders.map((folder) => readSettings(configs.filter(isIn(folder)))));
  const agreed = (name: keyof RunSettings) => {
    const values = new Set(read.map(({ settings }) => settings[name]));
    return values.size === 1 ? [...values][0] : undefined;
  };
  const settings: RunSettings = { rendererModel: agreed('rendererModel'), model: agreed('model') };
  return { settings, skipped: read.flatMap(({ skipped }) => skipped) };
}

/** Takes only model names from a run's config files, since the rest can hold headers and keys. */
async function readSettings(configs: RunFile[]): Promise<{ settings: RunSettings; skipped: Skipped[] }> {
  const settings: RunSettings = {};
  const skipped: Skipped[] = [];
  for (const source of configs.filter(({ size }) => size <= LARGEST_CONFIG)) {
    const config = source.fault ? undefined : await readConfig(source).catch(() => undefined);
    if (config === undefined) skipped.push({ file: source.name, cause: 'the run config cannot be read or parsed' });
    settings.rendererModel ??= asString(
      dig(config, 'client', 'renderer_model_name') ?? dig(config, 'tokenizer', 'name') ?? dig(config, 'model', 'name'),
    );
    settings.model ??= asString(dig(config, 'model'));
  }
  return { settings, skipped };
}

export async function readConfig(source: ByteSource): Promise<unknown> {
  try {
    const text = recordText(await source.read(0, Math.min(source.size, LARGEST_CONFIG)));
    return source.name.endsWith('.toml') ? (await import('smol-toml')).parse(text) : tryParseJson(text);
  } catch (error) {
    if (error instanceof ReadError) throw error;
    // The parser's message quotes the file, which may hold a secret.
    return undefined;
  }
}
