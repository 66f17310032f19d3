import { EventEmitter } from 'node:events';
import { Worker } from 'node:worker_threads';
import { Hono } from 'hono';
import * as z from 'zod/mini';
import { LOCAL_UPSTREAM, type LocalModelStatus } from '../../core/engines/local-model';
import { Hub } from '../hub/hub';
import { jsonBody, query } from '../request-json';
import type { Upstreams } from '../upstreams/registry';
import { UsageError } from '../usage-error';
import { bytesToDownload } from './download';
import { cannotRun, findModel, nameModel } from './files';
import type { FromWorker, ToWorker } from './worker';

/** Runs a model in a worker when asked, and lists it as an upstream. */
export class LocalModel extends EventEmitter<{ status: [LocalModelStatus] }> {
  status: LocalModelStatus = { state: 'off' };
  /** The folder or hub id that its tokenizer is in. */
  root?: string;
  private worker?: Worker;

  constructor(
    private readonly upstreams: Upstreams,
    private readonly env: NodeJS.ProcessEnv,
    private readonly workerFile: string,
  ) {
    super();
  }

  async sizeOf(model: string): Promise<number> {
    const named = await nameModel(model, false);
    const files = await findModel(named, new Hub(this.env)).catch((error: unknown) => {
      throw new UsageError(cannotRun(named, error));
    });
    return bytesToDownload(files);
  }

  /** Resolves once the upstream is listed. Calls to it wait for the download. */
  async start(model: string, mayBePath: boolean): Promise<void> {
    const named = await nameModel(model, mayBePath);
    if (!this.worker && this.upstreams.get(LOCAL_UPSTREAM))
      throw new UsageError(`There is already an upstream named "${LOCAL_UPSTREAM}". Give that one another name.`);
    this.stop();
    const worker = new Worker(this.workerFile, { workerData: { named, env: { ...this.env } } satisfies ToWorker });
    this.worker = worker;
    this.root = named.root;
    const report = (status: LocalModelStatus) => this.worker === worker && this.report(status);
    report({ state: 'loading', model: named.name });
    await new Promise((resolve) => {
      worker.on('exit', resolve);
      worker.on('error', (error) => report({ state: 'failed', model: named.name, cause: cannotRun(named, error) }));
      worker.on('message', (message: FromWorker) => {
        if (!('port' in message)) report(message);
        else if (this.worker === worker)
          resolve(
            this.upstreams.attach(LOCAL_UPSTREAM, {
              url: `http://127.0.0.1:${message.port}`,
              engine: 'local',
              tokenizer: named.root,
            }),
          );
      });
    });
  }

  /** What has been downloaded is kept. */
  stop(): void {
    if (!this.worker) return;
    void this.worker.terminate();
    void this.upstreams.remove(LOCAL_UPSTREAM);
    this.worker = undefined;
    this.report({ state: 'off' });
  }

  private report(status: LocalModelStatus): void {
    this.status = status;
    this.emit('status', status);
  }
}

const modelSchema = z.object({ model: z.string() });

/** Over HTTP a name is only ever a hub id, never a path. */
export function localModelRoutes(local: LocalModel) {
  return new Hono()
    .get('/', (c) => c.json(local.status))
    .get('/size', query(modelSchema), async (c) => c.json(await local.sizeOf(c.req.valid('query').model)))
    .put('/', jsonBody(modelSchema), async (c) => {
      await local.start(c.req.valid('json').model, false);
      return c.json(local.status);
    })
    .delete('/', (c) => {
      local.stop();
      return c.json(local.status);
    });
}
