import type { Vocabulary } from '../tokenizer/vocabulary';
import type { Trace } from '../trace/trace';

export interface ImportedRecord {
  traces: Trace[];
  /** Stands for an episode that ended before any agent started, so that its errors can still be listed and opened. */
  emptyEpisode?: Trace;
  /** Parts of the record that could not be read, each with its location and cause. */
  skipped: string[];
  /** Keys of the record that mean nothing in its format. They are named once for the run, as one may be a misspelling. */
  ignoredKeys?: string[];
  /** Set on a record that adds to one trace, or to every later record of its file. It is passed to them as `related`. */
  belongsTo?: { trace: string } | 'file';
  /** The records of a file that name one session are one rollout: the first is read with the others as `related`. */
  session?: string;
  /** A record with no session joins in the same way the earlier one that `gives` an id that it `names`. */
  responseIds?: { names: string[]; gives: string[] };
  /** Where two records hold a trace of one id and both have a rank, the higher replaces the lower. */
  rank?: number;
  /** Its long arrays were left unread, so its traces are good only for the rows of a table. */
  isOutline?: boolean;
}

/** Turns one parsed record of one JSON format into traces. */
export interface Importer {
  id: string;
  recognises(record: unknown): boolean;
  /**
   * `fallbackId` names a trace that has no id of its own. `related` are the records that belong to this one or to its
   * file, and the file's `metadata.json`. Throws a `ShapeError` if nothing of the record can be read.
   */
  read(record: unknown, fallbackId: string, related: unknown[]): ImportedRecord;
  /** For a file that is one large object: how it opens, and the key of the array whose items are records. */
  document?: { opening: RegExp; recordsKey: string };
  /**
   * For a format that is stored as a pickled dict. Under one of `tables` is a list of rows, or a dict of columns as long
   * as `lengthOf`. Each row becomes a record that has it under `rowKey`, beside the dict's `shared` keys.
   */
  pickle?: { tables: string[]; lengthOf: string; shared: string[]; rowKey: string };
  /**
   * For a table with these `columns`, in which neighbouring rows with the same `key` are one record. That record has the
   * first row's value of each `shared` column, and a list for each of the others.
   */
  spreadOverRows?: { columns: string[]; key: string; shared: string[] };
  /** For a format whose record is an array: whether an object with these keys opens one. `isCut` if it may have more. */
  opensArray?(keys: string[], isCut: boolean): boolean;
  /** For a format that is stored as a zip: the entries that hold records, in order, or undefined for another's archive. */
  archive?: { name: string; entries(names: string[]): string[] | undefined };
}

/** A kind of record that is told by its first bytes. All the JSON formats together are one. */
export interface Format {
  /** By the text of a record's first 256 bytes. */
  recognises(opening: string): boolean;
  read(bytes: Uint8Array, fallbackId: string, vocabulary?: Vocabulary): ImportedRecord;
  /** Like `read`, but it may leave unread what a row of the table does not depend on. */
  outline?(bytes: Uint8Array, fallbackId: string): ImportedRecord;
  /** Its records can be followed by related ones, one on each line. */
  takesRelated?: boolean;
  /** A file of this format is a single record. */
  isWholeFile?: boolean;
  /** Bytes to put before such a file, to carry its name and its request. */
  preface?(fileName: string, request: string | undefined): Uint8Array | undefined;
  /** For a format that spreads a trace over many lines: a key that the lines of one trace share. */
  traceKeyOf?(line: Uint8Array): string | undefined;
  /** Any client could have written its model names, so they are never looked up as paths. */
  hasUntrustedNames?: boolean;
}
