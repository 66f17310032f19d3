import { describeLocation } from '../formats/pick-trace';
import { at, sum } from '../support/lists';
import { errorText } from '../support/words';
import { FileScan } from './file-scan';
import { ReadError } from './files/source';
import { readIndex, writeIndex } from './index-cache';
import { hasStamp, type IndexStore, keyOf, labelledAs, stampOf, unreadState } from './index-store';
import { type Measured, measureAll } from './measure-all';
import { measurerOf, type Rollout } from './measurer';
import { canResume, isUnedited } from './resume';
import { RowMatcher } from './row-matcher';
import { type RunFile, sizeWithParts } from './run-files';
import { storeCheck } from './run-findings';
import { RowState } from './table';

/** A run smaller than this is read in full at once, and is not worth a cache. */
export const SMALL_RUN_BYTES = 16 * 2 ** 20;
const LONGEST_BLOCKING_MS = 20;
/** Long enough for the next page of a search to be asked for. */
const PAUSE_MS = 50;
const SAVE_INTERVAL_MS = 30_000;
const USUAL_COMPRESSION_RATIO = 7;

/** A row to be measured, with the version of its record at the time. */
interface DueRow {
  row: number;
  version: number;
}

/** Brings a store up to date with its files. A scan gives each rollout its row; measuring then reads its tokens. */
export class Indexer {
  bytesRead = 0;
  bytesTotal = 0;
  isScanning = false;
  /** Called whenever there may be new rows. */
  onRows = () => {};
  private lastYield = 0;
  private saved = { revision: 0, at: performance.now() };
  /** Scans and saves run one at a time, so that half a scan is never cached. */
  private queue: Promise<unknown> = Promise.resolve();
  private matcher?: RowMatcher;
  private measuring?: Promise<void>;
  /** The checker has changed during a pass, whose threads still have the old one. */
  private mustRestart = false;
  private pause?: Promise<unknown>;

  constructor(private readonly store: IndexStore) {}

  get isMeasuring(): boolean {
    return this.measuring !== undefined;
  }

  /** False for a row from the cache, or from a file that has changed, until a scan has confirmed it. */
  isConfirmed(row: number): boolean {
    return this.matcher?.unconfirmed.has(row) === false;
  }

  async restore(): Promise<void> {
    const { table, platform } = this.store;
    const bytes = await platform.cache?.read();
    if (bytes) readIndex(this.store, bytes);
    this.saved.revision = table.revision;
    if (!platform.checker) return;
    const isSameChecker = platform.checker.key === this.store.checkedWith;
    this.remeasure((row) => !isSameChecker || !table.hasFindings(row));
  }

  remeasure(isDue: (row: number) => boolean): void {
    const { table, platform } = this.store;
    for (let row = 0; row < table.length; row++) if (isDue(row)) table.markDue(row);
    this.store.checkedWith = platform.checker?.key;
    this.mustRestart = true;
  }

  scan(listing: RunFile[]): Promise<void> {
    return this.enqueue(async () => {
      this.isScanning = true;
      await this.scanChanged(listing);
      this.isScanning = false;
    });
  }

  /** Looks for edits in the parts that resumed scans passed over, and scans each edited file from its start. */
  async verify(): Promise<void> {
    const { store } = this;
    let foundEdit = false;
    for (const [file, state] of store.files.entries()) {
      const { stamp } = state;
      if (!state.unverified || !stamp) continue;
      // A file that cannot be read now stays unverified, and is tried again.
      const isSame = await isUnedited(store, file).catch(() => undefined);
      if (isSame && state.stamp === stamp) {
        state.unverified = false;
        store.table.revision++;
      }
      if (isSame !== false) continue;
      foundEdit = true;
      await this.enqueue(async () => Object.assign(state, { stamp: undefined, ends: undefined }));
    }
    if (foundEdit) await this.scan([...store.listed.values()]);
  }

