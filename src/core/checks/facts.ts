import { asNumber, finiteOrNull } from '../support/json';
import { trainingBranches } from '../trace/graph';
import { countSampled, NO_LOGPROB } from '../trace/node';
import { isTruncated, type Trace, totalReward } from '../trace/trace';
import { ENOUGH_TRIES, temperatureShape } from './mismatch/shapes';
import { comparedTurns, samplerOf } from './mismatch/turns';

/** All that rules over groups and steps know of a rollout. They are numbers, so that a million fit in memory; NaN is unknown. */
export const FACT_NAMES = [
  'reward',
  /** Its mean over the sampled tokens. */
  'advantage',
  /** These four are 1 or 0. `evaluation` is 1 only where the run says so. */
  'ok',
  'trainable',
  'evaluation',
  'truncated',
  'sampled',
  'trained',
  /** Of its first call. */
  'temperature',
  'seed',
  /** 1 where a call sent a top_p, top_k or min_p that cuts something. */
  'truncatedSampling',
  /** 1 where its first call left the sampler next to no choice. */
  'greedy',
  /** Equal for equal sampled ids. */
  'idsHash',
  'logprobSum',
  /** Over the sound tokens with both logprobs, where d is trainer minus sampler: how many, and the sums of d, exp(d) and exp(2d). */
  'compared',
  'deltaSum',
  'ratioSum',
  'ratioSquares',
  /** The largest exp(d). */
  'largestRatio',
  /** How many likely tokens were tested for a one-sided temperature, and how many show that side to lack it. */
  'likely',
  'rawSampler',
  'rawTrainer',
  /** Steps between sampling and training. */
  'staleness',
] as const;

export type Facts = Record<(typeof FACT_NAMES)[number], number> & { id: string };

const UNKNOWN = Number.NaN;

function temperatureFacts(trace: Trace, isSound: (node: number) => boolean) {
  const turns = comparedTurns(trace).filter(({ id, temperature }) => temperature && isSound(id));
  const shape = turns.length ? temperatureShape(turns, ENOUGH_TRIES) : undefined;
  const hitsFor = (side: string) => (shape?.strength && shape.rawSide === side ? shape.hits : 0);
  return { likely: shape?.tries ?? 0, rawSampler: hitsFor('sampler'), rawTrainer: hitsFor('trainer') };
}

export function factsOf(trace: Trace, isSound: (node: number) => boolean): Facts {
  const owners = trainingBranches(trace);
  const sums = {
    sampled: 0,
    trained: 0,
    logprobSum: 0,
    compared: 0,
    deltaSum: 0,
    ratioSum: 0,
    ratioSquares: 0,
    largestRatio: 0,
  };
  let logprobCount = 0;
  let advantages = 0;
  let advantageSum = 0;
  let low = 0;
  let high = 0;
  let hasIds = true;
  trace.nodes.forEach((node, id) => {
    const { mask, tokenIds, values } = node;
    const sampled = countSampled(node);
    if (!mask || !sampled) return;
    sums.sampled += sampled;
    if (owners[id] !== undefined) sums.trained += sampled;
    const trainer = isSound(id) ? values.trainerLogprobs : undefined;
    for (let offset = 0; offset < mask.length; offset++) {
      if (!mask[offset]) continue;
      const tokenId = tokenIds[offset] ?? -1;
      hasIds &&= tokenId >= 0;
      low = Math.imul(low ^ tokenId, 0x01000193) + 1;
      high = Math.imul(high + tokenId, 0x2c1b3c6d) ^ (high >>> 15);
      const advantage = values.advantages?.[offset] ?? UNKNOWN;
      if (!Number.isNaN(advantage)) {
        advantages++;
        advantageSum += advantage;
      }
      const logprob = values.logprobs?.[offset] ?? UNKNOWN;
      if (!(logprob > NO_LOGPROB)) continue;
      logprobCount++;
      sums.logprobSum += logprob;
      const other = trainer?.[offset] ?? UNKNOWN;
      if (!(other > NO_LOGPROB)) continue;
      const ratio = Math.exp(other - logprob);
      sums.compared++;
      sums.deltaSum += other - logprob;
      sums.ratioSum += ratio;
      sums.ratioSquares += ratio * ratio;
      sums.largestRatio = Math.max(sums.largestRatio, ratio);
    }
  });
  const sent = (name: string) => asNumber(trace.calls[0]?.sampling?.[name]) ?? UNKNOWN;
  return {
    ...sums,
    ...temperatureFacts(trace, isSound),
    id: trace.id,
    reward: finiteOrNull(totalReward(trace)) ?? UNKNOWN,
    advantage: advantages ? advantageSum / advantages : (trace.advantage ?? UNKNOWN),
    ok: Number(trace.ok),
    trainable: Number(trace.trainable),
    evaluation: Number(trace.episode.split === 'eval'),
    truncated: Number(isTruncated(trace)),
    temperature: sent('temperature'),
    seed: sent('seed'),
    truncatedSampling: Number(trace.calls.some((call) => samplerOf(call).truncates)),
    greedy: Number(samplerOf(trace.calls[0]).greedy),
    idsHash: sums.sampled && hasIds ? (high >>> 12) * 2 ** 32 + (low >>> 0) : UNKNOWN,
    logprobSum: logprobCount ? sums.logprobSum : UNKNOWN,
    staleness: trace.metrics.staleness ?? UNKNOWN,
  };
}
