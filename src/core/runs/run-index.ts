import { reportOn } from '../checks/explain';
import type { RunReport, TraceContext, TraceReport } from '../checks/report';
import { at, sum } from '../support/lists';
import { Catalogue } from './catalogue';
import { parseFilter } from './filter';
import { Indexer, SMALL_RUN_BYTES } from './indexer';
import { openTrace } from './open-trace';
import type { Platform } from './platform';
import { Arrangement, TableView } from './queries';
import { type RunFiles, readRunSettings } from './run-files';
import { RunFindings, withPeers } from './run-findings';
import type { RowOrder, RunInfo, RunSource, Skipped } from './run-source';
import { searchRows } from './search';
import { stepsOf, tasksOf } from './statistics';

const SKIPPED_LISTED = 1000;
const SHORTEST_POLL_MS = 1000;
/** Polling and sorting each take at most a tenth of the time, however large the run or slow the file system. */
export const REST_FACTOR = 10;
const ARRANGEMENTS_KEPT = 4;
/** The columns that are whole as soon as the files are scanned. */
const QUICK_COLUMNS = /^(order|id|task|env|group|agent|step|reward|turns|forks|ok|truncated|outcome|zeroAdvantage)$/;

/** Holds a summary and a byte range for each trace, and no tokens. It answers while it is still reading. */
export class RunIndex implements RunSource {
  protected readonly catalogue: Catalogue;
  protected readonly indexer: Indexer;
  private reading?: Promise<void>;
  private indexed = false;
  private unreadConfigs: Skipped[] = [];
  private nextPoll = 0;
  private cachedView?: TableView;
  private counted?: { revision: number; counts: ReturnType<RunIndex['count']> };
  private arrangements: { key: string; revision: number; staleAt: number; rows: Arrangement }[] = [];
  private found?: { revision: number; staleAt: number; findings: RunFindings };
  private waiting: (() => void)[] = [];

