import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { getRequestListener } from '@hono/node-server';
import type { LocalModelStatus } from '../../core/engines/local-model';
import { Hub } from '../hub/hub';
import { exposeToParent } from '../worker';
import { download } from './download';
import { cannotRun, findModel, type ModelName } from './files';
import { loadModel, type Model } from './model';
import { modelRoutes } from './routes';

const PROGRESS_INTERVAL_MS = 100;

type Report = (status: LocalModelStatus) => void;

async function load(named: ModelName, hub: Hub, report: Report): Promise<Model> {
  const model = named.name;
  const files = await findModel(named, hub);
  let reportedAt = -Infinity;
  await download(hub, files, (receivedBytes, totalBytes) => {
    if (performance.now() - reportedAt < PROGRESS_INTERVAL_MS) return;
    reportedAt = performance.now();
    report({ state: 'downloading', model, receivedBytes, totalBytes });
  });
  report({ state: 'loading', model });
  return loadModel(files);
}

/** Gives its port before the model has loaded, so that an early call waits and a call after a failure is told the cause. */
async function serveModel(named: ModelName, env: NodeJS.ProcessEnv, report: Report): Promise<number> {
  let contextLength: number | undefined;
  const loading = load(named, new Hub(env), report).then(
    (loaded) => {
      contextLength = loaded.contextLength;
      report({ state: 'ready', model: named.name });
      return loaded;
    },
    (error: unknown) => {
      const cause = cannotRun(named, error);
      report({ state: 'failed', model: named.name, cause });
      throw new Error(cause);
    },
  );
  loading.catch(() => undefined);
  const app = modelRoutes(loading, () => ({ id: named.name, root: named.root, max_model_len: contextLength }));
  const server = createServer({ keepAliveTimeout: 120_000 }, getRequestListener(app.fetch)).listen(0, '127.0.0.1');
  await once(server, 'listening');
  return (server.address() as AddressInfo).port;
}

export type ServeModel = typeof serveModel;
exposeToParent(serveModel);
