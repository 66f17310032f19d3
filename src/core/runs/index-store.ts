import { formatOf } from '../formats';
import { messagesChoice } from '../formats/chat-log';
import { describePath } from '../formats/layouts';
import { fallbackTraceId, type PathLabels } from '../formats/pick-trace';
import { toUtf8 } from '../support/bytes';
import { at, memoised } from '../support/lists';
import type { RecordReader } from './files/container';
import { openRecords, withReadErrors } from './files/containers';
import { type ByteRange, joinLines, readRanges, versionOf } from './files/source';
import { openBinaryParts, readJsonParts, stampOfParts } from './parts';
import type { Platform } from './platform';
import { type RunFile, readConfig, unpackedName } from './run-files';
import type { RunSettings, Skipped, TraceRecord } from './run-source';
import { RowTable } from './table';

/** How far one file has been read. Plain data, which the cache keeps. */
export interface FileState {
  /** The same for a file before and after it is compressed. */
  key: string;
  name: string;
  /** The file as it was when last read to its end. Absent while it needs a scan. */
  stamp?: Stamp;
  /** It is no longer in the run, and its rows have been removed. */
  isGone?: boolean;
  /** Decoded bytes and lines up to the last newline that was read, and a checksum of those lines. */
  scannedTo: number;
  lines: number;
  checksum: number;
  /** The first and last bytes that were read. Set if a scan can resume, which it does while they are unchanged. */
  ends?: string;
  /** A scan resumed, and the part that it passed over has not been compared with `checksum` since. */
  unverified?: boolean;
  /** A record that belongs to all the later ones. */
  header?: ByteRange;
  /** The row of each session that its records name. */
  sessions?: [name: string, row: number][];
  /** The row of each response or item that a later record could name. */
  responses?: [id: string, row: number][];
  countsRecords?: boolean;
  tentative?: boolean;
  hasRecords?: boolean;
  ignoredKeys?: string[];
  /** It has a rollout, or adds to one. */
  hasRollouts?: boolean;
  runFolder?: string;
  /** The run that its rows were labelled with. If that changes, it is read again from its start. */
  labelled?: string;
  /** A provisional entry is about an unfinished last line, which is read again when the file grows. */
  skipped: (Omit<Skipped, 'file'> & { provisional?: boolean; kind?: string })[];
  /** How many more were skipped than are listed. */
  moreSkipped: number;
}

export type RelatedRecord = [file: number, ...range: ByteRange];

const CAUSES_PER_FILE = 20;

/** A cause without its particulars: what it quotes, and where and how long that was. */
const kindOf = (cause: string) =>
  cause.replace(/^record \d+: /, '').replace(/^(not (?:valid )?JSON).*|"(?:[^"\\]|\\.)*"|\d[\d,.]*/gs, '$1');

export const keyOf = ({ name, path }: RunFile) => unpackedName(path ?? name);

type Stamp = ReturnType<typeof stampOf>;
export const stampOf = (file: RunFile) => ({
  size: file.size,
  version: versionOf(file),
  neighbours: `${versionOf(file.request)} ${versionOf(file.metadata)} ${file.fault} ${labelledAs(file)}${stampOfParts(file)}`,
});

export const labelledAs = ({ run, isBesideOthers }: RunFile) => `${isBesideOthers} ${run?.name}`;

export const hasStamp = (file: RunFile, stamp: Stamp | undefined) =>
  JSON.stringify(stampOf(file)) === JSON.stringify(stamp);

export const unreadState = ({ key, name }: Pick<FileState, 'key' | 'name'>): FileState => ({
  key,
  name,
  scannedTo: 0,
  lines: 0,
  checksum: 0,
  skipped: [],
  moreSkipped: 0,
});

const labelsOfFile = memoised(({ path, name, run, isBesideOthers }: RunFile) => ({
  ...describePath(unpackedName(name)),
  prefix: path && /\/|^(?!traces\.|results\.)/.test(path) ? `${unpackedName(path).replace(/\.\w+$/, '')}:` : '',
  run: run?.name,
  isBesideOthers,
}));

/** Keeps what `load` gives for each file, unless it fails. */
function perFile<T>(load: (file: RunFile) => Promise<T>): (file: RunFile) => Promise<T> {
  const loaded = new WeakMap<RunFile, Promise<T>>();
  return (file) => {
    const result =
      loaded.get(file) ??
      load(file).catch((error: unknown) => {
        loaded.delete(file);
        throw error;
      });
    loaded.set(file, result);
    return result;
  };
}

/** What is known of a run's files: a row for each rollout, and where its record is. A file is named by its number in `files`. */
export class IndexStore {
  readonly table = new RowTable();
  files: FileState[] = [];
  /** By trace id, the records that add to it, such as annotations. */
  related = new Map<string, RelatedRecord[]>();
  /** By row, all the lines of a trace that has several, as in a recording. */
  lineRanges = new Map<number, ByteRange[]>();
  settings: RunSettings = {};
  /** The key of the checker that made the stored findings. */
  checkedWith?: string;
  models = new Set<string>();
  /** By key, the files as they were last listed. */
  listed = new Map<string, RunFile>();
  /** By file, why it could not be read at the last try. Never cached. */
  readonly readErrors = new Map<number, string>();
  private lastHeader?: { range: ByteRange; bytes: Uint8Array };
  private readonly open = perFile((file) => openRecords(file, this.platform));
  private readonly fillerOf = perFile((file) => openBinaryParts(file, this.platform));
  private readonly metadataOf = perFile(async ({ metadata }) => metadata && readConfig(withReadErrors(metadata)));

