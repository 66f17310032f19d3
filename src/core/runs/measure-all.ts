import { at } from '../support/lists';
import { errorText } from '../support/words';
import { ReadError } from './files/source';
import type { Measurer, Rollout } from './measurer';

export type Measured = Awaited<ReturnType<Measurer['measure']>> | { error: unknown };
export type MeasureBatch = (rollouts: Rollout[]) => Promise<Measured[]>;

/** Another thread that measures as this one does. */
export interface Thread {
  measure: MeasureBatch;
  stop(): Promise<void>;
}

const BATCH = { bytes: 2 ** 20, rollouts: 64 };
/** A batch is full once it passes its size, so its last record has at least as much room again. */
const ROOM_BYTES = 2 * BATCH.bytes;
/** Enough to keep a thread busy while this one measures a batch itself. It also bounds the memory. */
const BATCHES_PER_THREAD = 4;
/** Results that may wait for an earlier one, as they do while a thread starts. */
const MOST_BATCHES_WAITING = 256;

export async function measureEach(measurer: Measurer, rollouts: Rollout[]): Promise<Measured[]> {
  const measured: Measured[] = [];
  for (const rollout of rollouts)
    measured.push(await measurer.measure(...rollout).catch((error: unknown) => ({ error })));
  return measured;
}

/** It may put the record's bytes in `into`. */
type Load<T> = (item: T, into?: Uint8Array) => Promise<Rollout>;

/** An item whose record cannot be read ends a batch, which keeps the results in order. */
async function* batchesOf<T>(items: Iterable<T>, load: Load<T>, most: number, findRoom?: () => Uint8Array) {
  const begin = () => ({
    items: [] as T[],
    rollouts: [] as Rollout[],
    failed: [] as Measured[],
    bytes: 0,
    room: findRoom?.(),
  });
  let batch = begin();
  for (const item of items) {
    batch.items.push(item);
    try {
      const rollout = await load(item, batch.room?.subarray(batch.bytes));
      batch.rollouts.push(rollout);
      batch.bytes += rollout[0].bytes.length;
    } catch (error) {
      batch.failed.push({ error });
    }
    if (!batch.failed.length && batch.items.length < most && batch.bytes < BATCH.bytes) continue;
    yield batch;
    batch = begin();
  }
  if (batch.items.length) yield batch;
}

/** Measures rollouts on `threads`, and here while those are busy. It gives the results in order, and stops the threads. */
export async function* measureAll<T>(
  items: Iterable<T>,
  load: Load<T>,
  measurer: Measurer,
  threads: Thread[],
): AsyncGenerator<[T, Measured]> {
  const queues = threads.map((thread) => ({ thread, length: 0 }));
  const waiting: { isDone: boolean; results: Promise<[T, Measured][]> }[] = [];
  // Records are read into memory that the threads share and use again, which spares two copies and their garbage.
  const freeRooms: Uint8Array[] = [];
  const findRoom = () => freeRooms.pop() ?? new Uint8Array(new SharedArrayBuffer(ROOM_BYTES));
  const batches = threads.length ? batchesOf(items, load, BATCH.rollouts, findRoom) : batchesOf(items, load, 1);

  async function measureOn(queue: (typeof queues)[number], rollouts: Rollout[]): Promise<Measured[]> {
    queue.length++;
    try {
      const measured = await queue.thread.measure(rollouts);
      queue.length--;
      return measured;
    } catch (cause) {
      queue.length = Infinity;
      // It says nothing of the records, so they are not given up.
      const error = new ReadError(`the thread that read it has failed (${errorText(cause)})`);
      return rollouts.map(() => ({ error }));
    }
  }

  try {
    for await (const batch of batches) {
      const [shortest] = queues.toSorted((a, b) => a.length - b.length);
      const isSent = shortest !== undefined && shortest.length < BATCHES_PER_THREAD;
      const measuring = isSent ? measureOn(shortest, batch.rollouts) : measureEach(measurer, batch.rollouts);
      const entry = {
        isDone: false,
        results: measuring.then((measured) => {
          entry.isDone = true;
          if (batch.room) freeRooms.push(batch.room);
          return [...measured, ...batch.failed].map((each, place): [T, Measured] => [at(batch.items, place), each]);
        }),
      };
      waiting.push(entry);
      if (!isSent) await entry.results;
      while (waiting[0]?.isDone || waiting.length > MOST_BATCHES_WAITING) yield* (await waiting.shift()?.results) ?? [];
    }
    for (const { results } of waiting) yield* await results;
  } finally {
    await Promise.all(threads.map((thread) => thread.stop()));
  }
}
