import { sum } from '../support/lists';
import { summarise } from '../trace/summary';
import type { Trace } from '../trace/trace';
import type { ByteSource } from './lines';
import { type FileRecord, readRecords } from './records';
import { arrangeRows } from './rows';
import { readRunSettings } from './run-files';
import type { RolloutRow, Row, RowOrder, RunInfo, RunSettings, RunSource, Skipped } from './run-source';

export interface RunFiles {
  name: string;
  traces: ByteSource[];
  configs: ByteSource[];
  example?: RunInfo['example'];
}

interface Location {
  source: ByteSource;
  start: number;
  end: number;
  line: number;
  slot: number;
}

const SKIPPED_KEPT = 200;

/** Holds a summary and a byte range for each trace, and no tokens. It answers while it is still reading. */
export class RunIndex implements RunSource {
  /** Settles when every file has been read. */
  readonly done: Promise<void>;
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
    private readonly files: RunFiles,
  ) {
    this.done = this.readAll();
  }

  get isExample(): boolean {
    return this.files.example !== undefined;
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
      settings: this.settings,
      files: this.files.traces.length,
      rollouts: this.rollouts.length,
      groups: this.groups.size,
      bytesRead: this.bytesRead,
      bytesTotal: sum(this.files.traces, (source) => source.size),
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
    // A link can arrive before the index has reached its trace.
    while (!this.locations.has(traceId) && !this.indexed) await new Promise<void>((wake) => this.waiting.push(wake));
    const location = this.locations.get(traceId);
    if (!location) return null;
    const { source, start, end, line, slot } = location;
    return { bytes: await source.read(start, end), file: source.name, line, slot };
  }

  private arrange(order: RowOrder): Row[] {
    const key = JSON.stringify([order.column, order.descending, order.grouped, this.rollouts.length]);
    if (this.arranged?.key !== key) this.arranged = { key, rows: arrangeRows(this.rollouts, order) };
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
        this.bytesRead = readBefore + record.end;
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

  private add(source: ByteSource, { traces, emptyEpisode, skipped, start, end, line }: FileRecord): void {
    for (const cause of skipped) this.skip({ file: source.name, line, cause });
    (emptyEpisode ? [emptyEpisode] : traces).forEach((trace, slot) => {
      const order = this.rollouts.length + 1;
      const id = this.uniqueId(trace, order);
      const summary = summarise(trace);
      this.locations.set(id, { source, start, end, line: line ?? 1, slot });
      this.rollouts.push({ ...summary, kind: 'rollout', id, order });
      this.groups.add(summary.group ?? order);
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