  constructor(readonly platform: Platform) {}

  addFile(file: RunFile): number {
    return this.files.push(unreadState({ key: keyOf(file), name: file.name })) - 1;
  }

  sourceOf(file: number): RunFile {
    const { key, name } = at(this.files, file);
    const source = this.listed.get(key);
    if (!source) throw new Error(`${name} is no longer there.`);
    return source;
  }

  readerOf = (file: number): Promise<RecordReader> => this.open(this.sourceOf(file));

  skip(file: number, line: number | undefined, cause: string, provisional?: boolean): void {
    const state = at(this.files, file);
    const skipped = state.countsRecords && line ? { cause: `record ${line}: ${cause}` } : { line, cause, provisional };
    const kind = kindOf(cause);
    const same = provisional ? undefined : state.skipped.find((each) => !each.provisional && each.kind === kind);
    if (same) same.count = (same.count ?? 1) + 1;
    else if (state.skipped.length < CAUSES_PER_FILE || provisional) state.skipped.push({ ...skipped, kind });
    else state.moreSkipped++;
    this.table.revision++;
  }

  /** Says why the rest of a file is not read. The next scan of it finds out afresh. */
  giveUp(file: number, cause: string): void {
    at(this.files, file).skipped.push({ cause, provisional: true, isUnread: true });
  }

  /** The id in the table of a trace that `file` holds or adds to. One that another run has too gains its run's folder. */
  idIn(file: number, written: string): string {
    const { table, files } = this;
    const row = table.rowOf(written);
    if (row === undefined) return written;
    const { runFolder = '' } = at(files, file);
    const own = `${written}~${runFolder.slice(0, -1) || '.'}`;
    const holder = files[table.number('file', row)];
    const isTaken = table.isPresent(row) && holder && !holder.isGone && (holder.runFolder ?? '') !== runFolder;
    return isTaken || table.rowOf(own) !== undefined ? own : written;
  }

  /** Lists the error, and leaves the file due for another scan. */
  failedToRead(file: number, message: string): void {
    at(this.files, file).stamp = undefined;
    if (this.readErrors.get(file) !== message) this.table.revision++;
    this.readErrors.set(file, message);
  }

  setRelated(traceId: string, records: RelatedRecord[]): void {
    this.related.set(traceId, records);
    const row = this.table.rowOf(traceId);
    if (row !== undefined) this.table.recordChanged(row);
  }

  labelsOf = (file: number) => labelsOfFile(this.sourceOf(file));

  /** The id and labels of a record that does not give its own. */
  fallbacksOf(file: number, line: number): PathLabels & { fallbackId: string } {
    const { prefix, step, split, run, isBesideOthers } = this.labelsOf(file);
    return { fallbackId: prefix + fallbackTraceId(line), step, split, run, isBesideOthers };
  }

  /** The records that belong to every record of a file. */
  async relatedToFile(file: number): Promise<Uint8Array[]> {
    const { header } = at(this.files, file);
    const metadata = await this.metadataOf(this.sourceOf(file));
    const { messagesKey } = this.platform;
    return [
      ...(messagesKey ? [toUtf8(JSON.stringify(messagesChoice(messagesKey)))] : []),
      ...(metadata ? [toUtf8(JSON.stringify(metadata))] : []),
      ...(await readJsonParts(this.sourceOf(file))),
      ...(header ? [await this.readHeader(file, header)] : []),
    ];
  }

  /** Every record of a file needs its header, so the last one is kept. */
  private async readHeader(file: number, range: ByteRange): Promise<Uint8Array> {
    if (this.lastHeader?.range === range) return this.lastHeader.bytes;
    const bytes = await (await this.readerOf(file)).read(...range);
    this.lastHeader = { range, bytes };
    return bytes;
  }

  rangeOf = (row: number): ByteRange => [this.table.number('start', row), this.table.number('end', row)];

  /** The record's bytes may be put in `into`. */
  async recordOf(row: number, into?: Uint8Array): Promise<TraceRecord> {
    const { table } = this;
    const file = table.number('file', row);
    const line = table.number('line', row);
    const slot = table.number('slot', row);
    const { countsRecords, runFolder } = at(this.files, file);
    const ranges = [...(this.lineRanges.get(row) ?? [this.rangeOf(row)])];
    const bytes = await readRanges(await this.readerOf(file), ranges, into);
    const related = await this.relatedToFile(file);
    for (const [other, ...range] of this.related.get(at(table.ids, row)) ?? []) {
      if (at(this.files, other).runFolder !== runFolder) continue;
      const fill = await this.fillerOf(this.sourceOf(other));
      related.push(await fill(await (await this.readerOf(other)).read(...range)));
    }
    return {
      bytes: withRelated(bytes, related),
      file: this.sourceOf(file).name,
      line,
      slot,
      countsRecords,
      ...this.fallbacksOf(file, line),
    };
  }
}

export const withRelated = (record: Uint8Array, related: Uint8Array[]) =>
  related.length && formatOf(record).takesRelated ? joinLines([record, ...related]) : record;
