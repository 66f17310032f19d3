import { Worker } from 'node:worker_threads';
import { wrap } from 'comlink';
import nodeEndpoint from 'comlink/dist/umd/node-adapter.js';
import type { RunIndex } from '../../core/runs/run-index';
import { errorText } from '../../core/support/words';
import type { CheckerOptions } from '../checks/checker';
import { UsageError } from '../usage-error';
import { createKeeper, type Keeper, type Reply, RUN_METHODS, type RunMethod } from './keeper';
import type { RunSpec } from './open-index';

export type OpenRun = Pick<RunIndex, 'id' | RunMethod>;

/** Keeps runs in a worker thread, so that indexing, sorting and searching never hold up the proxy. */
export class RunHost {
  private readonly worker?: Worker;
  private readonly keeper: Keeper;
  private readonly waiting = new Set<(error: Error) => void>();
  private failure?: Error;

  constructor(
    private readonly cacheFolder: string,
    workerFile: string | undefined,
    private readonly checks: CheckerOptions,
  ) {
    this.worker = workerFile ? new Worker(workerFile) : undefined;
    this.keeper = this.worker ? wrap<Keeper>(nodeEndpoint(this.worker)) : createKeeper();
    this.worker?.on('error', (error) => {
      this.failure = new Error(
        `Reading runs has failed: ${errorText(error)}. The proxy goes on; restart Tokenloupe to read them again.`,
      );
      for (const reject of this.waiting) reject(this.failure);
    });
  }

  async open(spec: RunSpec): Promise<OpenRun> {
    const { id } = spec;
    await this.unwrap(this.keeper.open({ ...spec, checks: this.checks }, this.cacheFolder));
    const methods = RUN_METHODS.map((method) => [
      method,
      (...args: unknown[]) => this.unwrap(this.keeper.call(id, method, args)),
    ]);
    return { id, ...Object.fromEntries(methods) };
  }

  close = (id: string) => this.keeper.close(id);

  stop = () => this.worker?.terminate();

  private async unwrap(replying: Promise<Reply>): Promise<unknown> {
    if (this.failure) throw this.failure;
    const reply = await new Promise<Reply>((resolve, reject) => {
      this.waiting.add(reject);
      replying.then(resolve, reject).finally(() => this.waiting.delete(reject));
    });
    if ('error' in reply) throw reply.isUsersToFix ? new UsageError(reply.error) : new Error(reply.error);
    return reply.value;
  }
}
