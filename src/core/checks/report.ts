import type { TokenAddress } from '../trace/trace';
import type { Diagnosis } from './mismatch/describe';
import type { NotChecked } from './not-checked';
import type { Finding, Severity } from './rule';
import type { ModelInfo } from './rule-input';
import type { CheckSettings } from './settings';

export interface RuleWords {
  rule: string;
  title: string;
  why: string;
  fix: string;
}

export interface ExplainedFinding extends Finding, RuleWords {
  /** For a finding about a whole step, which has no address: the token of this rollout that shows it best. */
  example?: TokenAddress & { message: string };
}

export interface TraceReport {
  /** The worst first, and then in the trace's order. */
  findings: ExplainedFinding[];
  notChecked: NotChecked[];
  /** Where it has both sides' logprobs: the verdict that it shares. */
  mismatch?: Diagnosis;
}

export interface FindingKind extends RuleWords {
  severity: Severity;
  rollouts: number;
  /** Trained tokens affected. */
  tokens: number;
  firstStep: number | null;
  /** For equal stretches of the run's steps, the share of rollouts that have it. */
  shares: number[];
  /** The most affected rollouts. */
  examples: string[];
}

export interface RunReport {
  /** Ranked by trained tokens affected, with mere information last. */
  kinds: FindingKind[];
  notChecked: NotChecked[];
  checked: number;
  /** Rules that ran on some rollout and found nothing, and those that the config turns off. */
  quiet: string[];
  off: string[];
}

/** What the rules over groups and steps say of one rollout. */
export interface RolloutInRun {
  findings: Finding[];
  notChecked: Record<string, string>;
  mismatch?: Diagnosis;
}

/** What a run adds to the checks of one of its traces. */
export interface TraceContext extends Omit<ModelInfo, 'vocabulary'> {
  settings: CheckSettings;
  /** Absent for a trace in no run, or one that its run's check has not reached. It is then a run of one. */
  inRun?: RolloutInRun;
}
