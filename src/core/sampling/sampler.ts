export const STAGES = ['temperature', 'top_k', 'top_p', 'min_p'] as const;
export type Stage = (typeof STAGES)[number];

/** A top_k of 0 or less is off. */
export type SamplerSettings = Record<Stage, number>;

/** Tokens that rank below every listed one, taken to be equally likely. */
export interface Tail {
  logprob: number;
  count: number;
}

export interface Sampled {
  /** Every filter keeps a run of the best tokens, so the survivors are the first `kept`. */
  kept: number;
  /** The stages that removed something, in order, each with how many tokens it left. */
  cuts: { stage: Stage; kept: number }[];
  /** The final chance of each listed token. What they lack of 1 is the tail's. */
  probabilities: Float64Array;
}

/** Runs the stages in `order` over raw logprobs or logits, which must be in descending order. */
export function runSampler(
  ranked: ArrayLike<number>,
  settings: SamplerSettings,
  order: readonly Stage[],
  tail: Tail = { logprob: -Infinity, count: 0 },
): Sampled {
  const best = ranked[0] ?? 0;
  const cuts: Sampled['cuts'] = [];
  let kept = ranked.length + tail.count;
  let temperature = 1;

  const weightAt = (rank: number) => Math.exp(((ranked[rank] ?? tail.logprob) - best) / temperature);
  const listed = () => Math.min(kept, ranked.length);
  const totalWeight = () => {
    let total = (kept - listed()) * weightAt(ranked.length);
    for (let rank = 0; rank < listed(); rank++) total += weightAt(rank);
    return total;
  };
  const survivors: Record<Stage, (value: number) => number> = {
    temperature(value) {
      if (value <= 0) return 1;
      temperature = value;
      return kept;
    },
    top_k: (value) => (value > 0 ? value : kept),
    top_p(value) {
      if (value >= 1) return kept;
      let wanted = value * totalWeight();
      let rank = 0;
      while (rank < listed() && wanted > 0) wanted -= weightAt(rank++);
      return wanted > 0 ? rank + Math.ceil(wanted / weightAt(ranked.length)) : rank;
    },
    min_p(value) {
      if (weightAt(kept - 1) >= value) return kept;
      let rank = 0;
      while (weightAt(rank) >= value) rank++;
      return rank;
    },
  };

  for (const stage of order) {
    const left = Math.max(1, survivors[stage](settings[stage]));
    if (left >= kept) continue;
    kept = left;
    cuts.push({ stage, kept });
  }
  const total = totalWeight();
  const probabilities = new Float64Array(ranked.length);
  for (let rank = 0; rank < listed(); rank++) probabilities[rank] = weightAt(rank) / total;
  return { kept, cuts, probabilities };
}
