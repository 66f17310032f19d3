import { checkTrace } from '../checks/check';
import { at, sum } from '../support/lists';
import { errorText } from '../support/words';
import { summarise } from '../trace/summary';
import { type Catalogue, keyOf } from './catalogue';
import { FileScan } from './file-scan';
import { readCatalogue, writeCatalogue } from './index-cache';
import { openTrace } from './open-trace';
import { describePlace } from './pick-trace';
import type { RunFile } from './run-files';
import { storeCheck } from './run-findings';

/** A run smaller than this is read in full at once, and is not worth a cache. */
export const SMALL_RUN_BYTES = 16 * 2 ** 20;
const LONGEST_TURN_MS = 20;
/** Long enough for the next page of a search to be asked for. */
const STAND_ASIDE_MS = 50;
const SAVE_INTERVAL_MS = 30_000;

const stampOf = ({ size, modified, request, metadata }: RunFile) =>
  `${size} ${modified} ${request?.modified} ${metadata?.modified}`;

/** Brings a catalogue up to date with its files: first a row for each rollout, then what needs its tokens. */
export class Indexer {
  bytesRead = 0;
  bytesTotal = 0;
  /** Called whenever there may be new rows. */
  onRows = () => {};
  private turnStarted = 0;
  private saved = { revision: 0, at: performance.now() };
  private scanning: Promise<void> = Promise.resolve();
  private measuring?: Promise<void>;
  private awaited?: Promise<unknown>;

  constructor(private readonly catalogue: Catalogue) {}

  get isMeasuring(): boolean {
    return this.measuring !== undefined;
  }

  /** Whether a row was read from its file as that now is. */
  isCurrent(row: number): boolean {
    const { table, files, listed } = this.catalogue;
    const state = files[table.number('file', row)];
    const stored = state && listed.get(state.key);
    return stored !== undefined && (state?.stamp === undefined || state.stamp === stampOf(stored));
  }

  async restore(): Promise<void> {
    const bytes = await this.catalogue.platform.cache?.read();
    if (bytes) readCatalogue(this.catalogue, bytes);
    this.saved.revision = this.catalogue.table.revision;
    const { checker } = this.catalogue.platform;
    if (checker)
      this.remeasure(
        (row) =>
          checker.key !== this.catalogue.checkedWith || Number.isNaN(this.catalogue.table.number('notChecked', row)),
      );
  }

  remeasure(isDue: (row: number) => boolean): void {
    const { table, platform } = this.catalogue;
    for (let row = 0; row < table.length; row++)
      if (table.number('measured', row) === 1 && table.isPresent(row) && isDue(row)) table.set('measured', row, 0);
    this.catalogue.checkedWith = platform.checker?.key;
  }

  scan(listing: RunFile[]): Promise<void> {
    this.scanning = this.scanning.then(() => this.scanChanged(listing));
    return this.scanning;
  }

  /** Reads each unmeasured rollout in full. It stands aside while files are scanned. */
  measure(): Promise<void> {
    const before = this.catalogue.table.revision;
    this.measuring ??= this.measureAll().finally(() => {
      this.measuring = undefined;
      // An order that was kept while rows changed is asked for again only if the revision moves.
      if (this.catalogue.table.revision !== before) this.catalogue.table.revision++;
    });
    return this.measuring;
  }

  /** Holds back the measuring while a reader waits for `work`. */
  standAsideFor<T>(work: Promise<T>): Promise<T> {
    if (!this.isMeasuring) return work;
    const rest = () => new Promise((resolve) => setTimeout(resolve, STAND_ASIDE_MS));
    this.awaited = work.then(rest, rest);
    return work;
  }

