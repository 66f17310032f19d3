import type { TraceSummary } from '../trace/summary';

/** Input that could not be read, with its place and cause. */
export interface Skipped {
  file: string;
  line?: number;
  cause: string;
}

export const describeSkipped = ({ file, line, cause }: Skipped) => `${file}${line ? `, line ${line}` : ''}: ${cause}`;

/** Tokenizer names from a run's config, and from its flags. The config itself may hold secrets and is never served. */
export interface RunSettings {
  rendererModel?: string;
  model?: string;
}

export interface RunInfo {
  id: string;
  name: string;
  /** Set on bundled examples: what the data is, and the trace to show first. */
  example?: { label: string; about: string; firstTrace: string };
  /** Set on the proxy's recordings. A live one is being written by this server. */
  recording?: { live: boolean };
  /** Changes whenever a row does. */
  revision: number;
  /** False for a recording that nothing has looked at yet. */
  started: boolean;
  settings: RunSettings;
  files: number;
  rollouts: number;
  groups: number;
  bytesRead: number;
  bytesTotal: number;
  indexed: boolean;
  skippedCount: number;
  /** The first few; `skippedCount` has them all. */
  skipped: Skipped[];
}

export interface RecordingInfo {
  name: string;
  /** Its id among the runs. */
  run: string;
  bytes: number;
  /** Epoch seconds. */
  modified: number;
  live: boolean;
}

export const SORT_COLUMNS = [
  'order',
  'task',
  'step',
  'reward',
  'advantage',
  'turns',
  'forks',
  'tokens',
  'sampled',
  'meanLogprob',
  'outcome',
] as const;
export type SortColumn = (typeof SORT_COLUMNS)[number];

export interface RowOrder {
  column: SortColumn;
  descending: boolean;
  grouped: boolean;
  /** In the language of `filter.ts`; empty for every row. */
  filter: string;
}

export interface RolloutRow extends TraceSummary {
  kind: 'rollout';
  /** Position in the run's files, from 1. */
  order: number;
  /** Position among the rollouts listed under a group's heading, from 1; absent when there is no heading. */
  member?: number;
}

export interface GroupRow {
  kind: 'group';
  id: string;
  task: string | null;
  step: number | null;
  size: number;
  meanReward: number | null;
}

export type Row = RolloutRow | GroupRow;

export interface RowPage {
  total: number;
  rows: Row[];
}

/** Where a rollout is listed under some order, and its neighbours there. */
export interface RowPlace {
  row: number;
  previous?: string;
  next?: string;
}

/** The bytes of the record that holds one trace. */
export interface TraceRecord {
  bytes: Uint8Array;
  file: string;
  line: number;
  /** Which of the record's traces it is. */
  slot: number;
}

/** A run, wherever its bytes are: behind the server, or in a worker for dropped files. */
export interface RunSource {
  info(): Promise<RunInfo>;
  rows(order: RowOrder, offset: number, limit: number): Promise<RowPage>;
  place(traceId: string, order: RowOrder): Promise<RowPlace | null>;
  /** The ids of the rollouts that match, in the files' order. */
  matching(filter: string): Promise<string[]>;
  /** Null if the run has no such trace. */
  record(traceId: string): Promise<TraceRecord | null>;
}
