import { recordText } from '../formats/json-record';
import { LAYOUTS, type RunLayout } from '../formats/layouts';
import { asString, dig, tryParseJson } from '../support/json';
import { type ByteSource, ReadError } from './files/source';
import type { RunInfo, RunSettings, Skipped } from './run-source';

export interface RunFile extends ByteSource {
  /** Within the run's folder; absent for a file that was opened by itself. */
  path?: string;
  /** The request of a saved stream. */
  request?: ByteSource;
  /** The `metadata.json` beside it. */
  metadata?: ByteSource;
  /** Its name does not say that it holds rollouts, so it is passed over in silence if it does not. */
  tentative?: boolean;
}

export interface RunFiles {
  name: string;
  traces: RunFile[];
  configs: ByteSource[];
  /** Looks again, for a run that can grow. */
  relist?(): Promise<RunFile[]>;
  /** For a live recording, a line for each of a trace's calls in flight. */
  unsavedLines?(traceId: string): Uint8Array[];
  example?: RunInfo['example'];
  recording?: RunInfo['recording'];
}

const LARGEST_CONFIG = 4 * 2 ** 20;

export const isConfigFile = (path: string) =>
  /(^|\/)(config\.toml|configs\/(([^/]+\/)?resolved\/)?[^/]+\.(json|toml))$/.test(path);

const PACKED = /\.(gz|zst|zstd)$/;
const CANDIDATE = /\.(jsonl|ndjson|json|eval|sse)$/;
const NEIGHBOUR = /(^|\/)metadata\.json$|\.request\.json$/;
const IN_LOGS = /(^|\/)logs\//;

export const unpackedName = (path: string) => path.replace(PACKED, '');
const folderOf = (path: string) => path.slice(0, path.lastIndexOf('/') + 1);
const naturally = new Intl.Collator('en', { numeric: true }).compare;

export type ChosenFile = { path: string; request?: string; metadata?: string; tentative?: boolean };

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

const inSomeLayout = (pattern: Exclude<keyof RunLayout, 'describe'>, path: string) =>
  LAYOUTS.some((layout) => layout[pattern]?.test(unpackedName(path)));

/** Picks from a folder's paths the files that may hold rollouts, in the order in which to read them. */
export function chooseTraceFiles(paths: string[]): ChosenFile[] {
  const all = new Set(paths);
  // While a file is being compressed both forms are there, and only the plain one is whole.
  const candidates = paths.filter(
    (path) =>
      CANDIDATE.test(unpackedName(path)) &&
      !NEIGHBOUR.test(unpackedName(path)) &&
      !inSomeLayout('ignored', path) &&
      !isConfigFile(path) &&
      !(PACKED.test(path) && all.has(unpackedName(path))),
  );
  const isLate = (path: string) => inSomeLayout('readLast', path);
  const usual = new Set(candidates.filter((path) => inSomeLayout('rollouts', path)));
  const usualFolders = new Set([...usual].map(folderOf));
  const takesOnlyUsual = candidates.some((path) => inSomeLayout('exclusive', path) && !isLate(path));
  const isTrainersLog = (path: string) =>
    !path.endsWith('.json') && (usualFolders.has(folderOf(path)) || (usual.size > 0 && IN_LOGS.test(path)));
  const chosen = candidates.filter((path) => usual.has(path) || !(takesOnlyUsual || isTrainersLog(path)));
  return (chosen.length ? chosen : paths.filter((path) => /\.(pt|pkl|pickle)$/.test(path)))
    .sort((a, b) => Number(isLate(a)) - Number(isLate(b)) || naturally(a, b))
    .map((path) => ({
      ...withNeighbours(path, (other) => all.has(other)),
      tentative: !usual.has(path) && (usual.size > 0 || unpackedName(path).endsWith('.json')),
    }));
}

/** Takes only model names from a run's config files, since the rest can hold headers and keys. */
export async function readRunSettings(configs: ByteSource[]): Promise<{ settings: RunSettings; skipped: Skipped[] }> {
  const settings: RunSettings = {};
  const skipped: Skipped[] = [];
  for (const source of configs.filter(({ size }) => size <= LARGEST_CONFIG)) {
    const config = await readConfig(source).catch(() => undefined);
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
