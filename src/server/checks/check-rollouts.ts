import { availableParallelism } from 'node:os';
import { transfer } from 'comlink';
import { SMALL_RUN_BYTES } from '../../core/runs/indexer';
import type { RunSource, TraceRecord } from '../../core/runs/run-source';
import { errorText } from '../../core/support/words';
import { startWorker } from '../worker';
import { type Checked, createRecordChecker } from './check-records';
import type { CheckerOptions } from './checker';

const MOST_THREADS = 8;
const BATCH = { bytes: 2 * 2 ** 20, records: 256 };
/** Enough waiting batches keep a thread busy while an earlier one is slow, and bound the memory. */
const BATCHES_PER_THREAD = 3;

type RecordChecker = ReturnType<typeof createRecordChecker>;

function startChecker(file: string, workerData: unknown) {
  // Parsed token arrays die young, and a large nursery lets them do so without being copied.
  const resourceLimits = { maxYoungGenerationSizeMb: 96 };
  const { remote, stop } = startWorker<RecordChecker>(file, (cause) => cause, { workerData, resourceLimits });
  const check: RecordChecker = (records) => {
    const whole = records.flatMap(([, { bytes }]) => (bytes.length === bytes.buffer.byteLength ? bytes.buffer : []));
    return remote(
      transfer(
        records,
        [...new Set(whole)].filter((buffer) => buffer instanceof ArrayBuffer),
      ),
    );
  };
  return { check, stop };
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
  const workers = Array.from({ length: threads }, () => startChecker(workerFile, { options, runSettings }));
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
        const leastBusy = checkers.reduce((best, each) => (each.load < best.load ? each : best));
        leastBusy.load++;
        const checking = leastBusy
          .check(records)
          .then((checked) => [...unread, ...checked])
          .finally(() => leastBusy.load--);
        // It is awaited in its turn.
        checking.catch(() => undefined);
        underWay.push(checking);
      }
      yield* (await underWay.shift()) ?? [];
    }
  } finally {
    await Promise.all(workers.map(({ stop }) => stop()));
  }
}
