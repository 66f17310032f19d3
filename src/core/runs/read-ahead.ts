// A scan of short lines is bound by parsing them, so a second thread turns most of them into rows ahead of it.
import { formatOf } from '../formats';
import { fallbackTraceId, type PathLabels, withPathLabels } from '../formats/pick-trace';
import { sum } from '../support/lists';
import { summarise, summariseOutline } from '../trace/summary';
import type { StoredRecord } from './files/container';
import { mergeIgnored } from './ignored-keys';
import { RowTable, type TableData } from './table';

export interface LineBatch {
  /** The lines, with nothing between them. */
  bytes: Uint8Array;
  lengths: number[];
  firstLine: number;
  labels: PathLabels & { prefix: string };
}

export interface BatchRows {
  /** Its `line` is a position in the batch. */
  table: TableData;
  models: string[];
  ignoredKeys: string[];
}

export interface RowThread {
  rowsOf(batch: LineBatch): Promise<BatchRows | undefined>;
  stop(): Promise<void>;
}

const OPEN_OBJECT = 0x7b;

/** Undefined unless every line is only rollouts. What is damaged, or bears on other records, is left to the scan. */
export function rowsOfBatch({ bytes, lengths, firstLine, labels }: LineBatch): BatchRows | undefined {
  const table = new RowTable();
  const models = new Set<string>();
  let ignoredKeys: string[] = [];
  let end = 0;
  for (const [position, length] of lengths.entries()) {
    const line = bytes.subarray(end, end + length);
    end += length;
    if (line[0] !== OPEN_OBJECT) return undefined;
    const imported = formatOf(line).outline?.(line, labels.prefix + fallbackTraceId(firstLine + position));
    if (!imported?.traces.length || imported.skipped.length || imported.rank !== undefined) return undefined;
    if (imported.emptyEpisode || imported.belongsTo || imported.session || imported.responseIds) return undefined;
    if (imported.ignoredKeys?.length) ignoredKeys = mergeIgnored(ignoredKeys, imported.ignoredKeys);
    imported.traces.forEach((trace, slot) => {
      const row = table.add(trace.id);
      table.describe(row, (imported.isOutline ? summariseOutline : summarise)(withPathLabels(trace, labels)));
      table.set('line', row, position);
      table.set('slot', row, slot);
      for (const name of [trace.rendererModel, trace.model]) if (name) models.add(name);
    });
  }
  const { ids, words, metrics, columns } = table;
  return { table: { ids, words, metrics, columns }, models: [...models], ignoredKeys };
}

/** In bytes, on average. A longer line costs about as much to copy as to outline. */
const LONGEST_LINE = 4096;
/** Fewer would not repay starting a thread. */
const LINES_BEFORE_THREAD = 10_000;
const BATCHES_AHEAD = 12;
/** The scan also stores every row, so it parses only one batch in so many itself. */
const OWN_SHARE = 3;

const hasShortLines = (records: StoredRecord[]) =>
  records.every(({ bytes, terminated }) => bytes && terminated) &&
  sum(records, ({ bytes }) => bytes?.length ?? 0) < LONGEST_LINE * records.length;

/** A reader uses its buffers again, so records that are to wait are pointed at a copy. */
function detach(records: StoredRecord[]): Pick<LineBatch, 'bytes' | 'lengths'> {
  const lengths = records.map(({ bytes }) => bytes?.length ?? 0);
  const bytes = new Uint8Array(sum(lengths, (length) => length));
  let start = 0;
  for (const record of records) {
    if (!record.bytes) continue;
    bytes.set(record.bytes, start);
    record.bytes = bytes.subarray(start, start + record.bytes.length);
    start += record.bytes.length;
  }
  return { bytes, lengths };
}

interface Batch {
  records: StoredRecord[];
  /** Without them the scan reads the records itself, as it does if the thread fails. */
  rows?: Promise<BatchRows | undefined>;
}

/** Gives the batches in order, some with their rows. `firstLine` is the number of the first record. */
export async function* readAhead(
  batches: AsyncIterable<StoredRecord[]>,
  firstLine: number,
  labels: LineBatch['labels'],
  startThread: () => RowThread | undefined,
): AsyncGenerator<Batch> {
  const waiting: Batch[] = [];
  let thread: RowThread | undefined;
  let line = firstLine;
  let turn = 0;
  try {
    for await (const records of batches) {
      const isShort = line - firstLine >= LINES_BEFORE_THREAD && hasShortLines(records);
      if (isShort) thread ??= startThread();
      if (isShort && thread) {
        const batch = { ...detach(records), firstLine: line, labels };
        waiting.push({ records, rows: ++turn % OWN_SHARE ? thread.rowsOf(batch).catch(() => undefined) : undefined });
        yield* waiting.splice(0, waiting.length - BATCHES_AHEAD);
      } else yield* [...waiting.splice(0), { records }];
      line += sum(records, ({ terminated }) => Number(terminated));
    }
    yield* waiting.splice(0);
  } catch (error) {
    // What was read before a file broke off still counts.
    yield* waiting;
    throw error;
  } finally {
    await thread?.stop();
  }
}
