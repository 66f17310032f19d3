import type { Trace } from '../trace/trace';

export interface ImportedRecord {
  traces: Trace[];
  /** Stands for an episode that ended before any agent started, so that its errors can still be listed and opened. */
  emptyEpisode?: Trace;
  /** Parts of the record that could not be read, each with its place and cause. */
  skipped: string[];
  /** Keeps this record at hand, to be read `beside` the trace with that id, or beside every later record of its file. */
  belongsTo?: { trace: string } | 'file';
  /** Where two records hold a trace of one id and both have a rank, the higher replaces the lower. */
  rank?: number;
}

/** Turns one parsed record of one format into traces. */
export interface Importer {
  id: string;
  recognises(record: unknown): boolean;
  /**
   * `fallbackId` names a trace that has no id of its own. `beside` are the records that belong to this one or to its file,
   * and the `metadata.json` next to it. Throws a `ShapeError` if nothing of the record can be read.
   */
  read(record: unknown, fallbackId: string, beside: unknown[]): ImportedRecord;
}
