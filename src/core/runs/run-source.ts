import type { RunReport, TraceContext, TraceReport } from '../checks/report';
import type { RecordLocation } from '../formats/pick-trace';
import { sum } from '../support/lists';
import { count, integer } from '../support/words';
import type { RunNotes } from '../trace/notes';
import type { TraceSummary } from '../trace/summary';
import type { ChangesQuery, RunChanges } from './changes/result';
import type { Example } from './examples';
import type { NoteChange } from './notes';
import type { Preview } from './preview';
import type { MismatchTokens, RunMismatch } from './run-mismatch';

/** Input that could not be read, with its location and cause. */
export interface Skipped {
  file: string;
  line?: number;
  cause: string;
  /** How many of the file's records have this cause, where more than one does. `line` is that of the first. */
  count?: number;
  /** It is about a folder, a file or the rest of one, so any number of rollouts may be missing. */
  isUnread?: true;
  /** The cut end of a file that was written lately, so its writer may yet finish it. */
  mayBeFinished?: true;
}

export const describeSkipped = ({ file, line, cause, count = 1 }: Skipped) =>
  `${file}${line ? `, line ${line}` : ''}: ${cause}${count > 1 ? ` (and ${integer(count - 1)} more like it)` : ''}`;

export const countSkipped = (skipped: Pick<Skipped, 'count'>[]) => sum(skipped, ({ count = 1 }) => count);

/** Shortens a list, but never by a file or folder that was not read. */
export const firstSkipped = (skipped: Skipped[], most: number) =>
  skipped.filter(({ isUnread }, position) => isUnread || position < most);

/** Such as "3 records skipped and 1 file or folder not read in full". */
export function summariseSkipped({ skipped, skippedCount }: Pick<RunInfo, 'skipped' | 'skippedCount'>): string {
  const unread = skipped.filter(({ isUnread }) => isUnread).length;
  return [
    skippedCount > unread && `${count(skippedCount - unread, 'record')} skipped`,
    unread && `${count(unread, 'file or folder', 'files or folders')} not read in full`,
  ]
    .filter(Boolean)
    .join(' and ');
}

/** Tokenizer names from a run's config, and from its flags. The config itself may hold secrets and is never served. */
export interface RunSettings {
  rendererModel?: string;
  model?: string;
}

export interface RunInfo {
  id: string;
  name: string;
  example?: Example;
  /** The one that its first rollouts name, once some are known to have tokens. */
  tokenizer?: string;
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
  /** The values of the `run` and `split` columns. */
  runs: string[];
  splits: string[];
  /** Records that hold a rollout; one episode can have several, or none. */
  episodes: number;
  /** Rollouts that have a trace. */
  traces: number;
  /** Rollouts whose token statistics are still to come. */
  unmeasured: number;
  /** Names of the metrics and reward parts that some rollout has. */
  metrics: string[];
  bytesRead: number;
  bytesTotal: number;
  indexed: boolean;
  /** Keys of its records that mean nothing in their format. */
  ignoredKeys: string[];
  skippedCount: number;
  /** The first few; `skippedCount` has them all. */
  skipped: Skipped[];
}

export const countUnfinished = ({ skipped }: RunInfo) => skipped.filter((each) => each.mayBeFinished).length;

export interface RecordingInfo {
  name: string;
  /** Its id among the runs. */
  run: string;
  bytes: number;
  /** Epoch seconds. */
  modified: number;
  live: boolean;
}

/** The columns of a summary, by how they are stored. */
export const TEXT_COLUMNS = ['task', 'env', 'group', 'run', 'split', 'agent', 'outcome'] as const;
export const NUMBER_COLUMNS = [
  'step',
  'reward',
  'advantage',
  'turns',
  'forks',
  'tokens',
  'sampled',
  'meanLogprob',
  'mismatch',
  'problems',
] as const;
export const FLAG_COLUMNS = ['ok', 'truncated'] as const;

