import { envelope } from '../formats/json-record';
import { concatBytes, toUtf8 } from '../support/bytes';
import { at } from '../support/lists';
import { Content } from './files/content';
import { type ByteRange, readRanges } from './files/source';
import { fallbackTraceId } from './pick-trace';
import type { Platform } from './platform';
import { placeByPath, type RunFile, readConfig, unpackedName } from './run-files';
import type { RunSettings, Skipped, TraceRecord } from './run-source';
import { RowTable } from './table';

/** How far one file has been read. Plain data, which the cache keeps. */
export interface FileState {
  /** The same for a chunk before and after it is packed. */
  key: string;
  name: string;
  /** The size and time of the stored file when it was last read to its end. */
  stamp?: string;
  /** Decoded bytes and lines up to the last newline that was read. */
  scannedTo: number;
  lines: number;
  /** Of the bytes at both ends of that, which tells a file that grew from one that was replaced. */
  fingerprint?: string;
  /** Goes up each time it is read from its start. */
  generation: number;
  header?: ByteRange;
  countsRecords?: boolean;
  /** Its records' text is not literally in its bytes. */
  opaque?: boolean;
  tentative?: boolean;
  hasRows?: boolean;
  skipped: (Omit<Skipped, 'file'> & { provisional?: boolean })[];
  /** Beyond those listed. */
  moreSkipped: number;
}

export type SideRecord = [file: number, ...range: ByteRange];

const SKIPPED_PER_FILE = 1000;

export const keyOf = ({ name, path }: RunFile) => unpackedName(path ?? name);

/** What is known of a run's files: a row for each rollout, and where its record is. */
export class Catalogue {
  readonly table = new RowTable();
  files: FileState[] = [];
  /** By trace id, the records that are read beside it. */
  sides = new Map<string, SideRecord[]>();
  /** By row, for a trace whose lines lie among others', as in a recording. */
  scattered = new Map<number, ByteRange[]>();
  settings: RunSettings = {};
  /** The key of the checker that made the stored findings. */
  checkedWith?: string;
  models = new Set<string>();
  /** By key, the files as they were last listed. */
  listed = new Map<string, RunFile>();
  private readonly contents = new WeakMap<RunFile, Promise<Content>>();
  private readonly metadata = new WeakMap<RunFile, Promise<unknown>>();

  constructor(readonly platform: Platform) {}

  addFile(file: RunFile): number {
    return (
      this.files.push({
        key: keyOf(file),
        name: file.name,
        scannedTo: 0,
        lines: 0,
        generation: 0,
        skipped: [],
        moreSkipped: 0,
      }) - 1
    );
  }

  /** Makes `file` the run's one file, which is read through directly as its writer adds to it. */
  listGrowing(file: RunFile): void {
    if (this.files.length) return;
    const state = at(this.files, this.addFile(file));
    state.opaque = true;
    this.listed.set(state.key, file);
  }

  storedOf(file: number): RunFile {
    const { key, name } = at(this.files, file);
    const stored = this.listed.get(key);
    if (!stored) throw new Error(`${name} is no longer there.`);
    return stored;
  }

  contentOf(file: number): Promise<Content> {
    const stored = this.storedOf(file);
    const content = this.contents.get(stored) ?? Content.open(stored, stored.request, this.platform);
    this.contents.set(stored, content);
    return content;
  }

  skip(file: number, line: number | undefined, cause: string, provisional?: boolean): void {
    const state = at(this.files, file);
    const skipped = state.countsRecords && line ? { cause: `record ${line}: ${cause}` } : { line, cause, provisional };
    if (state.skipped.some((each) => each.line === skipped.line && each.cause === skipped.cause)) return;
    if (state.skipped.length < SKIPPED_PER_FILE || provisional) state.skipped.push(skipped);
    else state.moreSkipped++;
    this.table.revision++;
  }

  /** What a record of this file is given that it may not say itself. */
  placeOf(file: number, line: number): Pick<TraceRecord, 'fallbackId' | 'step'> {
    const { path, name } = this.storedOf(file);
    const own = fallbackTraceId(line);
    return {
      fallbackId:
        path && /\/|^(?!traces\.|results\.)/.test(path) ? `${unpackedName(path).replace(/\.\w+$/, '')}:${own}` : own,
      step: placeByPath(name).step,
    };
  }

  /** The records that belong to every record of a file. */
  async besideAllOf(file: number): Promise<Uint8Array[]> {
    const stored = this.storedOf(file);
    const { header } = at(this.files, file);
    if (stored.metadata && !this.metadata.has(stored)) this.metadata.set(stored, readConfig(stored.metadata));
    const metadata = await this.metadata.get(stored);
    return [
      ...(metadata ? [toUtf8(JSON.stringify(metadata))] : []),
      ...(header ? [await (await this.contentOf(file)).read(...header)] : []),
    ];
  }

  rangeOf = (row: number): ByteRange => [this.table.number('start', row), this.table.number('end', row)];

  /** `own` spares reading the row's record again, if the caller has it. */
  async recordOf(row: number, own?: Uint8Array): Promise<TraceRecord> {
    const { table } = this;
    const file = table.number('file', row);
    const line = table.number('line', row);
    const slot = table.number('slot', row);
    const { countsRecords } = at(this.files, file);
    const bytes = own ?? (await readRanges(await this.contentOf(file), this.scattered.get(row) ?? [this.rangeOf(row)]));
    const beside = await this.besideAllOf(file);
    for (const [other, ...range] of this.sides.get(at(table.ids, row)) ?? [])
      beside.push(await (await this.contentOf(other)).read(...range));
    return {
      bytes: beside.length ? concatBytes(envelope(bytes, beside)) : bytes,
      file: this.storedOf(file).name,
      line,
      slot,
      countsRecords,
      ...this.placeOf(file, line),
    };
  }
}
