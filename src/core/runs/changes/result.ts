import type { Excerpt } from '../../text/find';

/** With neither `before` nor `after`, the steps are scanned. With one, the other side is all the rest. */
export interface ChangesQuery {
  filter: string;
  before?: string;
  after?: string;
  /** The id of another open run, which is then the side "before", and this run the side "after". */
  against?: string;
}

export interface ChangeExample extends Partial<Excerpt> {
  trace: string;
  /** Where two sides were compared, 0 is before and 1 after. Two runs may use the same ids. */
  side: number;
  step: number | null;
  /** Where a phrase or a tool call is. `offset` is absent for text that is in the message and not in its tokens. */
  node?: number;
  offset?: number;
}

/** Something that a rollout can have. */
export interface Feature {
  kind: 'phrase' | 'tool' | 'metric' | 'finding';
  /** The phrase, or the name of the tool, column or rule. */
  feature: string;
  /** Its figures are means of a number. Otherwise they are shares of the rollouts, from 0 to 1. */
  isMean: boolean;
  /** It rose, or goes with a higher advantage. Judged within tasks, so it may disagree with the plain figures. */
  isUp: boolean;
  /** The strength of the evidence, on about the scale of a z-score. */
  score: number;
  /** Selects the rollouts that have it, or for a mean those at the end that it moves towards. It includes `scope`. */
  filter: string;
  /** `filter` without `scope`. */
  term: string;
  /** Mean rewards in the groups that have both kinds of rollout; null where no group does. */
  rewardWith: number | null;
  rewardWithout: number | null;
  /** One figure for each of `RunChanges.steps`. */
  series: (number | null)[];
  /** The strongest of the overlapping phrases that this row stands for. */
  merged: string[];
  examples: ChangeExample[];
}

export interface Change extends Feature {
  /** Of the steps before the onset and from it on, or of the two sides that were compared. */
  before: number;
  after: number;
  /** The first step of the change. Null when two sides were compared. */
  onset: number | null;
}

export interface Reinforced extends Feature {
  /** Among the rollouts below their group's mean advantage, and among those above it. */
  low: number;
  high: number;
}

/** Strongest first. An empty list without `cannotTell` means that nothing was found. */
export interface Ranking<T> {
  rows: T[];
  /** How many weaker rows were left off. */
  more: number;
  /** A sentence on why the question could not be asked. */
  cannotTell?: string;
}

export interface RunChanges {
  /** From 0 to 1. Below 1 these are first results, and the same query gives the next. */
  progress: number;
  /** A filter for the rollouts that were looked at: the query's, narrowed to one run and one split. */
  scope: string;
  /** Where the filter leaves several runs, the one that was scanned and the others. A copy holds the same rollouts. */
  run?: string;
  otherRuns: { name: string; isCopy: boolean }[];
  rollouts: number;
  /** Fewer than `rollouts` when a sample of whole groups was read. */
  read: number;
  groups: number;
  /** How many phrases, tools, metrics and findings were tested. */
  tried: number;
  /** The first step of each point of a series. Empty without steps. */
  steps: number[];
  changes: Ranking<Change>;
  reinforced: Ranking<Reinforced> & {
    /** `reward` is the reward less its group's mean, which stands in where no advantage is recorded. */
    basis: 'advantage' | 'reward';
    /** The steps that count as now, and their groups with unequal advantages. */
    from: number | null;
    to: number | null;
    groups: number;
  };
  /** Sentences on what was sampled, left out or could not be controlled for. Show them all. */
  notes: string[];
}
