import { parentPort, Worker, type WorkerOptions } from 'node:worker_threads';
import { expose, wrap } from 'comlink';
import nodeEndpoint from 'comlink/dist/umd/node-adapter.js';
import { WorkerCalls } from '../core/support/worker-calls';
import { UsageError } from './usage-error';

const revive = (error: unknown) =>
  error instanceof Error && ['UsageError', 'ShapeError'].includes(error.name) ? new UsageError(error.message) : error;

/** Starts a built worker file. If it dies, its calls reject with what `onFailure` makes of the cause. */
export function startWorker<Exposed>(file: string, onFailure: (cause: Error) => Error, options?: WorkerOptions) {
  // With more, dead token columns wait longer to be freed: the default of 48 costs over 30 MB more for each thread.
  const worker = new Worker(file, { resourceLimits: { maxYoungGenerationSizeMb: 12 }, ...options });
  const calls = new WorkerCalls(revive);
  worker.on('error', (cause) => calls.fail(onFailure(cause)));
  worker.on('exit', () => calls.fail(new Error('The worker has stopped.')));
  return { remote: calls.watch(wrap<Exposed>(nodeEndpoint(worker))), calls, stop: () => worker.terminate() };
}

/** The worker's side of `startWorker`. */
export function exposeToParent(exposed: unknown): void {
  if (parentPort) expose(exposed, nodeEndpoint(parentPort));
}
