import { importRecord } from '../formats';
import { envelope } from '../formats/json-record';
import { isRecording, quotedTraceId } from '../recordings/line';
import { concatBytes, findBytes, fromUtf8, toByteString, toUtf8 } from '../support/bytes';
import { tryParseJson } from '../support/json';
import { at } from '../support/lists';
import { byteSize, errorText, integer } from '../support/words';
import type { Catalogue, FileState, SideRecord } from './catalogue';
import type { Content } from './files/content';
import type { Line } from './files/lines';
import { type ByteRange, MAX_RECORD_BYTES, readRanges, startsWith } from './files/source';
import { withPlace } from './pick-trace';
import { quickScan, type Scanned, scannedFrom } from './quick-scan';
import { placeByPath } from './run-files';

export interface ScanOptions {
  /** Leaves token arrays for later. */
  quick: boolean;
  /** Called between batches with the share of the file that is read. The scan waits for it. */
  onProgress(share: number | undefined): Promise<void>;
}

const FINGERPRINT_BYTES = 256;
/** After this many lines in a row that hold no record, the file is taken to be something else. */
const PATIENCE = { usual: 100_000, tentative: 20 };

const RECORDS_PARTED_BY_CR = toUtf8('}\r{');

const isBlank = (bytes: Uint8Array) => bytes.every((byte) => byte === 0x20 || byte === 0x09 || byte === 0x0d);
const isTorn = (bytes: Uint8Array) =>
  /^\s*\{/.test(fromUtf8(bytes.subarray(0, 64))) && tryParseJson(fromUtf8(bytes)) === undefined;
const overLimit = (size: number) => `the record is ${byteSize(size)}, over the limit of 256 MiB`;

async function fingerprintOf(content: Content, end: number): Promise<string> {
  const ranges: ByteRange[] = [
    [0, Math.min(end, FINGERPRINT_BYTES)],
    [Math.max(0, end - FINGERPRINT_BYTES), end],
  ];
  return toByteString(await readRanges(content, ranges));
}

/** Reads what is new in one file, or all of it if it is not the file that was read before. */
export class FileScan {
  private readonly state: FileState;
  /** Rows that this scan should find again. They stay listed meanwhile, and keep their place if it does. */
  private readonly doubtful = new Set<number>();
  private readonly recorded = new Map<string, { line: number; ranges: ByteRange[] }>();
  private beside: Uint8Array[] = [];
  private barren = 0;
  private quickMisses = 0;

  constructor(
    private readonly catalogue: Catalogue,
    private readonly file: number,
    private readonly options: ScanOptions,
  ) {
    this.state = at(catalogue.files, file);
  }

  async run(): Promise<void> {
    const { catalogue, file, state } = this;
    const stored = catalogue.storedOf(file);
    let started = false;
    try {
      const content = await catalogue.contentOf(file);
      const { direct, shape } = content.decoded;
      // A file of the same size with a new time was written over, whatever its ends look like.
      const isRewritten = state.name === stored.name && state.stamp?.startsWith(`${stored.size} `);
      const hasGrown =
        direct &&
        shape === 'lines' &&
        !state.opaque &&
        !isRewritten &&
        state.scannedTo > 0 &&
        direct.size >= state.scannedTo &&
        state.fingerprint === (await fingerprintOf(content, state.scannedTo));
      this.begin(hasGrown === true);
      started = true;
      Object.assign(state, { countsRecords: shape === 'records', opaque: shape === 'whole' });
      await (shape === 'whole' ? this.readWhole(content) : this.readLines(content));
      if (direct) state.fingerprint = await fingerprintOf(content, state.scannedTo);
    } catch (error) {
      if (!started) this.begin(false);
      state.fingerprint = undefined;
      catalogue.skip(file, undefined, errorText(error));
    }
    this.finish();
  }

  /** For a file that has gone. */
  forget(): void {
    this.begin(false);
    this.finish();
  }

  private begin(goesOn: boolean): void {
    const { catalogue, file, state } = this;
    const { table, sides } = catalogue;
    const { name = state.name, tentative } = catalogue.listed.get(state.key) ?? {};
    Object.assign(state, { name, tentative, skipped: state.skipped.filter(({ provisional }) => !provisional) });
    if (!goesOn)
      Object.assign(state, {
        scannedTo: 0,
        lines: 0,
        header: undefined,
        skipped: [],
        moreSkipped: 0,
        generation: state.generation + 1,
      });
    if (state.generation === 1 && !goesOn) return;
    const files = table.column('file');
    const starts = table.column('start');
    for (let row = 0; row < table.length; row++)
      if (files[row] === file && (starts[row] ?? 0) >= state.scannedTo) this.doubtful.add(row);
    for (const [id, records] of sides) {
      const kept = records.filter(([other, start]) => other !== file || start < state.scannedTo);
      if (kept.length < records.length) this.setSides(id, kept);
    }
  }

  private finish(): void {
    for (const row of this.doubtful) this.catalogue.table.set('file', row, null);
    this.catalogue.table.revision++;
  }

  private async readWhole(content: Content): Promise<void> {
    let end = 0;
    for await (const lines of content.lines(0)) {
      // A live trace's last line may be half written, but a stream's torn last frame is worth showing.
      const { start = 0, terminated, bytes, ...last } = lines.at(-1) ?? { end };
      end = terminated ? last.end + 1 : bytes && isTorn(bytes) ? start : last.end;
      if (end > MAX_RECORD_BYTES) throw new Error(overLimit(end));
    }
    this.take(this.readInFull(await content.read(0, end), 1), 1, [[0, end]]);
  }

  private async readLines(content: Content): Promise<void> {
    const { catalogue, file, state } = this;
    const size = content.decoded.direct?.size;
    this.beside = await catalogue.besideAllOf(file);
    for await (const lines of content.lines(state.scannedTo)) {
      for (const line of lines) {
        this.readLine(line, state.lines + 1, content.decoded.compressed);
        if (line.terminated) {
          state.scannedTo = line.end + 1;
          state.lines = state.lines + 1;
        }
        const patience = PATIENCE[state.tentative && !state.hasRows ? 'tentative' : 'usual'];
        if (++this.barren > patience)
          throw new Error(`${integer(patience)} lines in a row hold no record, so the rest of this file is not read`);
      }
      await this.options.onProgress(size && state.scannedTo / size);
    }
    state.opaque = this.recorded.size > 0;
    for (const { line, ranges } of this.recorded.values()) {
      this.take(this.readInFull(await readRanges(content, ranges), line), line, ranges);
      await this.options.onProgress(1);
    }
  }

  private readLine({ bytes: all, start, end, terminated }: Line, line: number, compressed: boolean): void {
    const bytes = all && startsWith(all, 0xef, 0xbb, 0xbf) ? all.subarray(3) : all;
    const skip = (cause: string) => this.catalogue.skip(this.file, line, cause, !terminated);
    if (!bytes) skip(overLimit(end - start));
    else if (!terminated && findBytes(bytes, RECORDS_PARTED_BY_CR, 0) >= 0 && isTorn(bytes))
      skip(`its lines end in a carriage return alone; convert it with tr '\\r' '\\n'`);
    else if (!terminated && isTorn(bytes))
      skip(`the last line is cut off after ${byteSize(bytes.length)}; its writer may have died or still be running`);
    else if (!isBlank(bytes)) this.readRecord(bytes, [end - bytes.length, end], line, { terminated, compressed });
  }

  private readRecord(
    bytes: Uint8Array,
    range: ByteRange,
    line: number,
    { terminated, compressed }: { terminated: boolean; compressed: boolean },
  ): void {
    const { catalogue, file, options } = this;
    const traceId = isRecording(bytes) && quotedTraceId(bytes);
    if (traceId) {
      const trace = this.recorded.get(traceId) ?? { line, ranges: [] };
      trace.ranges.push(range);
      this.recorded.set(traceId, trace);
      this.barren = 0;
      return;
    }
    const { fallbackId = '', step } = catalogue.placeOf(file, line);
    const quick =
      options.quick && this.quickMisses < 10
        ? quickScan(bytes, fallbackId, (trace) => withPlace(trace, step), catalogue.platform)
        : undefined;
    this.quickMisses = quick ? 0 : this.quickMisses + 1;
    const scanned = quick ?? this.readInFull(bytes, line);
    if (scanned.skipped.length && bytes.includes(0)) {
      scanned.skipped = [
        compressed
          ? 'this part of the file is corrupt and cannot be decompressed; the records in it are lost'
          : 'it holds zero bytes, so the file is damaged here or is not text',
      ];
    }
    if (scanned.belongsTo === 'file') {
      this.state.header = range;
      this.beside = [Uint8Array.from(bytes)];
    }
    this.take(scanned, line, [range], !terminated);
  }

  private readInFull(bytes: Uint8Array, line: number): Scanned {
    const { fallbackId = '', step } = this.catalogue.placeOf(this.file, line);
    const alone = !this.beside.length || this.state.opaque;
    const imported = importRecord(alone ? bytes : concatBytes(envelope(bytes, this.beside)), fallbackId);
    // Read alone, a record that is not JSON is blamed in its own terms.
    return scannedFrom(
      alone || imported.traces.length || imported.belongsTo ? imported : importRecord(bytes, fallbackId),
      (trace) => withPlace(trace, step),
    );
  }

  private take(
    { rows, skipped, belongsTo, traceless, measured, rank: ownRank }: Scanned,
    line: number,
    ranges: ByteRange[],
    provisional = false,
  ): void {
    const { catalogue, file, state } = this;
    const { table, sides, scattered, models } = catalogue;
    const [start, end] = at(ranges, 0);
    const rank = ownRank ?? placeByPath(state.name).rank;
    for (const cause of skipped) catalogue.skip(file, line, cause, provisional);
    if (rows.length || belongsTo) {
      this.barren = 0;
      state.hasRows = true;
    }
    if (typeof belongsTo === 'object')
      this.setSides(belongsTo.trace, [...(sides.get(belongsTo.trace) ?? []), [file, start, end]]);

    rows.forEach(({ summary, trace }, slot) => {
      const row = this.rowFor(summary.id, rank);
      if (row === undefined) return;
      table.describe(row, summary);
      table.set('notChecked', row, null);
      const place = {
        file,
        start,
        end,
        line,
        slot,
        rank,
        traceless: traceless ? 1 : null,
        measured: Number(measured && !sides.has(summary.id) && !catalogue.platform.checker),
      };
      for (const [name, value] of Object.entries(place)) table.set(name as keyof typeof place, row, value);
      if (ranges.length > 1) scattered.set(row, ranges);
      else scattered.delete(row);
      // Any client of the proxy can put a name in a recording, so those never open a path.
      if (!state.opaque) for (const name of [trace.rendererModel, trace.model]) if (name) models.add(name);
    });
  }

  /** A repeated id keeps both rollouts, the later told apart by its place in the run, unless they are ranked copies. */
  private rowFor(id: string, rank: number | undefined): number | undefined {
    const { table } = this.catalogue;
    const row = table.rowOf(id);
    if (row === undefined) return table.add(id);
    if (this.doubtful.delete(row) || !table.isPresent(row)) return row;
    const other = table.number('rank', row);
    if (rank !== undefined && !Number.isNaN(other)) return rank >= other ? row : undefined;
    const earlier = [...this.doubtful].find((each) => table.ids[each]?.startsWith(`${id}~`));
    return earlier !== undefined && this.doubtful.delete(earlier) ? earlier : table.add(`${id}~${table.length + 1}`);
  }

  private setSides(id: string, records: SideRecord[]): void {
    const { sides, table } = this.catalogue;
    sides.set(id, records);
    const row = table.rowOf(id);
    if (row !== undefined) table.set('measured', row, 0);
  }
}
