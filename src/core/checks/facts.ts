import { asNumber, finiteOrNull } from '../support/json';
import { sum } from '../support/lists';
import { trainingBranches } from '../trace/graph';
import { countSampled, NO_LOGPROB, type TraceNode } from '../trace/node';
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

/** The sum and number of the values that a column has for sampled tokens. */
function totalOf(nodes: TraceNode[], column: 'advantages' | 'logprobs') {
  const isLogprob = column === 'logprobs';
  let total = 0;
  let count = 0;
  for (const { mask, values } of nodes) {
    const own = values[column];
    if (!mask || !own) continue;
    for (let offset = 0; offset < own.length; offset++) {
      const value = own[offset] as number;
      if (!mask[offset] || Number.isNaN(value) || (isLogprob && value <= NO_LOGPROB)) continue;
      total += value;
      count++;
    }
  }
  return { total, count };
}

function hashOfSampled(nodes: TraceNode[]): number {
  let low = 0;
  let high = 0;
  for (const { mask, tokenIds } of nodes) {
    for (let offset = 0; mask && offset < mask.length; offset++) {
      if (!mask[offset]) continue;
      const tokenId = tokenIds[offset] ?? -1;
      if (tokenId < 0) return UNKNOWN;
      low = (Math.imul(low ^ tokenId, 0x01000193) + 1) | 0;
      high = Math.imul(high + tokenId, 0x2c1b3c6d) ^ (high >>> 15);
    }
  }
  return nodes.length ? (high >>> 12) * 2 ** 32 + (low >>> 0) : UNKNOWN;
}

export function factsOf(trace: Trace, isSound: (node: number) => boolean, limits: Limits): Facts {
  const owners = trainingBranches(trace);
  const replies = trace.nodes.filter((node) => countSampled(node) > 0);
  const trained = trace.nodes.filter((_node, id) => owners[id] !== undefined);
  const advantages = totalOf(replies, 'advantages');
  const logprobs = totalOf(replies, 'logprobs');
  const sent = (name: string) => asNumber(trace.calls[0]?.sampling?.[name]) ?? UNKNOWN;
  return {
    sampled: sum(replies, countSampled),
    trained: sum(trained, countSampled),
    mismatch: mismatchOf(trace, isSound, limits),
    id: trace.id,
    reward: finiteOrNull(totalReward(trace)) ?? UNKNOWN,
    advantage: advantages.count ? advantages.total / advantages.count : (trace.advantage ?? UNKNOWN),
    ok: Number(trace.ok),
    trainable: Number(trace.trainable),
    evaluation: Number(trace.episode.split === 'eval'),
    truncated: Number(isTruncated(trace)),
    temperature: sent('temperature'),
    seed: sent('seed'),
    greedy: Number(samplerOf(trace.calls[0]).greedy),
    idsHash: hashOfSampled(replies),
    logprobSum: logprobs.count ? logprobs.total : UNKNOWN,
  };
}
