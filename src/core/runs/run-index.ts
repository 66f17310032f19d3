import { reportOn } from '../checks/explain';
import type { RunReport, TraceContext, TraceReport } from '../checks/report';
import { at, sum } from '../support/lists';
import { encodePlainData } from '../support/plain-data';
import { summarise } from '../trace/summary';
import type { Trace } from '../trace/trace';
import { ChangeJobs, noChangesYet } from './changes/job';
import type { ChangesQuery } from './changes/result';
import { type ScannedRun, scopeOf, scopeOfTwo } from './changes/sample';
import { type ByteRange, joinLines } from './files/source';
import { requiredParts, termsIn } from './filter-syntax';
import { mergeIgnored } from './ignored-keys';
import { type FileState, IndexStore, keyOf } from './index-store';
import { Indexer, SMALL_RUN_BYTES } from './indexer';
import { LentTokenizers } from './lent-tokenizers';
import { measurerOf } from './measurer';
import { Notebook, type NoteChange } from './notes';
import { type FindModel, openTrace, openTraces } from './open-trace';
import type { Platform } from './platform';
import { type Preview, previewOf } from './preview';
import type { Selected, TableView } from './queries';
import { QueryCache } from './query-cache';
import { loadPatterns } from './reading-terms';
import { Readings } from './readings';
import { type RunFile, type RunFiles, readRunSettings } from './run-files';
import { withPeers } from './run-findings';
import { membersOf, mismatchOf, mismatchTokensOf } from './run-mismatch';
import {
  countSkipped,
  firstSkipped,
  type RowOrder,
  type RunInfo,
  type RunSource,
  type Skipped,
  type TraceRecord,
} from './run-source';
import { searchTraces } from './search';
import { traceToSend } from './sent-trace';
import { axisOf, breakdownOf, countRows, stepsOf, tasksOf, unreadFor } from './statistics';
import { RowState } from './table';
import { throttled } from './watch';

const SKIPPED_LISTED = 1000;
const SHORTEST_POLL_MS = 1000;
/** A writer with a buffer can leave half a line for as long as a training step takes. */
const LONGEST_WRITER_PAUSE_MS = 10 * 60_000;
/** How long a query reads records before it answers with what is known. */
const READING_MS = 1000;
/** The columns that are whole as soon as the files are scanned. */
const QUICK_COLUMNS =
  /^(order|id|task|env|group|run|split|agent|step|reward|turns|ok|truncated|outcome|zeroAdvantage|text|tool|label)$/;

/** The runs that this thread has open, by id. Comparing two reads the records of both, which is too much to send between threads. */
const followed = new Map<string, WeakRef<RunIndex>>();

/** Holds a summary and a byte range for each trace, and no tokens. It answers while it is still reading. */
export class RunIndex implements RunSource {
  private readonly store: IndexStore;
  private readonly indexer: Indexer;
  private reading?: Promise<void>;
  private indexed = false;
  private readonly lent = new LentTokenizers();
  private readonly openedAt = Date.now();
  private unreadConfigs: Skipped[] = [];
  private readonly queries: QueryCache;
  private readonly readings: Readings;
  private readonly notebook: Notebook;
  private readonly changeJobs = new ChangeJobs();
  private givenModels?: FindModel;
  private counted?: { revision: number; counts: ReturnType<typeof countRows> };
  private waiting: (() => void)[] = [];
  private readonly pollFiles = throttled(
    async () => void this.update(await this.relist()).then(this.pollEdits),
    SHORTEST_POLL_MS,
  );
  /** Whoever asks for the notes, or filters by label, is told what is wrong with them. */
  private readonly loadNotes = () => this.notes().catch(() => undefined);
  private readonly pollNotes = throttled(this.loadNotes, SHORTEST_POLL_MS);
  private readonly pollEdits = throttled(() => this.verify());
  /** A trace that is still being recorded would otherwise be read again after every call. */
  private readonly pollCalls = throttled(() => this.measured());

  /** An index that `follows` its run measures in the background, and looks for changes when it is polled. */
  constructor(
    readonly id: string,
    readonly files: RunFiles,
    platform: Platform = {},
    private readonly follows = true,
  ) {
    if (follows) followed.set(id, new WeakRef(this));
    this.store = new IndexStore(platform);
    this.indexer = new Indexer(this.store);
    this.readings = new Readings(this.store.table);
    this.queries = new QueryCache(this.store, this.readings, () => !this.indexed || this.indexer.isMeasuring);
    this.notebook = new Notebook(platform.notes, (notes) =>
      this.readings.setLabels(notes.map(({ trace, labels }) => [trace, labels])),
    );
    this.indexer.onRows = () => this.wakeWaiting();
    if (files.recording?.live) {
      this.indexed = true;
      this.reading = Promise.resolve();
    }
    // Recordings pile up, so each waits until it is looked at.
    if (!files.recording) void this.ready();
  }