  /** Reads in full each rollout that is due. It waits while files are scanned. */
  measure(): Promise<void> {
    const before = this.store.table.revision;
    this.measuring ??= this.measureDue().finally(() => {
      this.measuring = undefined;
      // Sorted orders are reused while rows change, so the page needs a new revision to ask for the final one.
      if (this.store.table.revision !== before) this.store.table.revision++;
    });
    return this.measuring;
  }

  /** Pauses the measuring while a user waits for `work`. */
  pauseFor<T>(work: Promise<T>): Promise<T> {
    if (!this.isMeasuring) return work;
    const rest = () => new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
    const pause = work.then(rest, rest).then(() => {
      if (this.pause === pause) this.pause = undefined;
    });
    this.pause = pause;
    return work;
  }

  /** With `unlessRecent`, a run that keeps growing is not written out after every scan. */
  save(unlessRecent = false): Promise<void> {
    return this.enqueue(async () => {
      const { table, platform } = this.store;
      const isRecent = this.saved.revision > 0 && performance.now() - this.saved.at < SAVE_INTERVAL_MS;
      if (table.revision === this.saved.revision || this.bytesTotal < SMALL_RUN_BYTES || (unlessRecent && isRecent))
        return;
      this.saved = { revision: table.revision, at: performance.now() };
      await platform.cache?.write(writeIndex(this.store));
    });
  }

  private enqueue<T>(work: () => Promise<T>): Promise<T> {
    const result = this.queue.then(work);
    this.queue = result.catch(() => undefined);
    return result;
  }

  private async scanChanged(listing: RunFile[]): Promise<void> {
    const { store } = this;
    const before = store.listed;
    store.listed = new Map();
    for (const file of listing) {
      // An unchanged file keeps its old entry, and with it whatever was opened.
      const old = before.get(keyOf(file));
      store.listed.set(keyOf(file), old?.name === file.name && hasStamp(file, stampOf(old)) ? old : file);
    }
    this.bytesTotal = sum(listing, sizeWithParts);
    const known = new Map(store.files.map(({ key }, file) => [key, file]));
    const files = [...store.listed].map(([key, source]) => known.get(key) ?? store.addFile(source));

    const rereadFrom = await this.prepareFiles();
    const matcher = new RowMatcher(store.table, rereadFrom);
    this.matcher = matcher;
    let done = 0;
    for (const file of files) {
      if (rereadFrom.has(file)) await this.scanFile(file, matcher, done);
      done += sizeWithParts(store.sourceOf(file));
    }
    matcher.removeUnconfirmed();
    this.bytesRead = this.bytesTotal;
  }

  /**
   * Gives the offset from which each changed or missing file is to be read again, and forgets what was known from there on.
   * All files are prepared before any is scanned, so that a rollout which has moved between them is not taken for a repeat.
   */
  private async prepareFiles(): Promise<Map<number, number>> {
    const { store } = this;
    const rereadFrom = new Map<number, number>();
    for (const [file, old] of store.files.entries()) {
      const source = store.listed.get(old.key);
      if (source ? hasStamp(source, old.stamp) : old.isGone) {
        old.name = source?.name ?? old.name;
        continue;
      }
      try {
        const resumes = source && old.labelled === labelledAs(source) && (await canResume(store, file));
        const state = resumes ? { ...old, unverified: true } : { ...unreadState(old), isGone: !source };
        store.files[file] = {
          ...state,
          name: source?.name ?? old.name,
          tentative: source?.tentative,
          runFolder: source?.run?.folder,
          labelled: source && labelledAs(source),
          skipped: state.skipped.filter(({ provisional }) => !provisional),
        };
        rereadFrom.set(file, state.scannedTo);
        if (source) continue;
        store.readErrors.delete(file);
        store.table.revision++;
      } catch (error) {
        // Its rows stay, so that a passing fault does not cost a scan of the whole file.
        store.failedToRead(file, errorText(error));
      }
    }
    for (const [id, records] of rereadFrom.size ? store.related : []) {
      const kept = records.filter(([file, start]) => start < (rereadFrom.get(file) ?? Infinity));
      if (kept.length < records.length) store.setRelated(id, kept);
    }
    return rereadFrom;
  }