/** What rows can be sorted and filtered by, besides the run's own metrics. */
export const RUN_COLUMNS = [
  'order',
  'id',
  ...TEXT_COLUMNS,
  ...NUMBER_COLUMNS,
  ...FLAG_COLUMNS,
  'zeroAdvantage',
  'finding',
  'errors',
  'warnings',
] as const;

export interface RowOrder {
  /** One of `RUN_COLUMNS`, or `metrics.NAME`. */
  column: string;
  descending: boolean;
  grouped: boolean;
  /** In the language of `filter.ts`; empty for every row. */
  filter: string;
}

export interface RolloutRow extends TraceSummary {
  kind: 'rollout';
  /** Position in the run's files, from 1. */
  order: number;
  /** Position in its whole group in file order, from 1, whatever the sort or filter; absent in a group of one. */
  member?: number;
  /** It is listed under its group's heading. */
  hasHeading?: boolean;
  /** Every scored rollout of its group, two at least, has the same reward. */
  zeroAdvantage: boolean;
  labels: string[];
  /** The rules that raised each. */
  errors: string[];
  warnings: string[];
}

export interface GroupRow {
  kind: 'group';
  id: string;
  /** The id of the rollout that is listed first. */
  first: string;
  task: string | null;
  step: number | null;
  size: number;
  meanReward: number | null;
}

export type Row = RolloutRow | GroupRow;

/** Rollouts of which `text` or `tool` cannot say whether they count. Each figure is absent when it is 0. */
export interface Doubts {
  /** Their records are still to be read. Each query reads for a moment and changes the run's revision, so ask again. */
  unread?: number;
  /** They have ids that nothing decodes, or a record that cannot be read. */
  undecided?: number;
}

export const describeUndecided = (undecided: number) =>
  `Cannot tell for ${count(undecided, 'rollout')} whose ids no tokenizer decodes, or whose record is unreadable`;

export const describeNoMatch = ({ unread, undecided }: Doubts) =>
  unread ? 'No match so far' : undecided ? 'Cannot tell which rollouts match' : 'No rollout matches';

export interface RowPage extends Doubts {
  /** Rows, group headings included. */
  total: number;
  /** Rollouts that pass the filter. */
  matching: number;
  rows: Row[];
}

/** Where a rollout is listed under some order, and its neighbours there. */
interface FoundRow {
  row: number;
  /** Changes when the rollout's record does, as a live one's will. */
  version: string;
  previous?: string;
  next?: string;
}

/** The record that holds one trace. Any related records, such as annotations, follow it on lines of their own. */
export interface TraceRecord extends RecordLocation {
  bytes: Uint8Array;
}

/** Means over some rollouts; null where none has the value. */
export interface RolloutStats {
  rollouts: number;
  reward: number | null;
  /** Sampled tokens. */
  sampled: number | null;
  /** A share, from 0 to 1. */
  truncated: number | null;
  forks: number | null;
  /** The share of groups. */
  zeroAdvantage: number | null;
  /** Mismatch KL per token. */
  mismatch: number | null;
  /** For each plot that was asked for. */
  [plot: `plot:${string}`]: number | null;
}

/** A number's name stands for its mean, and any other text for the share of rollouts that pass it as a filter. */
export interface Plot extends Doubts {
  text: string;
  isMean: boolean;
  /** Why it cannot be drawn. */
  error?: string;
}

/** The rollouts that have one value of a column. One that calls two tools, or has two labels or findings, counts for each. */
export interface ValueStats extends RolloutStats {
  value: string | number | boolean | null;
  /** Set in a run that has evaluation rollouts and others, which are then counted apart. */
  split?: 'train' | 'eval';
}

export interface Breakdown extends Doubts {
  /** Ascending, with null last. */
  values: ValueStats[];
  plots: Plot[];
}

export interface StepStats extends RolloutStats {
  step: number;
}

