import { formatOf } from '../formats';
import type { Format, ImportedRecord } from '../formats/importer';
import { describePath } from '../formats/layouts';
import { withPathLabels } from '../formats/pick-trace';
import { findBytes, toUtf8 } from '../support/bytes';
import { at, sum } from '../support/lists';
import { byteSize, integer } from '../support/words';
import { summarise, summariseOutline } from '../trace/summary';
import type { RecordReader, StoredRecord } from './files/container';
import { isTorn } from './files/lines';
import { type ByteRange, MAX_RECORD_BYTES, overLimit, readRanges, startsWith } from './files/source';
import { mergeIgnored } from './ignored-keys';
import { type FileState, type IndexStore, withRelated } from './index-store';
import { loadTrace } from './load-trace';
import { type BatchRows, readAhead } from './read-ahead';
import { endsOf } from './resume';
import type { RowMatcher } from './row-matcher';
import { unpackedName } from './run-files';
import { type ColumnName, RowState } from './table';

interface ScanOptions {
  matcher: RowMatcher;
  /** Leaves token arrays for later, in the formats that can. */
  outlines: boolean;
  /** Called between batches with the share of the file that is read. The scan waits for it. */
  onProgress(share: number | undefined): Promise<void>;
}

/** After this many lines in a row that hold no record, the file is taken to be something else. */
const MAX_LINES_WITHOUT_RECORD = { usual: 100_000, tentative: 20 };
const RECORDS_PARTED_BY_CR = toUtf8('}\r{');

const isBlank = (bytes: Uint8Array) => bytes.every((byte) => byte === 0x20 || byte === 0x09 || byte === 0x0d);

const describeTorn = (bytes: Uint8Array) =>
  findBytes(bytes, RECORDS_PARTED_BY_CR, 0) >= 0
    ? `its lines end in a carriage return alone; convert it with tr '\\r' '\\n'`
    : `the last line is cut off after ${byteSize(bytes.length)}; its writer may have died or still be running`;

const describeZeros = ({ compressed }: RecordReader) =>
  compressed
    ? 'this part of the file is corrupt and cannot be decompressed; the records in it are lost'
    : 'it holds zero bytes, so the file is damaged here or is not text';

/** Reads one file from where its state says that the last scan stopped, and gives its rollouts their rows. */
export class FileScan {
  private readonly state: FileState;
  private readonly rank?: number;
  /** Traces that are spread over many lines. They are read at the end, when all their lines are known. */
  private readonly spread = new Map<string, { line: number; ranges: ByteRange[] }>();
  /** By name, the row of each session. */
  private readonly sessions: Map<string, number>;
  private readonly responses: Map<string, number>;
  /** Rows that this scan has added records to. They too are read at the end. */
  private readonly joined = new Set<number>();
  private related: Uint8Array[] = [];
  private linesWithoutRecord = 0;

  constructor(
    private readonly store: IndexStore,
    private readonly file: number,
    private readonly reader: RecordReader,
    private readonly options: ScanOptions,
  ) {
    this.state = at(store.files, file);
    this.rank = describePath(unpackedName(this.state.name)).rank;
    const isConfirmed = ([, row]: [string, number]) => !options.matcher.unconfirmed.has(row);
    this.sessions = new Map(this.state.sessions?.filter(isConfirmed));
    this.responses = new Map(this.state.responses?.filter(isConfirmed));
  }