  /** Settles when every rollout has its row. */
  ready(): Promise<void> {
    this.reading ??= this.readAll();
    return this.reading;
  }

  /** Settles when every row has its token statistics too. */
  async measured(): Promise<void> {
    await this.ready();
    await this.indexer.measure();
    await this.indexer.save();
  }

  /** Reads whatever has been added, replaced or removed since the last scan. */
  async refresh(): Promise<void> {
    await this.ready();
    await this.update(await this.relist());
    await this.verify();
  }

  /** A scan reads only the new end of a file that grew. This reads the rest too, in case it was edited as well. */
  async verify(): Promise<void> {
    await this.ready();
    await this.indexer.verify();
    await this.indexer.save(this.follows);
  }

  /** Starts a look for changed files, unless the last was too recent. Cheap enough to call before every `info`. */
  async poll(): Promise<void> {
    if (!this.follows || !this.indexed) return;
    this.pollNotes();
    if (this.files.recording?.live) this.pollCalls();
    else if (this.files.relist && !this.indexer.isScanning) this.pollFiles();
  }

  /** For the writer of a live recording: adds a trace's row, or brings it up to date. */
  putRow(trace: Trace): void {
    const { table } = this.store;
    const row = table.rowOf(trace.id) ?? table.add(trace.id);
    table.describe(row, summarise(trace));
    if (!table.isPresent(row)) table.setState(row, RowState.unsaved);
  }

  /** For the writer of a live recording: adds a line of `file` to the record of a trace that has a row. */
  addLine(traceId: string, file: RunFile, range: ByteRange, line: number): void {
    const { table, files, listed, lineRanges } = this.store;
    const row = table.rowOf(traceId);
    if (row === undefined) return;
    if (!files.length) {
      this.store.addFile(file);
      listed.set(keyOf(file), file);
    }
    const ranges = lineRanges.get(row) ?? [];
    ranges.push(range);
    lineRanges.set(row, ranges);
    if (ranges.length === 1) table.locate(row, { file: 0, range, line, slot: 0 });
    else table.recordChanged(row);
    if (table.stateOf(row) === RowState.unsaved) table.setState(row, RowState.unmeasured);
  }

  has(traceId: string): boolean {
    return this.rowOf(traceId) !== undefined;
  }

  /** Whether the row stands for an episode that ended before any agent started. */
  isTraceless = (traceId: string) => this.store.table.number('traceless', this.rowOf(traceId) ?? -1) === 1;

  /** Whether this run's own files give `name` as a model or tokenizer. */
  async namesModel(name: string): Promise<boolean> {
    return !this.files.recording && (this.store.models.has(name) || Object.values(this.store.settings).includes(name));
  }

  async info(): Promise<RunInfo> {
    const { table, files, listed, models, settings, readErrors } = this.store;
    if (this.counted?.revision !== table.revision)
      this.counted = { revision: table.revision, counts: countRows(table) };
    const { hasTokens, ...counts } = this.counted.counts;
    const reported = files.filter(
      ({ tentative, hasRecords }) => !tentative || hasRecords || (this.indexed && !counts.rollouts),
    );
    const skipped: Skipped[] = [
      ...this.unreadConfigs,
      ...[...readErrors].map(([file, cause]) => ({ file: at(files, file).name, cause, isUnread: true as const })),
      ...reported.flatMap((file) => this.skippedIn(file)),
    ];
    const { name, example, recording } = this.files;
    const bytesTotal =
      this.indexer.bytesTotal || sum(listed.size ? listed.values() : this.files.traces, ({ size }) => size);
    return {
      id: this.id,
      name,
      example,
      recording,
      ...counts,
      bytesTotal,
      revision: table.revision + this.readings.revision,
      started: this.reading !== undefined,
      settings,
      tokenizer: hasTokens ? (settings.rendererModel ?? [...models][0] ?? settings.model) : undefined,
      files: listed.size,
      metrics: table.metrics,
      bytesRead: this.indexed ? bytesTotal : this.indexer.bytesRead,
      indexed: this.indexed,
      ignoredKeys: mergeIgnored(files.flatMap(({ ignoredKeys }) => ignoredKeys ?? [])),
      skippedCount: countSkipped(skipped) + sum(reported, ({ moreSkipped }) => moreSkipped),
      skipped: firstSkipped(skipped, SKIPPED_LISTED),
    };
  }