export interface RunSteps {
  /** In a run without steps, each entry stands for `width` rollouts in file order, and `step` is the `order` of its first. */
  axis: 'step' | 'order';
  width: number;
  /** Ascending. */
  steps: StepStats[];
  /** Of every rollout that passes the filter, with a step or without. */
  overall?: RolloutStats;
  plots?: Plot[];
  /** In a run that has others too, the evaluation rollouts. The figures above then leave them out. */
  evaluation?: Pick<RunSteps, 'steps' | 'overall'>;
}

/** The rollouts of one task, by which two runs are matched. */
export interface TaskStats {
  task: string;
  env: string | null;
  split?: string;
  rollouts: number;
  reward: number | null;
  sampled: number | null;
  /** Its best rollout. */
  trace: string;
}

export interface SearchHit {
  trace: string;
  task: string | null;
  step: number | null;
  node: number;
  role: string;
  branch: number;
  /** Of the first token. Absent for text that is in the message and not in its tokens. */
  offset?: number;
  /** Of the last token, along `branch`. */
  lastPosition?: number;
  /** How often it occurs in this message. */
  count: number;
  before: string;
  match: string;
  after: string;
}

/** The hits from one short stretch of searching. */
export interface SearchPage {
  hits: SearchHit[];
  /** The rollouts that could hold the query without a hit. */
  unsearched: { trace: string; cause: string }[];
  /** Where to go on from; null at the end. */
  next: number | null;
  /** From 0 to 1. */
  progress: number;
}

/** A run, wherever its bytes are: behind the server, or in a worker for dropped files. */
export interface RunSource {
  info(): Promise<RunInfo>;
  rows(order: RowOrder, offset: number, limit: number): Promise<RowPage>;
  findRow(traceId: string, order: RowOrder): Promise<FoundRow | null>;
  /** The ids of the rollouts that match, in the files' order. */
  matching(filter: string): Promise<string[]>;
  steps(filter: string, plots?: string[]): Promise<RunSteps>;
  /** `by` is a column, `tool` or `label`. Without it, all the rollouts have the value null. */
  breakdown(by: string | undefined, filter: string, plots?: string[]): Promise<Breakdown>;
  /** Reads these rollouts' records, so that the table need hold no text. */
  previews(traceIds: string[]): Promise<Preview[]>;
  tasks(filter: string): Promise<TaskStats[]>;
  /** Runs `findInTrace` on the rollouts that pass `filter`. The first `from` is 0. `tokenizer` is the key of a lent one. */
  search(query: string, filter: string, from: number, tokenizer?: string): Promise<SearchPage>;
  /** Sends the page's tokenizer. With a `model`, filters and previews also use it for the rollouts that name that. */
  lendTokenizer(key: string, model: string | undefined, table: Uint8Array): Promise<void>;
  findings(filter: string): Promise<RunReport>;
  /** How the trainer's logprobs differ from the sampler's, and why. */
  mismatch(filter: string): Promise<RunMismatch>;
  /** Which tokens that difference lies in. It reads records, so it takes longer. */
  mismatchTokens(filter: string): Promise<MismatchTokens>;
  /** Scans for a moment and gives its best answer. Ask again until its `progress` is 1. */
  changes(query: ChangesQuery): Promise<RunChanges>;
  /** One rollout's findings: with the run's own tokenizer, or else with a lent one, or with none if its key is empty. */
  check(traceId: string, tokenizer?: string): Promise<TraceReport>;
  /** What a rollout's findings depend on, besides its record and tokenizer. `model` is the name that the trace gives. */
  context(traceId: string, model: string | undefined): Promise<TraceContext>;
  /** Checks every rollout again. */
  recheck(): Promise<void>;
  /** The user's labels and notes. It fails if their file is damaged or from a later release. */
  notes(): Promise<RunNotes>;
  changeNotes(change: NoteChange): Promise<RunNotes>;
  /** A `SentTrace` as plain data, whose prompts a lent `tokenizer` has split if need be. Null as for `record`. */
  trace(traceId: string, tokenizer?: string): Promise<Uint8Array | null>;
  /** Null if the run has no such trace. */
  record(traceId: string): Promise<TraceRecord | null>;
}