  async run(): Promise<void> {
    const { store, state, reader, options } = this;
    const checksum = reader.direct && store.platform.checksum;
    state.ends = undefined;
    state.countsRecords = reader.countsRecords;
    this.related = await store.relatedToFile(this.file);
    const startThread = () =>
      options.outlines && !this.related.length ? store.platform.startThreads?.(1)[0] : undefined;
    const batches = readAhead(reader.records(state.scannedTo), state.lines + 1, store.labelsOf(this.file), startThread);
    for await (const { records, rows } of batches) {
      // A header that has come meanwhile bears on every record.
      const read = this.related.length ? undefined : await rows;
      if (read) this.addBatch(read, records, state.lines + 1);
      for (const record of records) {
        if (read) this.linesWithoutRecord = 0;
        else this.readRecord(record, state.lines + 1);
        if (record.terminated) {
          state.scannedTo = record.end + 1;
          state.lines++;
          if (checksum && record.bytes) state.checksum = checksum(record.bytes, state.checksum);
        }
        const limit = MAX_LINES_WITHOUT_RECORD[state.tentative && !state.hasRecords ? 'tentative' : 'usual'];
        if (++this.linesWithoutRecord > limit)
          throw new Error(`${integer(limit)} lines in a row hold no record, so the rest of this file is not read`);
      }
      await options.onProgress(reader.direct && state.scannedTo / reader.direct.size);
    }
    for (const { line, ranges } of this.spread.values()) {
      const bytes = await readRanges(reader, ranges);
      this.importRecord(bytes, formatOf(bytes), line, ranges, false);
      await options.onProgress(1);
    }
    for (const row of this.joined) {
      store.table.describe(row, summarise(loadTrace(await store.recordOf(row), at(store.table.ids, row))));
      await options.onProgress(1);
    }
    if (!state.hasRollouts && !state.skipped.length) store.skip(this.file, undefined, 'this log has no samples', true);
    state.sessions = this.sessions.size ? [...this.sessions] : undefined;
    state.responses = this.responses.size ? [...this.responses] : undefined;
    if (checksum && !this.spread.size) state.ends = await endsOf(reader, state.scannedTo);
  }

  private addBatch({ table: batch, models, ignoredKeys }: BatchRows, records: StoredRecord[], firstLine: number): void {
    const { store, file, state, rank } = this;
    const describe = store.table.copierFrom(batch);
    const cell = (name: ColumnName, from: number) => batch.columns.get(name)?.[from] ?? Number.NaN;
    batch.ids.forEach((written, from) => {
      const id = store.idIn(file, written);
      const row = this.options.matcher.rowFor(id, rank);
      if (row === undefined) return;
      const position = cell('line', from) | 0;
      const { start, end, bytes } = at(records, position);
      const range: ByteRange = [this.reader.contiguous ? end - (bytes?.length ?? 0) : start, end];
      describe(row, from);
      store.table.locate(row, { file, range, line: firstLine + position, slot: cell('slot', from), rank });
      this.setState(row, id, Number.isNaN(cell('tokens', from)));
      store.lineRanges.delete(row);
    });
    for (const name of models) store.models.add(name);
    if (ignoredKeys.length) state.ignoredKeys = mergeIgnored(state.ignoredKeys, ignoredKeys);
    state.hasRecords = true;
    state.hasRollouts = true;
  }

  private setState(row: number, id: string, lacksTokens: boolean | undefined): void {
    const { table, related, platform } = this.store;
    const isComplete = !lacksTokens && !related.has(id) && !platform.checker;
    table.setState(row, isComplete ? RowState.measured : RowState.unmeasured);
  }

  private readRecord({ bytes: stored, fault, start, end, terminated }: StoredRecord, line: number): void {
    const skip = (cause: string) => this.store.skip(this.file, line, cause, !terminated);
    const bytes = stored && startsWith(stored, 0xef, 0xbb, 0xbf) ? stored.subarray(3) : stored;
    if (!bytes) skip(fault ?? overLimit(end - start));
    else if (!terminated && isTorn(bytes)) skip(describeTorn(bytes));
    else if (!isBlank(bytes))
      this.takeRecord(bytes, line, [this.reader.contiguous ? end - bytes.length : start, end], !terminated);
  }

