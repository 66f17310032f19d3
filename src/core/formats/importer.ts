import type { Trace } from '../trace/trace';

export interface ImportedRecord {
  traces: Trace[];
  /** Stands for an episode that ended before any agent started, so that its errors can still be listed and opened. */
  emptyEpisode?: Trace;
  /** Parts of the record that could not be read, each with its place and cause. */
  skipped: string[];
}

/** Turns one parsed record of one format into traces. */
export interface Importer {
  id: string;
  recognises(record: unknown): boolean;
  /** `fallbackId` names a trace that has no id of its own. */
  read(record: unknown, fallbackId: string): ImportedRecord;
}