  async rows(order: RowOrder, offset: number, limit: number) {
    const rows = await this.arrange(order);
    return { total: rows.entries.length, matching: rows.matching, ...rows.doubts, rows: rows.page(offset, limit) };
  }

  async findRow(traceId: string, order: RowOrder) {
    const { table, rangeOf } = this.store;
    const { entries } = await this.arrange(order);
    const own = this.rowOf(traceId);
    const row = own === undefined ? -1 : entries.indexOf(own);
    if (own === undefined || row < 0) return null;
    const neighbour = (step: number) =>
      table.ids[[entries[row + step], entries[row + 2 * step]].find((entry = -1) => entry >= 0) ?? -1];
    const version = [table.number('version', own), ...rangeOf(own)].join();
    return { row, version, previous: neighbour(-1), next: neighbour(1) };
  }

  /** Settles when all that a query asks of the records is known, so that it answers in full. */
  async readAllFor(filter: string, plots?: string[], by?: string): Promise<void> {
    while (await this.readFor(filter, plots, by));
  }

  /** The rows that pass, once all that the filter asks about has been read. */
  async select(filter: string): Promise<Selected> {
    const terms = requiredParts(filter)?.flatMap(termsIn) ?? [];
    const { metrics } = this.store.table;
    const isQuick = terms.every(({ name = 'id' }) => QUICK_COLUMNS.test(name) && !metrics.includes(name));
    await (isQuick ? this.ready() : this.measured());
    await this.readAllFor(filter);
    return this.view.select(filter);
  }

  async matching(filter: string): Promise<string[]> {
    return Array.from((await this.select(filter)).rows, (row) => at(this.store.table.ids, row));
  }

  async steps(filter: string, plots: string[] = []) {
    await this.readFor(filter, plots);
    return stepsOf(this.view, filter, plots);
  }

  async breakdown(by: string | undefined, filter: string, plots: string[] = []) {
    await this.readFor(filter, plots, by);
    return breakdownOf(this.view, by, filter, plots);
  }

  async tasks(filter: string) {
    await this.readFor(filter);
    return tasksOf(this.view, filter);
  }

  async previews(traceIds: string[]): Promise<Preview[]> {
    const read = async () => {
      const previews: Preview[] = [];
      for await (const opened of this.open(traceIds))
        previews.push('error' in opened ? { prompt: '', reply: '', error: opened.error } : previewOf(opened));
      return previews;
    };
    return this.indexer.pauseFor(read());
  }

  notes = () => this.notebook.read();
  changeNotes = (change: NoteChange) => this.notebook.change(change);

  /** For an index that runs no checks, and so would have no tokenizer for `text` and `tool`. */
  decodeWith(findModel: FindModel): void {
    this.givenModels = findModel;
    this.readings.forget();
  }

  async lendTokenizer(key: string, model: string | undefined, table: Uint8Array): Promise<void> {
    if (model !== undefined && this.lent.keys[0] !== key) this.readings.forget();
    this.lent.add(key, model, table);
  }

  async search(query: string, filter: string, from: number, tokenizer?: string) {
    const { table, settings } = this.store;
    const lent = tokenizer ? [this.lent.named(tokenizer)] : [];
    await this.readAllFor(filter);
    const rows = this.view.filter(filter);
    const left = rows.filter((row) => row >= from);
    const ids = (function* () {
      for (const row of left) yield at(table.ids, row);
    })();
    const known = table.length;
    const wasIndexed = this.indexed;
    const traces = openTraces(this, { id: this.id, settings }, ids, this.modelFinder(lent));
    const { searched, ...found } = await this.indexer.pauseFor(searchTraces(traces, query));
    const page = {
      ...found,
      next: left[searched] ?? null,
      progress: 1 - (left.length - searched) / (rows.length || 1),
    };
    if (page.next !== null || wasIndexed) return page;
    // The search has caught up with the scan.
    const next = Math.max(from, known);
    if (!this.indexed) await this.nextRows();
    return { ...page, next, progress: this.indexer.bytesRead / this.indexer.bytesTotal };
  }

  async record(traceId: string): Promise<TraceRecord | null> {
    // Both are taken in one tick, so a call that is saved meanwhile is neither missed nor shown twice.
    const unsaved = this.files.unsavedLines?.(traceId) ?? [];
    const saved = await this.savedRecord(traceId);
    if (!unsaved.length) return saved;
    return {
      file: this.files.name,
      line: 1,
      slot: 0,
      ...saved,
      bytes: joinLines(saved ? [saved.bytes, ...unsaved] : unsaved),
    };
  }

