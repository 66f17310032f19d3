import { availableParallelism } from 'node:os';
import { fileURLToPath } from 'node:url';
import type { MeasureBatch, Thread } from '../../core/runs/measure-all';
import type { RowThread } from '../../core/runs/read-ahead';
import { startWorker } from '../worker';
import type { CheckerOptions } from './checker';

/** It is there only beside the built code. */
export const CHECK_WORKER = fileURLToPath(new URL('check-worker.js', import.meta.url));

const MOST_THREADS = 8;
/** Shared by all the runs that this thread has open. It measures too, and so takes one core itself. */
let freeCores = Math.min(MOST_THREADS, availableParallelism()) - 1;

/** Starts a worker for each free core. Without `checks` they only measure. */
export function startThreads(
  file: string,
  checks: CheckerOptions | undefined,
  namesMayBePaths: boolean,
  most = Infinity,
): (Thread & RowThread)[] {
  const workerData = { checks: checks && { ...checks, env: { ...checks.env } }, namesMayBePaths };
  return Array.from({ length: Math.min(most, freeCores) }, () => {
    const { remote, stop } = startWorker<{ measure: MeasureBatch; rowsOf: RowThread['rowsOf'] }>(
      file,
      (cause) => cause,
      { workerData },
    );
    freeCores--;
    return {
      // Nothing is transferred. Once a thread has transferred a buffer, V8 checks every typed array there for it.
      measure: (rollouts) => remote.measure(rollouts),
      rowsOf: (batch) => remote.rowsOf(batch),
      async stop() {
        await stop();
        freeCores++;
      },
    };
  });
}
