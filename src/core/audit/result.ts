import type { JsonObject } from '../support/json';
import type { Profile } from '../template/profile';
import type { TokenAddress, Trace } from '../trace/trace';

export interface ShownToken {
  /** Absent without a tokenizer. */
  id?: number;
  text: string;
}

/** Two token sequences around the first place where they part. */
export interface Difference {
  /** How many tokens they share. */
  position: number;
  /** The last few of those. */
  shared: ShownToken[];
  /** Each starts at the token that differs, and is empty if that sequence ends there. */
  sides: [Side, Side];
}

export interface Side {
  label: string;
  tokens: ShownToken[];
}

export interface Verdict {
  result: 'pass' | 'fail' | 'skipped';
  message: string;
  /** The rest is for failures. */
  difference?: Difference;
  /** What it does to training. */
  cost?: string;
  fix?: string;
  /** A switch of the template's own with which the check passes. */
  cure?: JsonObject;
  /** Where a rollout differs from its template. */
  address?: TokenAddress;
}

export interface CheckResult extends Verdict {
  check: string;
  /** Such as `tool` or `tool/thinking-off`; `template` where no one conversation shows it. */
  scenario: string;
}

export interface Audit {
  results: CheckResult[];
  /** By scenario. One that the template refuses at its first turn has none. */
  traces: Record<string, Trace>;
  profile?: Profile;
  /** The template's own variables that change what it writes. */
  switches: string[];
  /** False without a tokenizer. The traces' ids then only stand in for words and markers. */
  onIds: boolean;
  /** A `Vocabulary`'s table, for the ids of the traces. */
  vocabulary: Uint8Array;
}

export const pass = (message: string): Verdict => ({ result: 'pass', message });
export const skip = (message: string): Verdict => ({ result: 'skipped', message });
export const fail = (message: string, more: Omit<Verdict, 'result' | 'message'>): Verdict => ({
  result: 'fail',
  message,
  ...more,
});

/** Text in a message, with its whitespace visible. */
export const quoted = (text: string) => JSON.stringify(text);