  /** An index that `follows` its run measures in the background, and looks for changes whenever it is asked about. */
  constructor(
    readonly id: string,
    readonly files: RunFiles,
    platform: Platform = {},
    private readonly follows = true,
  ) {
    this.catalogue = new Catalogue(platform);
    this.indexer = new Indexer(this.catalogue);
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

  /** Reads whatever has been added, replaced or removed since the last look. */
  async refresh(): Promise<void> {
    await this.ready();
    const start = performance.now();
    this.nextPoll = Infinity;
    const listing = await this.files.relist?.().catch(() => undefined);
    const rest = Math.max(SHORTEST_POLL_MS, REST_FACTOR * (performance.now() - start));
    if (listing) await this.indexer.scan(listing);
    this.nextPoll = performance.now() + rest;
    if (this.follows) void this.indexer.measure().then(() => this.indexer.save(true));
  }

  has(traceId: string): boolean {
    return this.rowOf(traceId) !== undefined;
  }

  /** Whether the row stands for an episode that ended before any agent started. */
  isTraceless = (traceId: string) => this.catalogue.table.number('traceless', this.rowOf(traceId) ?? -1) === 1;

  /** Whether this run's own files give `name` as a model or tokenizer. */
  async namesModel(name: string): Promise<boolean> {
    return (
      !this.files.recording &&
      (this.catalogue.models.has(name) || Object.values(this.catalogue.settings).includes(name))
    );
  }

  async info(): Promise<RunInfo> {
    const { table, files, listed, models, settings } = this.catalogue;
    if (this.follows && this.indexed && this.files.relist && performance.now() >= this.nextPoll) void this.refresh();
    if (this.counted?.revision !== table.revision) this.counted = { revision: table.revision, counts: this.count() };
    const { hasTokens, ...counts } = this.counted.counts;
    const blamed = files.filter(
      ({ tentative, hasRows }) => !tentative || hasRows || (this.indexed && !counts.rollouts),
    );
    const skipped = [
      ...this.unreadConfigs,
      ...blamed.flatMap(({ name, skipped: own }) => own.map(({ line, cause }) => ({ file: name, line, cause }))),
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
      revision: table.revision,
      started: this.reading !== undefined,
      settings,
      tokenizer: hasTokens ? (settings.rendererModel ?? [...models][0] ?? settings.model) : undefined,
      files: listed.size,
      metrics: table.metrics,
      bytesRead: this.indexed ? bytesTotal : this.indexer.bytesRead,
      indexed: this.indexed,
      skippedCount: skipped.length + sum(blamed, ({ moreSkipped }) => moreSkipped),
      skipped: skipped.slice(0, SKIPPED_LISTED),
    };
  }

  async rows(order: RowOrder, offset: number, limit: number) {
    const rows = this.arrange(order);
    return { total: rows.entries.length, matching: rows.matching, rows: rows.page(offset, limit) };
  }

  async place(traceId: string, order: RowOrder) {
    const { table, files, sides, scattered, rangeOf } = this.catalogue;
    const { entries } = this.arrange(order);
    const own = this.rowOf(traceId);
    const row = own === undefined ? -1 : entries.indexOf(own);
    if (own === undefined || row < 0) return null;
    const neighbour = (step: number) =>
      table.ids[[entries[row + step], entries[row + 2 * step]].find((entry = -1) => entry >= 0) ?? -1];
    const file = table.number('file', own);
    const version = [
      file,
      files[file]?.generation,
      ...rangeOf(own),
      sides.get(traceId)?.length,
      scattered.get(own)?.length,
    ].join();
    return { row, version, previous: neighbour(-1), next: neighbour(1) };
  }

  async matching(filter: string): Promise<string[]> {
    await (parseFilter(filter).every(({ name = 'id' }) => QUICK_COLUMNS.test(name)) ? this.ready() : this.measured());
    return Array.from(this.view.filter(filter), (row) => at(this.catalogue.table.ids, row));
  }

  steps = async (filter: string) => stepsOf(this.view, filter);
  tasks = async (filter: string) => tasksOf(this.view, filter);

  async search(query: string, filter: string, from: number) {
    const searching = searchRows(
      this.catalogue,
      this.view.filter(filter),
      query,
      from,
      this.indexer.bytesTotal < SMALL_RUN_BYTES,
    );
    const page = await this.indexer.standAsideFor(searching);
    if (page.next !== null || this.indexed) return page;
    // The search has caught up with the scan.
    const next = Math.max(from, this.catalogue.table.length);
    await this.nextRows();
    return { ...page, next, progress: this.indexer.bytesRead / this.indexer.bytesTotal };
  }

  async record(traceId: string) {
    void this.ready();
    // A link can arrive before the index has reached its trace. A cached row waits until its file is known to be unchanged.
    const isSure = (row: number | undefined) => row !== undefined && this.indexer.isCurrent(row);
    while (!isSure(this.rowOf(traceId)) && !this.indexed) await this.nextRows();
    const read = async (row = this.rowOf(traceId)) =>
      row === undefined || Number.isNaN(this.catalogue.rangeOf(row)[0]) ? null : this.catalogue.recordOf(row);
    // The file may have been packed or replaced since the last look.
    return this.indexer.standAsideFor(read()).catch(async () => {
      await this.refresh();
      return read();
    });
  }

  async findings(filter: string): Promise<RunReport> {
    return this.currentFindings().report(this.view.filter(filter));
  }

  async context(traceId: string, model: string | undefined): Promise<TraceContext> {
    const { checker } = this.catalogue.platform;
    return {
      settings: checker?.settings ?? {},
      defaults: await checker?.files.defaultsOf(model ?? ''),
      inRun: this.currentFindings().forRow(this.rowOf(traceId) ?? -1),
    };
  }

  async check(traceId: string): Promise<TraceReport> {
    const record = await this.record(traceId);
    if (!record) throw new Error(`The run has no trace "${traceId}".`);
    const { platform, settings } = this.catalogue;
    const { trace, vocabulary, tokenizer } = await openTrace(record, traceId, settings, platform.checker?.findModel);
    return reportOn(trace, vocabulary, await this.context(traceId, tokenizer));
  }

  /** These rollouts, and those that the rules over groups and steps compare them with. */
  withPeers = (ids: string[]) => withPeers(this.catalogue.table, ids);

  async recheck(): Promise<void> {
    this.catalogue.platform.checker?.forget();
    this.indexer.remeasure(() => true);
    void this.measured();
  }

  /** While rows are changing, what was costly to work out is kept for a while. */
  private isFresh(kept: { revision: number; staleAt: number }): boolean {
    return (
      kept.revision === this.catalogue.table.revision ||
      ((!this.indexed || this.indexer.isMeasuring) && performance.now() < kept.staleAt)
    );
  }

  private stampSince(start: number) {
    const cost = performance.now() - start;
    return { revision: this.catalogue.table.revision, staleAt: cost > 50 ? start + REST_FACTOR * cost : 0 };
  }

  private currentFindings(): RunFindings {
    if (this.found && this.isFresh(this.found)) return this.found.findings;
    const start = performance.now();
    const findings = new RunFindings(this.catalogue.table, this.catalogue.platform.checker?.settings ?? {});
    this.found = { findings, ...this.stampSince(start) };
    return findings;
  }

  private get view(): TableView {
    void this.ready();
    const { table } = this.catalogue;
    if (this.cachedView?.revision !== table.revision)
      this.cachedView = new TableView(table, () => this.currentFindings());
    return this.cachedView;
  }

  private rowOf(traceId: string): number | undefined {
    const row = this.catalogue.table.rowOf(traceId);
    return row !== undefined && this.catalogue.table.isPresent(row) ? row : undefined;
  }

  private count() {
    const { table } = this.catalogue;
    const [files, groups, slots, measured, traceless] = (
      ['file', 'group', 'slot', 'measured', 'traceless'] as const
    ).map((name) => table.column(name));
    const seen = new Uint8Array(table.words.length);
    const counts = { rollouts: 0, groups: 0, episodes: 0, traces: 0, unmeasured: 0 };
    for (let row = 0; row < table.length; row++) {
      if (!((files?.[row] ?? -1) >= 0)) continue;
      const group = groups?.[row] ?? Number.NaN;
      counts.rollouts++;
      if (!seen[group]) counts.groups++;
      seen[group] = 1;
      if (!slots?.[row]) counts.episodes++;
      if (!traceless?.[row]) counts.traces++;
      if (measured?.[row] === 0) counts.unmeasured++;
    }
    return { ...counts, hasTokens: table.column('tokens').some((tokens) => tokens > 0) };
  }

  private arrange(order: RowOrder): Arrangement {
    const { view } = this;
    const key = JSON.stringify([order.column, order.descending, order.grouped, order.filter]);
    const start = performance.now();
    const kept = this.arrangements.find((each) => each.key === key && this.isFresh(each));
    if (kept) return kept.rows;
    const rows = new Arrangement(view, order);
    const made = { key, rows, ...this.stampSince(start) };
    this.arrangements = [made, ...this.arrangements.filter((each) => each.key !== key)].slice(0, ARRANGEMENTS_KEPT);
    return rows;
  }

  private async readAll(): Promise<void> {
    const [{ settings, skipped }] = await Promise.all([readRunSettings(this.files.configs), this.indexer.restore()]);
    this.catalogue.settings = settings;
    this.unreadConfigs = skipped;
    await this.indexer.scan(this.files.traces);
    if (this.indexer.bytesTotal < SMALL_RUN_BYTES) await this.indexer.measure();
    await this.indexer.save();
    this.indexed = true;
    this.nextPoll = performance.now() + SHORTEST_POLL_MS;
    this.catalogue.table.revision++;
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
