import { recordText } from '../formats/json-record';
import { asString, dig, tryParseJson } from '../support/json';
import type { ByteSource } from './files/source';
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
  example?: RunInfo['example'];
  recording?: RunInfo['recording'];
}

const LARGEST_CONFIG = 4 * 2 ** 20;

export const isConfigFile = (path: string) =>
  /(^|\/)(config\.toml|configs\/(([^/]+\/)?resolved\/)?[^/]+\.(json|toml))$/.test(path);

const PACKED = /\.(gz|zst|zstd)$/;
const CANDIDATE = /\.(jsonl|ndjson|json|eval|sse)$/;
const NEVER = /(^|\/)(metrics\.jsonl|metadata\.json|live\/pending\/.*)$|\.index\.jsonl$|\.request\.json$/;
const PRIME_RL =
  /(^|\/)(step_\d+\/((train|eval)\/(all|effective)\/traces|(train|eval)_rollouts[^/]*)|stream(\/\d+)?|annotations\/[^/]+(\/\d+)?|live\/[^/]+)\.jsonl$/;
const USUAL = /(^|\/)((traces|results)\.jsonl|trajectory[^/]*\.json)$|\.eval$/;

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

/** Picks from a folder's paths the files that may hold rollouts, in the order in which to read them. */
export function chooseTraceFiles(paths: string[]): ChosenFile[] {
  const all = new Set(paths);
  // While a chunk is being packed both forms are there, and only the plain one is whole.
  const candidates = paths.filter(
    (path) =>
      CANDIDATE.test(unpackedName(path)) &&
      !NEVER.test(unpackedName(path)) &&
      !isConfigFile(path) &&
      !(PACKED.test(path) && all.has(unpackedName(path))),
  );
  const isPrimeRl = candidates.some(
    (path) => PRIME_RL.test(unpackedName(path)) && !/(^|\/)(annotations|live)\//.test(path),
  );
  const isUsual = (path: string) =>
    (USUAL.test(unpackedName(path)) && !/(^|\/)logs\/.*\.jsonl/.test(path)) || PRIME_RL.test(unpackedName(path));
  const settled = new Set(candidates.filter(isUsual).map(folderOf));
  const isBesideUsual = (path: string) =>
    settled.has(folderOf(path)) || (settled.size > 0 && /(^|\/)logs\//.test(path));
  const chosen = candidates.filter(
    (path) => isUsual(path) || !(isPrimeRl || (isBesideUsual(path) && !path.endsWith('.json'))),
  );
  const hasUsual = settled.size > 0;
  const lateness = (path: string) => Number(/(^|\/)(annotations|live)\//.test(path));
  return (chosen.length ? chosen : paths.filter((path) => /\.(pt|pkl|pickle)$/.test(path)))
    .sort((a, b) => lateness(a) - lateness(b) || naturally(a, b))
    .map((path) => ({
      ...withNeighbours(path, (other) => all.has(other)),
      tentative: !isUsual(path) && (hasUsual || unpackedName(path).endsWith('.json')),
    }));
}

/** What a file's place in a prime-rl run says of its records. The copy that reached the trainer outranks the one that arrived. */
export function placeByPath(name: string): { step?: number; rank?: number } {
  const path = unpackedName(name).replaceAll('\\', '/');
  const step = /(?:^|\/)step_(\d+)\/(?:[^/]+\/){0,2}[^/]+$/.exec(path)?.[1];
  const rank = /(^|\/)effective\/traces\.jsonl$/.test(path)
    ? 2
    : /(^|\/)(all\/traces|stream(\/\d+)?)\.jsonl$/.test(path)
      ? 1
      : undefined;
  return { step: step === undefined ? undefined : Number(step), rank };
}

/** Takes only model names from a run's config files, since the rest can hold headers and keys. */
export async function readRunSettings(configs: ByteSource[]): Promise<{ settings: RunSettings; skipped: Skipped[] }> {
  const settings: RunSettings = {};
  const skipped: Skipped[] = [];
  for (const source of configs.filter(({ size }) => size <= LARGEST_CONFIG)) {
    const config = await readConfig(source);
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
  } catch {
    // The parser's message quotes the file, which may hold a secret.
    return undefined;
  }
}
