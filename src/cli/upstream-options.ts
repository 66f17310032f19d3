import type { Command } from 'commander';
import { upstreamNameSchema, upstreamUrlSchema } from '../core/engines/upstream';
import { decode } from '../core/support/decode';
import { errorText } from '../core/support/words';
import type { UpstreamConfig } from '../server/config';
import { openUpstreams } from '../server/start';
import type { Upstream } from '../server/upstreams/registry';
import { UsageError } from '../server/usage-error';
import { type CommonOptions, collect, workspaceOf } from './options';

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
      throw new UsageError(`--upstream "${name}": ${errorText(error)}. Write it as in gpu=http://gpu-1:8000`);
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
