import { asNumber, finiteOrNull } from '../support/json';
import { trainingBranches } from '../trace/graph';
import { countSampled, NO_LOGPROB } from '../trace/node';
import { isTruncated, type Trace, totalReward } from '../trace/trace';
import type { Limits } from './mismatch/limits';
import { type Tally, tallyOf } from './mismatch/tally';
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
  /** 1 where its first call left the sampler next to no choice. */
  'greedy',
  /** Equal for equal sampled ids. */
  'idsHash',
  'logprobSum',
] as const;

export type Facts = Record<(typeof FACT_NAMES)[number], number> & {
  id: string;
  /** Where some token has both sides' logprobs. */
  mismatch?: Tally;
};

const UNKNOWN = Number.NaN;

function mismatchOf(trace: Trace, isSound: (node: number) => boolean, { trainerBelow }: Limits): Tally | undefined {
  const turns = comparedTurns(trace);
  if (!turns.length) return undefined;
  const sound = turns.filter(({ id }) => isSound(id));
  const recorded = { env: trace.episode.env, onPolicy: trace.metrics.staleness === 0, broken: !sound.length };
  return tallyOf(sound.length ? sound : turns, recorded, trainerBelow);
}

export function factsOf(trace: Trace, isSound: (node: number) => boolean, limits: Limits): Facts {
  const owners = trainingBranches(trace);
  const sums = {
    sampled: 0,
    trained: 0,
    logprobSum: 0,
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
    }
  });
  const sent = (name: string) => asNumber(trace.calls[0]?.sampling?.[name]) ?? UNKNOWN;
  return {
    ...sums,
    mismatch: mismatchOf(trace, isSound, limits),
    id: trace.id,
    reward: finiteOrNull(totalReward(trace)) ?? UNKNOWN,
    advantage: advantages ? advantageSum / advantages : (trace.advantage ?? UNKNOWN),
    ok: Number(trace.ok),
    trainable: Number(trace.trainable),
    evaluation: Number(trace.episode.split === 'eval'),
    truncated: Number(isTruncated(trace)),
    temperature: sent('temperature'),
    seed: sent('seed'),
    greedy: Number(samplerOf(trace.calls[0]).greedy),
    idsHash: sums.sampled && hasIds ? (high >>> 12) * 2 ** 32 + (low >>> 0) : UNKNOWN,
    logprobSum: logprobCount ? sums.logprobSum : UNKNOWN,
  };
}
