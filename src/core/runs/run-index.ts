import { sum } from '../support/lists';
import { summarise } from '../trace/summary';
import type { Trace } from '../trace/trace';
import { compileFilter } from './filter';
import { type ByteRange, type ByteSource, readRanges } from './lines';
import { type FileRecord, readRecords } from './records';
import { arrangeRows } from './rows';
import { readRunSettings } from './run-files';
import type { RolloutRow, Row, RowOrder, RunInfo, RunSettings, RunSource, Skipped } from './run-source';

export interface RunFiles {
  name: string;
  traces: ByteSource[];
  configs: ByteSource[];
  example?: RunInfo['example'];
  recording?: RunInfo['recording'];
}

interface Location {
  source: ByteSource;
  ranges: ByteRange[];
  line: number;
  slot: number;
}

const SKIPPED_KEPT = 200;

/** Holds a summary and a byte range for each trace, and no tokens. It answers while it is still reading. */
export class RunIndex implements RunSource {
  private reading?: Promise<void>;
  private revision = 0;
  private readonly positions = new Map<string, number>();
  private readonly rollouts: RolloutRow[] = [];
  private readonly locations = new Map<string, Location>();
  private readonly groups = new Set<string | number>();
  private readonly skipped: Skipped[] = [];
  private readonly models = new Set<string>();
  private skippedCount = 0;
  private settings: RunSettings = {};
  private bytesRead = 0;
  private indexed = false;
  private arranged?: { key: string; rows: Row[] };
  private waiting: (() => void)[] = [];

  constructor(
    readonly id: string,
    readonly files: RunFiles,
  ) {
    this.indexed = files.recording?.live === true;
    // Recordings pile up, so each waits until it is looked at.
    if (!files.recording) void this.done;
  }

  /** Settles when every file has been read. */
  get done(): Promise<void> {
    this.reading ??= this.readAll();
    return this.reading;
  }

  has(traceId: string): boolean {
    return this.positions.has(traceId);
  }

  /** Adds a trace's row, or brings it up to date. */
  list(trace: Trace, id = trace.id): void {
    const position = this.positions.get(id) ?? this.rollouts.length;
    const summary = summarise(trace);
    this.positions.set(id, position);
    this.rollouts[position] = { ...summary, kind: 'rollout', id, order: position + 1 };
    this.groups.add(summary.group ?? position);
    this.revision++;
  }

  /** Adds a line to a trace that is still being written. */
  locate(traceId: string, source: ByteSource, range: ByteRange, line: number): void {
    const location = this.locations.get(traceId) ?? { source, ranges: [], line, slot: 0 };
    location.ranges.push(range);
    this.locations.set(traceId, location);
    this.bytesRead = source.size;
  }

  /** Whether this run's own files give `name` as a model or tokenizer. */
  namesModel(name: string): boolean {
    return this.models.has(name) || Object.values(this.settings).includes(name);
  }

  async info(): Promise<RunInfo> {
    return {
      id: this.id,
      name: this.files.name,
      example: this.files.example,
      recording: this.files.recording,
      revision: this.revision,
      started: this.indexed || this.reading !== undefined,
      settings: this.settings,
      files: this.files.traces.length,
      rollouts: this.rollouts.length,
      groups: this.groups.size,
      bytesRead: this.bytesRead,
      bytesTotal: sum(this.files.traces, (source) => source.size) || this.bytesRead,
      indexed: this.indexed,
      skippedCount: this.skippedCount,
      skipped: this.skipped,
    };
  }

  async rows(order: RowOrder, offset: number, limit: number) {
    const rows = this.arrange(order);
    return { total: rows.length, rows: rows.slice(offset, offset + limit) };
  }

  async place(traceId: string, order: RowOrder) {
    const rows = this.arrange(order);
    const row = rows.findIndex((each) => each.kind === 'rollout' && each.id === traceId);
    if (row < 0) return null;
    const neighbour = (step: number) =>
      [rows[row + step], rows[row + 2 * step]].find((each) => each?.kind === 'rollout');
    return { row, previous: neighbour(-1)?.id, next: neighbour(1)?.id };
  }

  async record(traceId: string) {
    void this.done;
    // A link can arrive before the index has reached its trace.
    while (!this.locations.has(traceId) && !this.indexed) await new Promise<void>((wake) => this.waiting.push(wake));
    const location = this.locations.get(traceId);
    if (!location) return null;
    const { source, ranges, line, slot } = location;
    return { bytes: await readRanges(source, ranges), file: source.name, line, slot };
  }

  async matching(filter: string): Promise<string[]> {
    await this.done;
    return this.filtered(filter).map(({ id }) => id);
  }

  private filtered(filter = ''): RolloutRow[] {
    const names = Object.keys(this.rollouts[0] ?? {});
    return this.rollouts.filter(
      compileFilter(
        filter,
        (name) => (names.includes(name) ? (row: RolloutRow) => row[name as keyof RolloutRow] : undefined),
        names,
      ),
    );
  }

  private arrange(order: RowOrder): Row[] {
    void this.done;
    const key = JSON.stringify([order.column, order.descending, order.grouped, order.filter, this.revision]);
    if (this.arranged?.key !== key) this.arranged = { key, rows: arrangeRows(this.filtered(order.filter), order) };
    return this.arranged.rows;
  }

  private async readAll(): Promise<void> {
    const { settings, skipped } = await readRunSettings(this.files.configs);
    this.settings = settings;
    for (const config of skipped) this.skip(config);
    for (const source of this.files.traces) {
      const readBefore = this.bytesRead;
      for await (const record of readRecords(source)) {
        this.add(source, record);
        this.bytesRead = readBefore + (record.ranges[0]?.[1] ?? 0);
        this.wakeWaiting();
      }
      this.bytesRead = readBefore + source.size;
    }
    this.indexed = true;
    this.wakeWaiting();
  }

  private wakeWaiting(): void {
    for (const wake of this.waiting.splice(0)) wake();
  }

  private add(source: ByteSource, { traces, emptyEpisode, skipped, ranges, line }: FileRecord): void {
    for (const cause of skipped) this.skip({ file: source.name, line, cause });
    (emptyEpisode ? [emptyEpisode] : traces).forEach((trace, slot) => {
      const id = this.uniqueId(trace, this.rollouts.length + 1);
      this.list(trace, id);
      this.locations.set(id, { source, ranges, line: line ?? 1, slot });
      // Any client of the proxy can put a name in a recording, so those never open a path.
      if (this.files.recording) return;
      for (const name of [trace.rendererModel, trace.model]) if (name) this.models.add(name);
    });
  }

  /** A repeated id keeps both rollouts: the later one is told apart by its place in the run. */
  private uniqueId({ id }: Trace, order: number): string {
    return this.locations.has(id) ? `${id}~${order}` : id;
  }

  private skip(skipped: Skipped): void {
    if (this.skippedCount++ < SKIPPED_KEPT) this.skipped.push(skipped);
  }
}
