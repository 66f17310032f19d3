import { engineOf } from '../engines';
import type { EngineId } from '../engines/upstream';
import { protocolOf } from '../protocols';
import { sum } from '../support/lists';
import type { ProtocolId } from '../trace/exchange';
import type { ProbeCost } from './result';

/** One part of the probe, with the most that it may send. The client holds each step to this. */
export interface ProbeStep {
  label: string;
  requests: number;
  replyLength: number;
}

const step = (label: string, requests: number, replyLength: number): ProbeStep => ({ label, requests, replyLength });

export const NEGOTIATE = step('Finding the fields that the server accepts', 18, 1);
export const REPEAT = step('Comparing repeated replies', 16, 24);
export const KIND = step('Finding what the logprobs mean', 9, 8);
export const SWITCHED_KIND = step('Trying logprobs from after the sampler', 7, 8);
export const HOT_CONTROL = step('Sampling with neutral settings', 8, 16);
export const CONTROL = step('Sampling with neutral settings', 8, 32);
export const OBEDIENCE = step('Checking that the server obeys each field', 15, 32);
export const GREEDY = step('Checking for greedy decoding', 6, 48);
export const TEMPERATURE = step('Measuring temperature', 48, 48);
export const TOP_K = step('Measuring top_k', 12, 24);
export const TOP_P = step('Measuring top_p', 10, 40);
export const MIN_P = step('Measuring min_p', 10, 40);
export const PAIRS = step('Comparing logprobs with a field set and unset', 48, 16);

const costOf = (steps: ProbeStep[]): ProbeCost => ({
  requests: sum(steps, ({ requests }) => requests),
  tokens: sum(steps, ({ requests, replyLength }) => requests * replyLength),
});

/** The most that a probe of this kind of server can spend, whichever way its logprobs lead. */
export function probeBudget(engine: EngineId, protocol: ProtocolId): ProbeCost {
  if (!protocolOf(protocol).takesTokenFields) return costOf([NEGOTIATE, REPEAT]);
  const switched = engineOf(engine).sampling.processedLogprobFields ? [SWITCHED_KIND] : [];
  const shared = [NEGOTIATE, KIND, ...switched, HOT_CONTROL, CONTROL, OBEDIENCE, GREEDY, TOP_K, TOP_P, MIN_P];
  const costs = [TEMPERATURE, PAIRS, REPEAT].map((last) => costOf([...shared, last]));
  return {
    requests: Math.max(...costs.map(({ requests }) => requests)),
    tokens: Math.max(...costs.map(({ tokens }) => tokens)),
  };
}
