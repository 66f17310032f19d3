import { recordText } from '../formats';
import { labelSavedStream } from '../formats/saved-stream';
import { concatBytes } from '../support/bytes';
import { asString, dig, tryParseJson } from '../support/json';
import { type ByteSource, MAX_RECORD_BYTES } from './lines';
import type { RunSettings, Skipped } from './run-source';

const LARGEST_CONFIG = 4 * 2 ** 20;

export const isConfigFile = (path: string) => /(^|\/)(config\.toml|configs\/(resolved\/)?[^/]+\.json)$/.test(path);

/** Picks the traces from a folder's paths: those with a usual name, or failing that any JSON lines and saved streams. */
export function chooseTraceFiles(paths: string[]): string[] {
  const candidates = paths.filter((path) => path.endsWith('.jsonl') && !/(^|\/)logs\//.test(path));
  const usual = candidates.filter((path) => /(^|\/)(traces|results)\.jsonl$/.test(path));
  const others = [...candidates, ...paths.filter((path) => path.endsWith('.sse'))];
  return (usual.length ? usual : others).sort(new Intl.Collator('en', { numeric: true }).compare);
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
    return source.name.endsWith('.toml') ? (await import('smol-toml')).parse(text) : tryParseJson(text);
  } catch {
    // The parser's message quotes the file, which may hold a secret.
    return undefined;
  }
}

/** Where the request of a saved stream would be, or nothing if `path` is not named like one. */
export const requestPathFor = (path: string) =>
  path.endsWith('.sse') ? path.replace(/(\.response)?\.sse$/, '.request.json') : undefined;

/** A saved stream with its name and request in front, so that from here on it is one record like any other. */
export async function withRequest(stream: ByteSource, request: ByteSource | undefined): Promise<ByteSource> {
  if (!requestPathFor(stream.name)) return stream;
  const name = stream.name.replace(/^.*[/\\]|(\.response)?\.sse$/g, '');
  const label = labelSavedStream(
    name,
    request && recordText(await request.read(0, Math.min(request.size, MAX_RECORD_BYTES))),
  );
  return {
    name: stream.name,
    size: label.length + stream.size,
    async read(start, end) {
      const rest =
        end > label.length
          ? await stream.read(Math.max(0, start - label.length), end - label.length)
          : new Uint8Array();
      return concatBytes([label.subarray(start, end), rest]);
    },
  };
}
