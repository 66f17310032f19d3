import type { Recognised } from '../engines/upstream';
import type { Stage } from '../sampling/sampler';
import type { JsonObject } from '../support/json';
import type { ProtocolId } from '../trace/exchange';

export interface ProbeTarget extends Recognised {
  protocol: ProtocolId;
  /** Fields that every request carries, such as the model and its template kwargs. No sampling field is among them. */
  base: JsonObject;
  /** One non-streamed call to the route being measured. It rejects only if the server cannot be reached. */
  send(body: JsonObject): Promise<{ status: number; json: unknown }>;
}

/** What a server does with one field that a request leaves unset. With neither end, it cannot be told. */
export interface Estimate {
  /** The true value lies between the ends that are given, inclusive. One end alone is a bound. */
  low?: number;
  high?: number;
  /** The best single figure, given only where the measurement supports one. */
  value?: number;
  /** One sentence: how it was measured, or why it could not be. */
  method: string;
}

/** `scaled` is after temperature; `processed` is after temperature and truncation. */
export const LOGPROB_KINDS = ['raw', 'scaled', 'processed', 'absent', 'unknown'] as const;

export interface ProbeResult {
  /** What the logprobs of an ordinary request to this server mean. */
  logprobs: (typeof LOGPROB_KINDS)[number];
  fields: Record<Stage, Estimate>;
  /** Whether the default temperature is 0 or too low to tell from it. Absent when that could not be seen. */
  greedy?: boolean;
  spent: ProbeCost;
}

export interface ProbeCost {
  requests: number;
  /** Generated tokens. */
  tokens: number;
}

export interface ProbeProgress extends ProbeCost {
  /** What is being measured, in a few words. */
  step: string;
}