  private takeRecord(bytes: Uint8Array, line: number, range: ByteRange, provisional: boolean): void {
    const format = formatOf(bytes);
    const key = format.traceKeyOf?.(bytes);
    if (!key) {
      this.importRecord(bytes, format, line, [range], provisional);
      return;
    }
    const trace = this.spread.get(key) ?? { line, ranges: [] };
    trace.ranges.push(range);
    this.spread.set(key, trace);
    this.linesWithoutRecord = 0;
  }

  /** Notes by what later records can find a row. */
  private noteRow(row: number, { session, responseIds }: ImportedRecord): void {
    if (session) this.sessions.set(session, row);
    for (const id of responseIds?.gives ?? []) this.responses.set(id, row);
  }

  /** Adds a record to the rollout of its session, or of a response that it names, if that has begun and has room. */
  private joinEarlier(imported: ImportedRecord, range: ByteRange, line: number): boolean {
    const { store, file } = this;
    const { session, responseIds } = imported;
    const row = session
      ? this.sessions.get(session)
      : responseIds?.names.map((id) => this.responses.get(id)).find((known) => known !== undefined);
    if (row === undefined || !store.table.isPresent(row) || store.table.number('file', row) !== file) return false;
    // A last line with no newline is read again when the file grows.
    const ranges = [
      ...(store.lineRanges.get(row) ?? [store.rangeOf(row)]).filter(([start]) => start < range[0]),
      range,
    ];
    if (sum(ranges, ([start, end]) => end - start) > MAX_RECORD_BYTES) {
      store.skip(
        file,
        line,
        `${session ? `session "${session}"` : 'its rollout'} is over the limit of 256 MiB, so it goes on as another rollout`,
      );
      return false;
    }
    store.lineRanges.set(row, ranges);
    store.table.recordChanged(row);
    this.joined.add(row);
    this.noteRow(row, imported);
    return true;
  }

  private importRecord(
    bytes: Uint8Array,
    format: Format,
    line: number,
    ranges: ByteRange[],
    provisional: boolean,
  ): void {
    const { store, file, state } = this;
    const { table } = store;
    const range = at(ranges, 0);
    const labels = store.fallbacksOf(file, line);
    const read = (this.options.outlines && format.outline) || format.read;
    const imported = read(withRelated(bytes, this.related), labels.fallbackId);
    const { emptyEpisode, belongsTo, skipped, rank = this.rank } = imported;
    const traces = emptyEpisode ? [emptyEpisode] : imported.traces;

    for (const cause of skipped.length && bytes.includes(0) ? [describeZeros(this.reader)] : skipped)
      store.skip(file, line, cause, provisional);
    if (imported.ignoredKeys?.length) state.ignoredKeys = mergeIgnored(state.ignoredKeys, imported.ignoredKeys);
    if (traces.length || belongsTo) {
      this.linesWithoutRecord = 0;
      state.hasRecords = true;
    }
    if (traces.length || (belongsTo && belongsTo !== 'file')) state.hasRollouts = true;
    if (belongsTo === 'file') {
      state.header = range;
      this.related = [Uint8Array.from(bytes)];
    } else if (belongsTo) {
      const id = store.idIn(file, belongsTo.trace);
      store.setRelated(id, [...(store.related.get(id) ?? []), [file, ...range]]);
    }

    if (this.joinEarlier(imported, range, line)) return;

    const lacksTokens = imported.isOutline && !emptyEpisode;
    traces.forEach((trace, slot) => {
      const id = store.idIn(file, trace.id);
      const row = this.options.matcher.rowFor(id, rank);
      if (row === undefined) return;
      this.noteRow(row, imported);
      table.describe(row, (lacksTokens ? summariseOutline : summarise)(withPathLabels(trace, labels)));
      table.locate(row, { file, range, line, slot, rank, traceless: emptyEpisode !== undefined });
      this.setState(row, id, lacksTokens);
      if (ranges.length > 1) store.lineRanges.set(row, ranges);
      else store.lineRanges.delete(row);
      if (format.hasUntrustedNames) return;
      for (const name of [trace.rendererModel, trace.model]) if (name) store.models.add(name);
    });
  }
}
