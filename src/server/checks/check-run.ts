import { availableParallelism } from 'node:os';
import { Worker } from 'node:worker_threads';
import { transfer, wrap } from 'comlink';
import nodeEndpoint from 'comlink/dist/umd/node-adapter.js';
import { SMALL_RUN_BYTES } from '../../core/runs/indexer';
import type { RunSource, TraceRecord } from '../../core/runs/run-source';
import { errorText } from '../../core/support/words';
import type { CheckerOptions } from './checker';
import { type Checked, createRecordChecker } from './examine-records';

const MOST_THREADS = 8;
const BATCH = { bytes: 2 * 2 ** 20, records: 256 };
/** Enough waiting batches keep a thread busy while an earlier one is slow, and bound the memory. */
const BATCHES_PER_THREAD = 3;

type Checker = ReturnType<typeof createRecordChecker>;

function startWorker(file: string, workerData: unknown): { check: Checker; worker: Worker } {
  // Parsed token arrays die young, and a large nursery lets them do so without being copied.
  const worker = new Worker(file, { workerData, resourceLimits: { maxYoungGenerationSizeMb: 96 } });
  const remote = wrap<Checker>(nodeEndpoint(worker));
  const waiting = new Set<(error: unknown) => void>();
  worker.on('error', (error) => {
    for (const reject of waiting) reject(error);
  });
  const check: Checker = (records) =>
    new Promise((resolve, reject) => {
      waiting.add(reject);
      const whole = records.flatMap(([, { bytes }]) =>
        bytes.length === bytes.buffer.byteLength ? (bytes.buffer as ArrayBuffer) : [],
      );
      remote(transfer(records, [...new Set(whole)]))
        .then(resolve, reject)
        .finally(() => waiting.delete(reject));
    });
  return { check, worker };
}

/** Checks the rollouts on worker threads, and gives the results in their order. */
export async function* checkRollouts(
  run: RunSource,
  ids: string[],
  options: CheckerOptions,
  workerFile: string,
): AsyncGenerator<Checked> {
  const { settings: runSettings, bytesTotal } = await run.info();
  const threads = bytesTotal < SMALL_RUN_BYTES ? 0 : Math.min(MOST_THREADS, availableParallelism());
  const workers = Array.from({ length: threads }, () => startWorker(workerFile, { options, runSettings }));
  const checkers = (threads ? workers.map(({ check }) => check) : [createRecordChecker(options, runSettings)]).map(
    (check) => ({ check, load: 0 }),
  );
  const underWay: Promise<Checked[]>[] = [];
  try {
    for (let next = 0; next < ids.length || underWay.length; ) {
      while (next < ids.length && underWay.length < BATCHES_PER_THREAD * checkers.length) {
        const records: [string, TraceRecord][] = [];
        const unread: Checked[] = [];
        for (let bytes = 0; next < ids.length && bytes < BATCH.bytes && records.length < BATCH.records; ) {
          const id = ids[next++] ?? '';
          const record = await run.record(id).catch(errorText);
          if (typeof record === 'string' || !record) unread.push({ error: record ?? `${id} is no longer in the run` });
          else records.push([id, record]);
          bytes += typeof record === 'string' ? 0 : (record?.bytes.length ?? 0);
        }
        const idlest = checkers.reduce((best, each) => (each.load < best.load ? each : best));
        idlest.load++;
        const checking = idlest
          .check(records)
          .then((checked) => [...unread, ...checked])
          .finally(() => idlest.load--);
        // It is awaited in its turn.
        checking.catch(() => undefined);
        underWay.push(checking);
      }
      yield* (await underWay.shift()) ?? [];
    }
  } finally {
    await Promise.all(workers.map(({ worker }) => worker.terminate()));
  }
}