  async trace(traceId: string, tokenizer?: string): Promise<Uint8Array | null> {
    const vocabulary = this.lent.vocabularyOf(tokenizer);
    const record = await this.record(traceId);
    return record && encodePlainData(await traceToSend(record, traceId, vocabulary));
  }

  /** The record as it is on disk, without a live recording's calls in flight. Its bytes may be put in `into`. */
  async savedRecord(traceId: string, into?: Uint8Array): Promise<TraceRecord | null> {
    void this.ready();
    // A link can arrive before the first scan has reached its trace.
    const isConfirmed = (row: number | undefined) => row !== undefined && this.indexer.isConfirmed(row);
    while (!this.indexed && !isConfirmed(this.rowOf(traceId))) await this.nextRows();
    const read = async (row = this.rowOf(traceId)) =>
      row === undefined || this.store.table.stateOf(row) === RowState.unsaved ? null : this.store.recordOf(row, into);
    // The file may have been compressed or replaced since the last scan.
    return this.indexer.pauseFor(read()).catch(async () => {
      await this.refresh();
      return read();
    });
  }

  async findings(filter: string): Promise<RunReport> {
    await this.readFor(filter);
    return this.queries.findings().report(this.view.filter(filter));
  }

  async mismatch(filter: string) {
    await this.readFor(filter);
    const { table } = this.store;
    const { keyOf, ...axis } = axisOf(table);
    const diagnosed = this.queries.findings().diagnosesOf(this.view.filter(filter));
    return mismatchOf(diagnosed, axis, (id) => keyOf(table.rowOf(id) ?? -1));
  }

  async mismatchTokens(filter: string) {
    await this.readFor(filter);
    const { settings, platform } = this.store;
    const members = membersOf(this.queries.findings().diagnosesOf(this.view.filter(filter)));
    const open = (ids: string[]) => openTraces(this, { id: this.id, settings }, ids, platform.checker?.findModel);
    return this.indexer.pauseFor(mismatchTokensOf(members, open));
  }

  async changes(query: ChangesQuery) {
    void this.ready();
    const other = query.against === undefined ? undefined : followed.get(query.against)?.deref();
    if (query.against !== undefined && !other)
      throw new Error(
        'These two runs are read in different places. Give both paths to the command, or drop both on the page.',
      );
    void other?.ready();
    const runs = other ? [other, this] : [this];
    const unindexed = runs.find(({ indexed }) => !indexed);
    if (unindexed) return unindexed.nextRows().then(() => noChangesYet(0));
    const lent = runs.map((run) => run.lent.keys.sort());
    const key = JSON.stringify([query.filter, query.before, query.after, query.against, lent]);
    const refuse = (side: string, term: string) =>
      new Error(`The side "${side}" holds several runs. Choose one with a filter for that side, such as ${term}.`);
    const findScope = () =>
      other ? scopeOfTwo([other.scanned, this.scanned], query, refuse) : scopeOf(this.scanned, query);
    return this.indexer.pauseFor(this.changeJobs.advance(key, findScope));
  }

  get scanned(): ScannedRun {
    const { table, platform } = this.store;
    const select = async (filter: string) => (await this.select(filter)).rows;
    return { table, select, open: (ids) => this.open(ids), checks: platform.checker?.settings };
  }

  async context(traceId: string, model: string | undefined): Promise<TraceContext> {
    const { checker } = this.store.platform;
    return {
      settings: checker?.settings ?? {},
      defaults: await checker?.files.defaultsOf(model ?? ''),
      inRun: this.queries.findings().forRow(this.rowOf(traceId) ?? -1),
    };
  }

  async check(traceId: string, tokenizer?: string): Promise<TraceReport> {
    const record = await this.record(traceId);
    if (!record) throw new Error(`The run has no trace "${traceId}".`);
    const { platform, settings } = this.store;
    const inRun = this.queries.findings().forRow(this.rowOf(traceId) ?? -1);
    if (tokenizer === undefined) return measurerOf(platform).report(record, traceId, settings, inRun);
    const vocabulary = this.lent.vocabularyOf(tokenizer);
    const opened = await openTrace(record, traceId, settings, async () => ({ vocabulary }));
    return reportOn(opened.trace, vocabulary, await this.context(traceId, opened.tokenizer));
  }

  /** These rollouts, and those that the rules over groups and steps compare them with. */
  withPeers = (ids: string[]) => withPeers(this.store.table, ids);

