import type { TokenAddress, Trace } from '../trace/trace';
import type { Facts } from './facts';
import type { Cause } from './mismatch/causes';
import type { Diagnosed } from './mismatch/describe';
import type { Input } from './not-checked';
import type { RuleInput } from './rule-input';

export const SEVERITIES = ['info', 'warning', 'error'] as const;
export type Severity = (typeof SEVERITIES)[number];

/** What a rule found, and where. With no node or frame, it is about the rollout as a whole. */
export interface RawFinding {
  node?: number;
  /** Counts from the node's first token. */
  offset?: number;
  /** Just past the last token concerned, where there is more than one. */
  end?: number;
  /** The position in `Trace.calls`, and the frame of that call's stream. */
  call?: number;
  frame?: number;
  /** What happened, with the actual values. */
  message: string;
  /** The trained tokens that it affects. */
  tokens: number;
  /** Where it is not the rule's own. */
  severity?: Severity;
  /** Of a difference between the trainer's logprobs and the sampler's. */
  cause?: Cause | 'unknown';
}

export interface Finding extends RawFinding {
  rule: string;
  severity: Severity;
  trace: string;
}

export type Thresholds = Record<string, number>;

/** `docs/rules.md` is written from these. */
interface Described<Own extends Thresholds> {
  id: string;
  /** A few words, such as "Trained tokens in the prompt". */
  title: string;
  /** The worst it raises unless a finding says otherwise. */
  severity: Severity;
  /** When it fires, and what it lets pass. */
  when: string;
  /** Why it matters for training. */
  why: string;
  fix: string;
  /** Each can be changed in the config. `about` says what it means and what the default rests on. */
  thresholds?: { [Name in keyof Own]: { value: Own[Name]; about: string } };
}

export interface TraceRule<Own extends Thresholds = Thresholds> extends Described<Own> {
  /** The input that this trace lacks. The rule is then not checked. */
  lacks?(input: RuleInput): Input | undefined;
  check(input: RuleInput, thresholds: Own): Iterable<RawFinding>;
  /** Its findings make a node's tokens or logprobs untrustworthy, so later rules that ask `isSound` pass over that node. */
  spoils?: boolean;
}

/** The rollouts of one step, or of a whole run that has no steps. */
export interface StepFacts {
  step: number | undefined;
  rollouts: Facts[];
  /** The trainable rollouts of each group, failed ones included. */
  groups: Facts[][];
  /** Every rollout that has both sides' logprobs is in one. */
  diagnoses: Diagnosed[];
}

/** `trace` is the rollout that it is listed under; `also` are others that share it. */
export type StepFinding = RawFinding & { trace: string; also?: string[] };

export interface RunRule<Own extends Thresholds = Thresholds> extends Described<Own> {
  lacksInStep?(step: StepFacts): Input | undefined;
  checkStep(step: StepFacts, thresholds: Own): Iterable<StepFinding>;
  /** The token of one rollout that best shows what was found in its step, and a sentence that says how. */
  locate?(trace: Trace): (TokenAddress & { message: string }) | undefined;
}

/** A rule may look at single traces, at steps, or at both. */
export type Rule<Own extends Thresholds = Thresholds> = TraceRule<Own> | RunRule<Own> | (TraceRule<Own> & RunRule<Own>);

/** Infers the type of the thresholds. */
export const defineRule = <Own extends Thresholds>(rule: Described<Own> & Partial<TraceRule<Own> & RunRule<Own>>) =>
  rule as unknown as Rule;
