import { EventEmitter } from 'node:events';
import { proxy } from 'comlink';
import { Hono } from 'hono';
import * as z from 'zod/mini';
import { LOCAL_UPSTREAM, type LocalModelStatus } from '../../core/engines/local-model';
import { Hub } from '../hub/hub';
import { jsonBody, query } from '../request-json';
import type { Upstreams } from '../upstreams/registry';
import { UsageError } from '../usage-error';
import { startWorker } from '../worker';
import { bytesToDownload } from './download';
import { cannotRun, findModel, nameModel } from './files';
import type { ServeModel } from './worker';

/** Runs a model in a worker when asked, and lists it as an upstream. */
export class LocalModel extends EventEmitter<{ status: [LocalModelStatus] }> {
  status: LocalModelStatus = { state: 'off' };
  /** The folder or hub id that its tokenizer is in. */
  root?: string;
  private worker?: { stop(): unknown };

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
    const report = (status: LocalModelStatus) => void (this.worker === worker && this.report(status));
    const fail = (error: unknown) => report({ state: 'failed', model: named.name, cause: cannotRun(named, error) });
    const worker = startWorker<ServeModel>(this.workerFile, (error) => {
      fail(error);
      return error;
    });
    this.worker = worker;
    this.root = named.root;
    report({ state: 'loading', model: named.name });
    const port = await worker.remote(named, { ...this.env }, proxy(report)).catch(fail);
    if (port === undefined || this.worker !== worker) return;
    const url = `http://127.0.0.1:${port}`;
    await this.upstreams.attach(LOCAL_UPSTREAM, { url, engine: 'local', tokenizer: named.root });
  }

  /** What has been downloaded is kept. */
  stop(): void {
    if (!this.worker) return;
    void this.worker.stop();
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
