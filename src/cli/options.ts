import { fileURLToPath } from 'node:url';
import { type Command, InvalidArgumentError } from 'commander';
import { decode } from '../core/support/decode';
import { isObject, type JsonObject, tryParseJson } from '../core/support/json';
import { byteSize, errorText } from '../core/support/words';
import type { Vocabulary } from '../core/tokenizer/vocabulary';
import { upstreamNameSchema, upstreamUrlSchema } from '../core/upstreams/upstream';
import type { UpstreamConfig } from '../server/config';
import { createFinder, openUpstreams, type Workspace } from '../server/start';
import type { Upstream } from '../server/upstreams/registry';
import { UsageError } from '../server/usage-error';
import { showProgress } from './terminal';

export interface CommonOptions {
  tokenizer?: string;
  config?: string;
  dataDir?: string;
}

export function withCommonOptions(command: Command): Command {
  return command
    .option('--tokenizer <path|hub-id>', 'a tokenizer.json, its folder, or a Hugging Face id')
    .option('--config <file>', 'settings file (default: ./tokenloupe.json, if there is one)')
    .option('--data-dir <dir>', 'where to keep data and caches (default: the XDG folders)');
}

export function workspaceOf({ dataDir }: CommonOptions): Workspace {
  return { dataDir, env: process.env, webRoot: fileURLToPath(new URL('../web', import.meta.url)) };
}

export const collect = (value: string, earlier: string[] = []) => [...earlier, value];

export interface UpstreamOptions extends CommonOptions {
  upstream?: string[];
  apiKeyEnv?: string[];
}

export function withUpstreamOptions(command: Command): Command {
  return command
    .option('--upstream <[name=]url>', 'an inference server to send requests to (repeatable)', collect)
    .option('--api-key-env <[name=]var>', "environment variable holding an upstream's key (repeatable)", collect);
}

/** The upstreams that the flags give, by URL or by a name in the config. With no flag, all of the config's. */
export async function chooseUpstreams(options: UpstreamOptions): Promise<Upstream[]> {
  const isName = (text: string) => /^[A-Za-z][\w-]*$/.test(text);
  const given = options.upstream ?? [];
  const flagged = parseUpstreams(
    given.filter((text) => !isName(text)),
    options.apiKeyEnv,
  );
  const all = await openUpstreams({ ...workspaceOf(options), config: options.config, upstreams: flagged });
  const configured = all.list().flatMap(({ name, addedBy }) => (addedBy === 'launch' ? name : []));
  return (given.length ? [...given.filter(isName), ...Object.keys(flagged)] : configured).map((name) => {
    const upstream = all.get(name);
    if (!upstream) throw new UsageError(`--upstream ${name}: not a URL, and no upstream in the config has that name.`);
    return upstream;
  });
}

export const numberFrom = (low: number, high: number) => (text: string) => {
  if (!/^\d+$/.test(text) || Number(text) < low || Number(text) > high)
    throw new InvalidArgumentError(`Give a number from ${low} to ${high}.`);
  return Number(text);
};

export function parseObject(text: string): JsonObject {
  const value = tryParseJson(text);
  if (!isObject(value)) throw new InvalidArgumentError('Give a JSON object, such as \'{"temperature": 0}\'.');
  return value;
}

function splitName(text: string): { name?: string; value: string } {
  const [, name, value = text] = /^([^=/:]*)=(.*)$/.exec(text) ?? [];
  return { name, value };
}

/** Reads `--upstream [name=]URL` and `--api-key-env [name=]VAR`. Unnamed upstreams are `default`, `default-2`, … */
export function parseUpstreams(urls: string[] = [], keys: string[] = []): Record<string, UpstreamConfig> {
  const upstreams = new Map<string, UpstreamConfig>();
  let unnamed = 0;
  for (const text of urls) {
    const { name = ++unnamed === 1 ? 'default' : `default-${unnamed}`, value } = splitName(text);
    if (upstreams.has(name)) throw new UsageError(`--upstream: the name "${name}" is given twice.`);
    try {
      upstreams.set(decode(upstreamNameSchema, name), { url: decode(upstreamUrlSchema, value) });
    } catch (error) {
      // The value is not repeated, as it may hold a password.
      throw new UsageError(
        `--upstream "${name}": ${errorText(error).replace(/, found .*/, '')}, as in gpu=http://gpu-1:8000`,
      );
    }
  }
  for (const text of keys) {
    const { name = upstreams.size === 1 ? [...upstreams.keys()][0] : undefined, value } = splitName(text);
    const upstream = upstreams.get(name ?? '');
    if (!upstream) throw new UsageError('--api-key-env must say which --upstream it is for, as in gpu=GPU_KEY.');
    upstream.apiKeyEnv = value;
  }
  return Object.fromEntries(upstreams);
}

/** A tokenizer that the user asked for by name must exist. */
export async function loadNamedTokenizer(name: string, workspace: Workspace): Promise<Vocabulary> {
  const onProgress = (received: number, total: number | undefined) =>
    showProgress(`Downloading the tokenizer: ${byteSize(received)}${total ? ` of ${byteSize(total)}` : ''}`);
  const found = await createFinder(workspace).find(name, { mayBePath: true, mayDownload: true, onProgress });
  showProgress('');
  if ('reasons' in found) throw new UsageError(`--tokenizer ${name}: ${found.reasons.join('; ')}`);
  return found.vocabulary;
}
