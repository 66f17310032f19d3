import { randomBytes } from 'node:crypto';
import { createServer, type RequestListener, type Server } from 'node:http';
import { type AddressInfo, isIP } from 'node:net';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { getRequestListener } from '@hono/node-server';
import { acceptFirst } from './accept-first';
import { createApp } from './app';
import { readConfig, type UpstreamConfig } from './config';
import { chooseFolders } from './folders';
import { type Access, isLoopback } from './guards';
import { Hub } from './hub/hub';
import { LocalModel } from './local-model/host';
import { Recorder } from './recordings/recorder';
import { RunHost } from './runs/host';
import { openRuns } from './runs/open-runs';
import { RunIds } from './runs/run-ids';
import { createFinder } from './tokenizers/finder';
import { Upstreams } from './upstreams/registry';
import { errorCode, UsageError } from './usage-error';

export interface Workspace {
  webRoot: string;
  env: NodeJS.ProcessEnv;
  dataDir?: string;
}

export interface ServerOptions extends Workspace {
  paths: string[];
  /** The key that holds a chat log's messages. */
  messagesKey?: string;
  host: string;
  port: number;
  allowedHosts?: string[];
  config?: string;
  tokenizer?: string;
  upstreams?: Record<string, UpstreamConfig>;
  /** The built file that indexes runs off the serving thread. Without it they are indexed on that thread. */
  workerFile?: string;
  /** The built file that runs the local model, if it is not beside the built page. */
  modelWorkerFile?: string;
  warn(message: string): void;
}

/** Those of the config, with the flags' laid over them, and those saved from the page. */
export async function openUpstreams({
  config,
  upstreams,
  dataDir,
  env,
}: Workspace & Pick<ServerOptions, 'config' | 'upstreams'>) {
  const launched = { ...(await readConfig(config)).upstreams };
  for (const [name, flagged] of Object.entries(upstreams ?? {})) launched[name] = { ...launched[name], ...flagged };
  return Upstreams.open(launched, chooseFolders(dataDir, env).data, env);
}

/** Everything but the socket, so that the development server can mount it too. */
export async function assemble(options: ServerOptions) {
  const { host, env, webRoot, tokenizer } = options;
  const { data: dataFolder, cache } = chooseFolders(options.dataDir, env);
  const upstreams = await openUpstreams(options);

  const checks = {
    webRoot,
    tokenizer,
    env: { ...env },
    dataDir: options.dataDir,
    settings: (await readConfig(options.config)).checks ?? {},
  };
  const runHost = new RunHost(new RunIds(dataFolder), cache, options.workerFile, checks);
  const { runs, failures } = await openRuns(runHost, options.paths, webRoot, options.messagesKey);
  if (!runs.length) throw new UsageError(failures.map((failure) => failure.message).join('\n'));
  for (const failure of failures) options.warn(failure.message);

  const access: Access = {
    token: isLoopback(host) ? undefined : env.TOKENLOUPE_TOKEN || randomBytes(24).toString('base64url'),
    allowedHosts: [...(isLoopback(host) ? [] : [host]), ...(options.allowedHosts ?? [])],
  };
  const recorder = new Recorder(join(dataFolder, 'recordings'), await runHost.liveChecker());
  const finder = createFinder(options);
  const local = new LocalModel(upstreams, env, options.modelWorkerFile ?? join(webRoot, '../cli/model-worker.js'));
  const { app, inFlight } = createApp({
    local,
    access,
    webRoot,
    runs,
    host: runHost,
    checks: checks.settings,
    upstreams,
    tokenizer,
    finder,
    recorder,
    hub: new Hub(env),
    dataFolder,
    warn: options.warn,
  });
  const listener: RequestListener = getRequestListener(app.fetch, { overrideGlobalObjects: false });
  const flush = () =>
    Promise.allSettled(inFlight).then(() =>
      Promise.all([recorder.close(), runHost.stop(), local.stop(), ...runs.map(({ id }) => runHost.ids.update(id))]),
    );
  return { listener, access, runs, upstreams, local, flush };
}

export async function startServer(options: ServerOptions) {
  const { listener, access, runs, upstreams, local, flush } = await assemble(options);
  let held: Promise<unknown> = Promise.resolve();
  const server = createServer({ keepAliveTimeout: 120_000 }, (request, response) => {
    void held.then(accepting).then(() => listener(request, response));
  });
  const accepting = acceptFirst(server);
  await listen(server, options);
  const everywhere = options.host === '0.0.0.0' || options.host === '::';
  const name = everywhere ? hostname() : isIP(options.host) === 6 ? `[${options.host}]` : options.host;
  const origin = `http://${name}:${(server.address() as AddressInfo).port}`;
  return {
    origin,
    /** The origin, with the access token where one is needed. */
    link: access.token ? `${origin}/?token=${encodeURIComponent(access.token)}` : `${origin}/`,
    runs,
    upstreams,
    local,
    /** Holds every request until the model is listed, so that whoever has had an answer can call it. */
    startLocal(model: string) {
      const starting = local.start(model, true);
      held = starting.catch(() => undefined);
      return starting;
    },
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      // Calls in flight end as cancelled, and are recorded like any other.
      await closed;
      await flush();
    },
  };
}

function listen(server: Server, { host, port }: ServerOptions): Promise<void> {
  const causes: Record<string, string> = {
    EADDRINUSE: `Port ${port} is already in use. Stop what is using it, or choose another with --port (0 picks a free one).`,
    EACCES: `Listening on port ${port} is not permitted. Choose one above 1023 with --port.`,
    EADDRNOTAVAIL: `--host ${host} is not an address of this machine.`,
    ENOTFOUND: `--host ${host} is not a known name.`,
  };
  return new Promise((resolve, reject) => {
    server.once('error', (error) => reject(new UsageError(causes[errorCode(error) ?? ''] ?? error.message)));
    server.listen({ port, host, backlog: 2048 }, resolve);
  });
}