  private async scanFile(file: number, matcher: RowMatcher, bytesBefore: number): Promise<void> {
    const { store } = this;
    const source = store.sourceOf(file);
    const state = at(store.files, file);
    if (source.fault) return store.failedToRead(file, source.fault);
    const onProgress = (share: number | undefined) => {
      const guess = Math.min(0.95 * source.size, state.scannedTo / USUAL_COMPRESSION_RATIO);
      this.bytesRead = Math.max(
        this.bytesRead,
        Math.floor(bytesBefore + (share === undefined ? guess : share * source.size)),
      );
      this.onRows();
      return this.yieldThread();
    };
    try {
      const outlines = this.bytesTotal >= SMALL_RUN_BYTES;
      await new FileScan(store, file, await store.readerOf(file), { matcher, outlines, onProgress }).run();
    } catch (error) {
      if (error instanceof ReadError) return store.failedToRead(file, error.message);
      if (source.size) store.giveUp(file, errorText(error));
      else store.skip(file, undefined, errorText(error), true);
    }
    state.stamp = stampOf(source);
    store.readErrors.delete(file);
    store.table.revision++;
  }

  /** One pass in row order. A row that becomes due behind it is measured in the next pass. */
  private async measureDue(): Promise<void> {
    const { store } = this;
    const { table, platform } = store;
    await this.queue;
    this.mustRestart = false;
    const load = async ({ row }: DueRow, into?: Uint8Array): Promise<Rollout> => [
      await store.recordOf(row, into),
      at(table.ids, row),
      store.settings,
    ];
    const threads = (platform.startThreads && this.isMuchDue() && platform.startThreads()) || [];
    for await (const [due, measured] of measureAll(this.dueRows(), load, measurerOf(platform), threads)) {
      if (this.mustRestart) break;
      this.storeMeasured(due, measured);
      await this.yieldThread();
      while (this.pause) await this.pause;
      if (performance.now() - this.saved.at > SAVE_INTERVAL_MS) await this.save();
      await this.queue;
    }
    if (this.mustRestart) await this.measureDue();
  }

  private *dueRows(): Generator<DueRow> {
    const { table, readErrors } = this.store;
    for (let row = 0; row < table.length; row++)
      if (table.isDue(row) && !readErrors.has(table.number('file', row)))
        yield { row, version: table.number('version', row) };
  }

  /** Whether there is enough to repay starting threads. Not every container counts a range in bytes, so it goes by rows. */
  private isMuchDue(): boolean {
    let bytes = 0;
    for (const _row of this.dueRows()) {
      bytes += this.bytesTotal / this.store.table.length;
      if (bytes >= SMALL_RUN_BYTES) return true;
    }
    return false;
  }

  private storeMeasured({ row, version }: DueRow, measured: Measured): void {
    const { store } = this;
    const { table } = store;
    if (table.number('version', row) !== version || !table.isPresent(row)) return;
    if (!('error' in measured)) {
      const { summary, checked } = measured;
      table.describe(row, summary);
      if (checked) storeCheck(table, row, checked);
      table.setState(row, checked ? RowState.checked : RowState.measured);
      return;
    }
    // A scan that has begun meanwhile knows better what became of the record.
    if (this.isScanning) return;
    const { error } = measured;
    const file = table.number('file', row);
    if (error instanceof ReadError) {
      store.failedToRead(file, error.message);
      return;
    }
    const line = table.number('line', row);
    const { name, countsRecords } = at(store.files, file);
    const location = describeLocation({ file: name, line, countsRecords });
    store.skip(file, line, errorText(error).replace(`${location}: `, '').replace(/\.$/, ''));
    table.setState(row, RowState.removed);
  }

  /** Lets the thread answer whoever is waiting for rows. */
  private async yieldThread(): Promise<void> {
    if (performance.now() - this.lastYield < LONGEST_BLOCKING_MS) return;
    await new Promise((resolve) => (globalThis.setImmediate ?? setTimeout)(resolve));
    this.lastYield = performance.now();
  }
}