  private async scanChanged(listing: RunFile[]): Promise<void> {
    const { catalogue } = this;
    const before = catalogue.listed;
    // An unchanged file keeps its old entry, and with it whatever was opened.
    const isSame = (file: RunFile, old: RunFile | undefined): old is RunFile =>
      old?.name === file.name && stampOf(old) === stampOf(file);
    catalogue.listed = new Map(
      listing.map((file) => [keyOf(file), [before.get(keyOf(file))].find((old) => isSame(file, old)) ?? file]),
    );
    this.bytesTotal = sum(listing, ({ size }) => size);
    const known = new Map(catalogue.files.map(({ key }, file) => [key, file]));
    const quick = this.bytesTotal >= SMALL_RUN_BYTES;
    let done = 0;
    for (const [key, stored] of catalogue.listed) {
      const file = known.get(key) ?? catalogue.addFile(stored);
      const state = at(catalogue.files, file);
      const onProgress = (share: number | undefined) => {
        // How far a compressed stream has come is not known, so it is guessed from the usual ratio.
        this.bytesRead = Math.max(
          this.bytesRead,
          Math.floor(
            done + (share === undefined ? Math.min(0.95 * stored.size, state.scannedTo / 7) : share * stored.size),
          ),
        );
        this.onRows();
        return this.giveWay();
      };
      if (state.stamp !== stampOf(stored)) await new FileScan(catalogue, file, { quick, onProgress }).run();
      Object.assign(state, { stamp: stampOf(stored), name: stored.name });
      done += stored.size;
    }
    // Last, so that a live trace has been replaced by its finished copy before its own file's rows go.
    catalogue.files.forEach((state, file) => {
      if (catalogue.listed.has(state.key) || state.stamp === undefined) return;
      new FileScan(catalogue, file, { quick, onProgress: async () => undefined }).forget();
      state.stamp = undefined;
    });
    this.bytesRead = this.bytesTotal;
  }

  private async measureAll(): Promise<void> {
    const { catalogue } = this;
    const { table } = catalogue;
    const nextFrom = (row: number) => table.column('measured').indexOf(0, row);
    await this.scanning;
    // One sweep: a row that is due again behind it waits for the next look.
    for (let row = nextFrom(0); row >= 0; row = nextFrom(row + 1)) {
      // Set first, so that an annotation which arrives meanwhile can ask for it again.
      table.set('measured', row, 1);
      if (table.isPresent(row)) await this.measureRow(row);
      await this.giveWay();
      while (this.awaited) await this.takeAwaited();
      await this.scanning;
      if (performance.now() - this.saved.at > SAVE_INTERVAL_MS) await this.save();
    }
  }

  private takeAwaited(): Promise<unknown> | undefined {
    const { awaited } = this;
    this.awaited = undefined;
    return awaited;
  }

  private async measureRow(row: number): Promise<void> {
    const { catalogue } = this;
    const { table } = catalogue;
    const file = table.number('file', row);
    const line = table.number('line', row);
    const start = table.number('start', row);
    const isUnmoved = () => table.number('file', row) === file && table.number('start', row) === start;
    try {
      const { checker } = catalogue.platform;
      const record = await catalogue.recordOf(row);
      const opened = await openTrace(record, at(table.ids, row), catalogue.settings, checker?.findModel);
      if (!isUnmoved()) return;
      table.describe(row, summarise(opened.trace));
      if (checker) storeCheck(table, row, checkTrace(opened.trace, opened, checker.settings));
      else table.set('notChecked', row, null);
    } catch (error) {
      if (!isUnmoved()) return;
      const { name, countsRecords } = at(catalogue.files, file);
      catalogue.skip(
        file,
        line,
        errorText(error)
          .replace(`${describePlace({ file: name, line, countsRecords })}: `, '')
          .replace(/\.$/, ''),
      );
      table.set('file', row, null);
    }
  }

  /** Lets the thread answer whoever is waiting for rows. */
  private async giveWay(): Promise<void> {
    if (performance.now() - this.turnStarted < LONGEST_TURN_MS) return;
    await new Promise((resolve) => (globalThis.setImmediate ?? setTimeout)(resolve));
    this.turnStarted = performance.now();
  }

  /** With `unlessRecent`, a run that keeps growing is not written out at every look. */
  async save(unlessRecent = false): Promise<void> {
    const { table, platform } = this.catalogue;
    const isRecent = this.saved.revision > 0 && performance.now() - this.saved.at < SAVE_INTERVAL_MS;
    if (table.revision === this.saved.revision || this.bytesTotal < SMALL_RUN_BYTES || (unlessRecent && isRecent))
      return;
    this.saved = { revision: table.revision, at: performance.now() };
    await platform.cache?.write(writeCatalogue(this.catalogue));
  }
}