  async recheck(): Promise<void> {
    const { checker } = this.store.platform;
    checker?.forget();
    this.changeJobs.forget();
    this.readings.forget();
    await checker?.elsewhere?.forget();
    this.indexer.remeasure(() => true);
    void this.measured();
  }

  private get view(): TableView {
    void this.ready();
    return this.queries.view();
  }

  /** A file's age counts from when the run was opened, so what is said of its end changes only when the file does. */
  private skippedIn({ key, name, skipped }: FileState): Skipped[] {
    const modified = this.store.listed.get(key)?.modified ?? 0;
    const mayGrow = this.follows && this.files.relist && modified > this.openedAt - LONGEST_WRITER_PAUSE_MS;
    return skipped.map(({ line, cause, count, isUnread }) => ({
      file: name,
      line,
      cause,
      ...(count && { count }),
      ...(isUnread && { isUnread }),
      ...(mayGrow && cause.includes(' is cut off ') && { mayBeFinished: true }),
    }));
  }

  private rowOf(traceId: string): number | undefined {
    const row = this.store.table.rowOf(traceId);
    return row !== undefined && this.store.table.isPresent(row) ? row : undefined;
  }

  private async arrange(order: RowOrder) {
    void this.ready();
    await this.readFor(order.filter);
    return this.queries.arrange(order);
  }

  private modelFinder(lent = this.lent.all): FindModel {
    return async (name) => {
      const vocabulary = lent.find(({ model }) => model === (name ?? ''))?.vocabulary;
      return vocabulary
        ? { vocabulary }
        : ((await (this.givenModels ?? this.store.platform.checker?.findModel)?.(name)) ?? {});
    };
  }

  private open(traceIds: string[]) {
    return openTraces(this, { id: this.id, settings: this.store.settings }, traceIds, this.modelFinder());
  }

  /** Reads, for a moment, the records that a query's `text` and `tool` terms ask about. False if there were none left. */
  private async readFor(filter: string, plots: string[] = [], by?: string): Promise<boolean> {
    const namesLabels = [filter, ...plots].some((text) => /(^|[\s(!-])label\s*[:=!]/.test(text)) || by === 'label';
    if (namesLabels) await this.notes();
    if (![filter, ...plots, by].some((text) => /\b(text|tool)\b/.test(text ?? ''))) return false;
    await loadPatterns([filter, ...plots]);
    const deadline = performance.now() + READING_MS;
    const open = async (row: number) => {
      const { value } = await this.open([at(this.store.table.ids, row)]).next();
      return 'trace' in value ? value : undefined;
    };
    let hasRead = false;
    for (const find of [() => this.view.select(filter).unread, () => unreadFor(this.view, filter, plots, by)]) {
      const unread = find();
      if (!unread.rows.length) continue;
      hasRead = true;
      await this.indexer.pauseFor(this.readings.read(unread, open, deadline));
    }
    return hasRead;
  }

  /** A folder that cannot be listed just now is taken to be unchanged. */
  private async relist(): Promise<RunFile[] | undefined> {
    return this.files.relist?.().catch(() => undefined);
  }

  private async update(listing: RunFile[] | undefined): Promise<void> {
    if (this.unreadConfigs.length) await this.readConfigs();
    if (listing) await this.indexer.scan(listing);
    if (this.follows) void this.indexer.measure().then(() => this.indexer.save(true));
  }

  private async readConfigs(): Promise<void> {
    const { traces, configs } = this.files;
    const folders = new Set(traces.flatMap(({ run, tentative }) => (run && !tentative ? run.folder : [])));
    const { settings, skipped } = await readRunSettings(configs, folders.size ? [...folders] : undefined);
    if (skipped.length < this.unreadConfigs.length) {
      this.indexer.remeasure(() => true);
      this.store.table.revision++;
    }
    this.store.settings = settings;
    this.unreadConfigs = skipped;
  }

  private async readAll(): Promise<void> {
    await Promise.all([this.readConfigs(), this.indexer.restore(), this.loadNotes()]);
    await this.indexer.scan(this.files.traces);
    if (this.follows) await this.indexer.verify();
    if (this.indexer.bytesTotal < SMALL_RUN_BYTES) await this.indexer.measure();
    await this.indexer.save();
    this.indexed = true;
    this.store.table.revision++;
    this.wakeWaiting();
    if (this.follows) void this.measured();
  }

  private nextRows(): Promise<void> {
    return new Promise((wake) => this.waiting.push(wake));
  }

  private wakeWaiting(): void {
    for (const wake of this.waiting.splice(0)) wake();
  }
}
