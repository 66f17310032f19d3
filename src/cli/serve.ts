import { fileURLToPath } from 'node:url';
import { type Command, Option } from 'commander';
import open from 'open';
import { LOCAL_MODELS, type LocalModelStatus } from '../core/engines/local-model';
import { describeIgnored } from '../core/runs/ignored-keys';
import { describeSkipped, firstSkipped, summariseSkipped } from '../core/runs/run-source';
import { byteSize, count } from '../core/support/words';
import type { OpenRun } from '../server/runs/host';
import { startServer } from '../server/start';
import { UsageError } from '../server/usage-error';
import { collect, numberFrom, withCommonOptions, workspaceOf } from './options';
import { print, showProgress, warn } from './terminal';
import { loadNamedTokenizer } from './tokenizer-option';
import { parseUpstreams, type UpstreamOptions, withUpstreamOptions } from './upstream-options';

interface ServeOptions extends UpstreamOptions {
  port: number;
  host: string;
  open: boolean;
  allowHost?: string[];
  local?: string | true;
  capture?: 'passive' | 'tokens';
}

const SKIPPED_PRINTED = 5;

export function addServe(program: Command): void {
  withUpstreamOptions(withCommonOptions(program))
    .argument('[path...]', 'trace files or run folders to open (default: the examples)')
    .option('--port <port>', 'port to listen on; 0 picks a free one', numberFrom(0, 65535), 7450)
    .option('--host <host>', 'address to listen on; beyond loopback an access token is required', '127.0.0.1')
    .option('--no-open', 'do not open a browser')
    .option(
      '--local [model]',
      `run a small model here as the upstream "local": a Hugging Face id or folder (default: ${LOCAL_MODELS[0].id})`,
    )
    .addOption(
      new Option('--capture <mode>', 'tokens: the proxy asks every upstream for exact ids and logprobs').choices([
        'passive',
        'tokens',
      ]),
    )
    .option('--allow-host <name>', 'another name this server may be reached by (repeatable)', collect)
    .action(serve);
}

async function serve(paths: string[], options: ServeOptions): Promise<void> {
  const workspace = workspaceOf(options);
  const upstreams = parseUpstreams(options.upstream, options.apiKeyEnv);
  if (options.tokenizer) await loadNamedTokenizer(options.tokenizer, workspace);
  const server = await startServer({
    ...options,
    ...workspace,
    paths,
    workerFile: fileURLToPath(new URL('worker.js', import.meta.url)),
    upstreams,
    allowedHosts: options.allowHost,
    warn,
  });
  if (options.capture) server.upstreams.overrideCapture(options.capture);
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP'])
    process.once(signal, () => server.close().then(() => process.exit(0)));

  if (options.local) {
    server.local.on('status', printLocalStatus());
    await server
      .startLocal(options.local === true ? LOCAL_MODELS[0].id : options.local)
      .catch(async (error: unknown) => {
        await server.close();
        throw error;
      });
  }

  await print(`Tokenloupe is at ${server.link}`);
  for (const { name, url } of server.upstreams.list()) warn(`${server.origin}/proxy/${name}/v1 goes to ${url}`);
  if (options.open) open(server.link).catch(() => warn('No browser could be opened; use the link above.'));

  const readable = await Promise.all(server.runs.map(reportWhenRead));
  // A folder that is only empty so far may be a run that has just started.
  if (!readable.includes(true) && !server.upstreams.list().length) {
    await server.close();
    throw new UsageError('Nothing readable was found.');
  }
}

function printLocalStatus() {
  let before: LocalModelStatus['state'] | undefined;
  return (status: LocalModelStatus) => {
    showProgress('');
    if (status.state === 'downloading') {
      if (before !== 'downloading')
        warn(`Downloading ${status.model}: ${byteSize(status.totalBytes)}, into the Hugging Face cache`);
      showProgress(`${byteSize(status.receivedBytes)} of ${byteSize(status.totalBytes)}`);
    } else if (status.state === 'ready') warn(`${status.model} is ready`);
    else if (status.state === 'failed') warn(status.cause);
    before = status.state;
  };
}

async function reportWhenRead(run: OpenRun): Promise<boolean> {
  await run.ready();
  const { name, example, rollouts, skipped, skippedCount, ignoredKeys } = await run.info();
  const label = example ? `${name} (${example.label})` : name;
  warn(
    `${label}: ${count(rollouts, 'rollout')}${skippedCount ? `, ${summariseSkipped({ skipped, skippedCount })}` : ''}`,
  );
  for (const each of firstSkipped(skipped, SKIPPED_PRINTED)) warn(`  ${describeSkipped(each)}`);
  if (ignoredKeys.length) warn(`  ${describeIgnored(ignoredKeys)}`);
  return rollouts > 0 || !skippedCount;
}
