import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { parentPort, workerData } from 'node:worker_threads';
import { getRequestListener } from '@hono/node-server';
import type { LocalModelStatus } from '../../core/engines/local-model';
import { Hub } from '../hub/hub';
import { download } from './download';
import { cannotRun, findModel, type ModelName } from './files';
import { loadModel, type Model } from './model';
import { modelRoutes } from './routes';

export interface ToWorker {
  named: ModelName;
  env: NodeJS.ProcessEnv;
}
export type FromWorker = { port: number } | LocalModelStatus;

const PROGRESS_INTERVAL_MS = 100;

const { named, env }: ToWorker = workerData;
const model = named.name;
const tell = (message: FromWorker) => parentPort?.postMessage(message);

let loaded: Model | undefined;

async function load(): Promise<Model> {
  const hub = new Hub(env);
  const files = await findModel(named, hub);
  let told = -Infinity;
  await download(hub, files, (receivedBytes, totalBytes) => {
    if (performance.now() - told < PROGRESS_INTERVAL_MS) return;
    told = performance.now();
    tell({ state: 'downloading', model, receivedBytes, totalBytes });
  });
  tell({ state: 'loading', model });
  loaded = await loadModel(files);
  tell({ state: 'ready', model });
  return loaded;
}

// It listens before it loads, so that an early call waits and a call after a failure is told the cause.
const server = createServer({ keepAliveTimeout: 120_000 }).listen(0, '127.0.0.1', () => {
  tell({ port: (server.address() as AddressInfo).port });
  const loading = load().catch((error: unknown) => {
    const cause = cannotRun(named, error);
    tell({ state: 'failed', model, cause });
    throw new Error(cause);
  });
  loading.catch(() => undefined);
  const app = modelRoutes(loading, () => ({ id: model, root: named.root, max_model_len: loaded?.contextLength }));
  server.on('request', getRequestListener(app.fetch));
});
