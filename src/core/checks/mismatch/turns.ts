import { asNumber } from '../../support/json';
import { memoised } from '../../support/lists';
import { countSampled, NO_LOGPROB, type TraceNode } from '../../trace/node';
import type { ModelCall, Trace } from '../../trace/trace';

/** What a call asked of the sampler. */
export interface Sampler {
  temperature?: number;
  topP?: number;
  /** It sent a top_k or min_p that cuts something. Unlike top_p, they do not say how much mass they keep. */
  cutsByRank?: boolean;
  /** It sent a top_p, top_k or min_p that cuts something. */
  truncates?: boolean;
  greedy?: boolean;
}

/** Both logprobs of each sampled token of a turn that has both. */
export interface Pairs extends Sampler {
  sampler: Float64Array;
  trainer: Float64Array;
}

export interface ComparedTurn extends Pairs {
  id: number;
  node: TraceNode;
  offsets: Int32Array;
}

export function samplerOf(call: ModelCall | undefined): Sampler {
  const sent = (name: string) => asNumber(call?.sampling?.[name]);
  const temperature = sent('temperature');
  const topP = sent('top_p');
  const topK = sent('top_k') ?? 0;
  const minP = sent('min_p') ?? 0;
  return {
    temperature,
    topP,
    cutsByRank: topK > 0 || minP > 0,
    truncates: (topP ?? 1) < 1 || topK > 0 || minP > 0,
    greedy: (temperature ?? 1) < 0.01 || topK === 1 || (topP ?? 1) <= 0.3 || minP >= 0.7,
  };
}

export const comparedTurns = memoised((trace: Trace): ComparedTurn[] => {
  let calls: Map<number | undefined, ModelCall> | undefined;
  return trace.nodes.flatMap((node, id) => {
    const { logprobs, trainerLogprobs } = node.values;
    const { mask } = node;
    if (!mask || !logprobs || !trainerLogprobs || node.hypothetical) return [];
    const most = countSampled(node);
    const sampler = new Float64Array(most);
    const trainer = new Float64Array(most);
    const offsets = new Int32Array(most);
    let length = 0;
    for (let offset = 0; offset < mask.length; offset++) {
      const own = logprobs[offset] ?? NO_LOGPROB;
      const other = trainerLogprobs[offset] ?? NO_LOGPROB;
      if (!(mask[offset] && own > NO_LOGPROB && other > NO_LOGPROB && own + other < Infinity)) continue;
      sampler[length] = own;
      trainer[length] = other;
      offsets[length++] = offset;
    }
    if (!length) return [];
    calls ??= new Map(trace.calls.map((call) => [call.node, call]));
    return {
      ...samplerOf(calls.get(id)),
      id,
      node,
      sampler: sampler.subarray(0, length),
      trainer: trainer.subarray(0, length),
      offsets: offsets.subarray(0, length),
    };
  });
});

/**
 * What a logprob becomes when logits are multiplied by `exponent`, if one rival token holds all the other mass.
 * With more rivals a likely token moves further still, so this is the least that temperature can do to it.
 */
export function tempered(logprob: number, exponent: number): number {
  const odds = Math.expm1(-Math.min(0, logprob));
  return -Math.log1p(odds ** exponent);
}
