import { parse as parseToml } from 'smol-toml';
import { recordText } from '../formats';
import { asString, dig, tryParseJson } from '../support/json';
import type { ByteSource } from './lines';
import type { RunSettings, Skipped } from './run-source';

const LARGEST_CONFIG = 4 * 2 ** 20;

export const isConfigFile = (path: string) => /(^|\/)(config\.toml|configs\/(resolved\/)?[^/]+\.json)$/.test(path);

/** Picks the traces from a folder's paths: those with a usual name, or failing that any JSON lines. */
export function chooseTraceFiles(paths: string[]): string[] {
  const candidates = paths.filter((path) => path.endsWith('.jsonl') && !/(^|\/)logs\//.test(path));
  const usual = candidates.filter((path) => /(^|\/)(traces|results)\.jsonl$/.test(path));
  return (usual.length ? usual : candidates).sort(new Intl.Collator('en', { numeric: true }).compare);
}

/** Takes only model names from a run's config files, since the rest can hold headers and keys. */
export async function readRunSettings(configs: ByteSource[]): Promise<{ settings: RunSettings; skipped: Skipped[] }> {
  const settings: RunSettings = {};
  const skipped: Skipped[] = [];
  for (const source of configs.filter(({ size }) => size <= LARGEST_CONFIG)) {
    const config = await readConfig(source);
    if (config === undefined) skipped.push({ file: source.name, cause: 'the run config cannot be read or parsed' });
    settings.rendererModel ??= asString(dig(config, 'client', 'renderer_model_name'));
    settings.model ??= asString(dig(config, 'model'));
  }
  return { settings, skipped };
}

async function readConfig(source: ByteSource): Promise<unknown> {
  try {
    const text = recordText(await source.read(0, source.size));
    return source.name.endsWith('.toml') ? parseToml(text) : tryParseJson(text);
  } catch {
    // The parser's message quotes the file, which may hold a secret.
    return undefined;
  }
}
