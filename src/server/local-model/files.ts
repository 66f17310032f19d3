import { readdir, readFile, stat } from 'node:fs/promises';
import { basename, isAbsolute, join, resolve } from 'node:path';
import { decode, jsonObject } from '../../core/support/decode';
import { parseJson } from '../../core/support/json';
import { sum } from '../../core/support/lists';
import { errorText } from '../../core/support/words';
import { TEMPLATE_FILE_NAMES } from '../../core/template/file-names';
import { isHubId } from '../../core/tokenizer/status';
import type { Hub, HubFile } from '../hub/hub';
import { explainFileError, UsageError } from '../usage-error';
import { configMismatch, SAFETENSORS, SHIPPED_ARCHITECTURE } from './shipped-graph';

export interface ModelName {
  /** What the server calls it. */
  name: string;
  /** Its hub id or absolute folder, which also names its tokenizer. */
  root: string;
  variant?: string;
}

/** Where a model is, once it has been looked up. Nothing has been downloaded yet. */
export interface ModelFiles {
  name: string;
  folder: string;
  /** Within the folder: a safetensors file, or an ONNX graph and then any files of weights that it refers to. */
  weights: string[];
  missing: HubFile[];
}

const REQUIRED = ['config.json', 'tokenizer.json', 'tokenizer_config.json'];
const OPTIONAL = TEMPLATE_FILE_NAMES.filter((name) => !REQUIRED.includes(name));
/** WebAssembly has 4 GiB, and loading takes about three copies. */
const LARGEST_WEIGHTS = 1.2e9;
/** Full precision gives the model's own logprobs. WebAssembly has no fast 4-bit kernel, so those files are last. */
const VARIANTS = ['', '_quantized', '_q4'];

type Sized = { path: string; size: number };

/** `mismatch` says why its safetensors file, if it has one, was passed over. */
function chooseOnnx(files: Sized[], variant: string | undefined, mismatch?: string): string[] {
  const graphs = files.filter(({ path }) => /^(onnx\/)?[^/]+\.onnx$/.test(path)).map(({ path }) => path);
  if (!graphs.length) {
    const why = mismatch
      ? `, and ${SAFETENSORS} runs only with the architecture of ${SHIPPED_ARCHITECTURE} (${mismatch})`
      : '';
    throw new Error(`it has no ONNX file${why}. Look for a copy under onnx-community, or export one with Optimum`);
  }
  const names = variant ? [`${variant}.onnx`, `model_${variant}.onnx`] : VARIANTS.map((each) => `model${each}.onnx`);
  const candidates = names
    .flatMap((name) => graphs.filter((path) => basename(path) === name))
    .map((graph) => files.filter(({ path }) => path.startsWith(graph)).sort((a, b) => a.path.length - b.path.length));
  if (!candidates.length)
    throw new Error(
      `it has no ${names.join(' or ')}. Name one of these after a colon: ${graphs.map((path) => basename(path, '.onnx')).join(', ')}`,
    );
  const fitting = candidates.find((parts) => sum(parts, ({ size }) => size) <= LARGEST_WEIGHTS);
  if (!fitting) throw new Error('its weights are over 1.2 GB, which is more than WebAssembly can hold');
  return fitting.map(({ path }) => path);
}

function parseConfig(content: Buffer) {
  try {
    return decode(jsonObject, parseJson(content.toString()));
  } catch (error) {
    throw new Error(`config.json: ${errorText(error)}`);
  }
}

/** A safetensors file comes first: it holds the model's own weights, and is half the size of a full-precision export. */
async function weightsAmong(files: Sized[], variant: string | undefined, readConfig: () => Promise<Buffer>) {
  const absent = REQUIRED.find((name) => !files.some(({ path }) => path === name));
  if (absent) throw new Error(`it has no ${absent}`);
  if (variant || !files.some(({ path }) => path === SAFETENSORS)) return chooseOnnx(files, variant);
  const mismatch = configMismatch(parseConfig(await readConfig()));
  return mismatch ? chooseOnnx(files, variant, mismatch) : [SAFETENSORS];
}

async function listFolder(folder: string): Promise<Sized[]> {
  const inOnnx = await readdir(join(folder, 'onnx')).catch(() => []);
  const paths = [...(await readdir(folder)), ...inOnnx.map((name) => `onnx/${name}`)];
  const entries = paths.map(async (path) => ({
    path,
    size: (await stat(join(folder, path)).catch(() => undefined))?.size,
  }));
  return (await Promise.all(entries)).filter((entry): entry is Sized => entry.size !== undefined);
}

async function weightsIn(folder: string, variant: string | undefined): Promise<string[]> {
  return weightsAmong(await listFolder(folder), variant, () => readFile(join(folder, 'config.json')));
}

/** `model` is a folder or a hub id, with `:variant` after it to choose among its ONNX files. */
export async function nameModel(model: string, mayBePath: boolean): Promise<ModelName> {
  const [, name = model, variant] = /^(.{2,}):([\w-]+)$/.exec(model) ?? [];
  const isFolder = mayBePath && (await stat(name).catch(() => undefined))?.isDirectory();
  if (isFolder) return { name: basename(resolve(name)), root: resolve(name), variant };
  if (!isHubId(name))
    throw new UsageError(`"${model}" is not a Hugging Face id${mayBePath ? ', and no such folder exists' : ''}.`);
  return { name, root: name, variant };
}

export async function findModel({ name, root, variant }: ModelName, hub: Hub): Promise<ModelFiles> {
  if (isAbsolute(root)) return { name, folder: root, weights: await weightsIn(root, variant), missing: [] };
  for (const folder of await hub.snapshots(name)) {
    // The first of `weights` is downloaded last, so a snapshot that has it is whole.
    const weights = await weightsIn(folder, variant).catch(() => undefined);
    if (weights) return { name, folder, weights, missing: [] };
  }
  const { folder, files } = await hub.list(name);
  const weights = await weightsAmong(files, variant, () => hub.download(name, 'config.json', () => undefined));
  const here = new Set((await listFolder(folder).catch(() => [])).map(({ path }) => path));
  const missing = [...REQUIRED, ...OPTIONAL, ...weights.toReversed()].flatMap((wanted) =>
    files.filter(({ path }) => path === wanted && !here.has(path)),
  );
  return { name, folder, weights, missing };
}

export const cannotRun = ({ name }: ModelName, error: unknown) => `${name} cannot be run: ${explainFileError(error)}.`;
