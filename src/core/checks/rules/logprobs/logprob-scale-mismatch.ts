import { at, groupBy, sum } from '../../../support/lists';
import { count, decimal, integer, signed } from '../../../support/words';
import type { Facts } from '../../facts';
import { meanRatio, worstOf } from '../../mismatch/gap';
import { beyondChance } from '../../mismatch/shapes';
import { comparedTurns } from '../../mismatch/turns';
import { defineRule, type StepFacts, type StepFinding } from '../../rule';

/** Fewer ratios than this do not give a standard error that can be trusted. */
const FEWEST_TOKENS = 300;

const comparedIn = (rollouts: Facts[]) => sum(rollouts, ({ compared }) => compared);

/** Different settings could pull the mean opposite ways, so each is pooled apart. */
const poolsOf = ({ rollouts }: StepFacts) => [
  ...groupBy(
    rollouts.filter(({ compared, greedy }) => compared && !greedy),
    ({ temperature, truncatedSampling }) => `${temperature} ${truncatedSampling}`,
  ).values(),
];

function implicated(ratio: number, { temperature, truncatedSampling }: Facts): string | undefined {
  if (ratio < 1)
    return truncatedSampling ? 'Top-p, top-k or min-p is on, so only the sampler seems to renormalise.' : undefined;
  return temperature === 1 || Number.isNaN(temperature)
    ? undefined
    : `The temperature is ${temperature}, so the sampler's logprobs seem to be taken before it.`;
}

/** Temperature moves nearly every likely token one way, which shows long before it does in the mean. */
function oneSidedTemperature(pool: Facts[], standardErrors: number): string | undefined {
  const tries = sum(pool, ({ likely }) => likely);
  const sampler = sum(pool, ({ rawSampler }) => rawSampler);
  const trainer = sum(pool, ({ rawTrainer }) => rawTrainer);
  const hits = Math.max(sampler, trainer);
  if (hits < (2 / 3) * tries || beyondChance(hits, tries) <= standardErrors) return undefined;
  return `The temperature is ${at(pool, 0).temperature}, and ${integer(hits)} of ${count(tries, 'likely token')} show that the ${sampler > trainer ? 'sampler' : 'trainer'}'s logprobs were taken before it.`;
}

function mismatchIn(
  pool: Facts[],
  { distance, standardErrors }: Record<'distance' | 'standardErrors', number>,
): StepFinding | undefined {
  const tokens = comparedIn(pool);
  const total = sum(pool, ({ ratioSum }) => ratioSum);
  const squares = sum(pool, ({ ratioSquares }) => ratioSquares);
  const { ratio, standardError } = meanRatio(tokens, total, squares);
  const isOff = tokens >= FEWEST_TOKENS && Math.abs(ratio - 1) > Math.max(distance, standardErrors * standardError);
  const temperature = oneSidedTemperature(pool, standardErrors);
  if (!isOff && !temperature) return undefined;
  const longestFirst = pool.toSorted((a, b) => b.compared - a.compared);
  const largest = pool.reduce((most, { largestRatio }) => Math.max(most, largestRatio), 0);
  const setting = temperature ?? implicated(ratio, at(pool, 0));
  const suspect = ratio > 1 ? 'temperature or penalty' : 'top-p or top-k';
  return {
    trace: at(longestFirst, 0).id,
    also: longestFirst.slice(1).map(({ id }) => id),
    severity: setting ? undefined : 'warning',
    tokens: sum(pool, ({ trained, compared }) => Math.min(trained, compared)),
    message: `The mean importance ratio is ${decimal(ratio, 3)} ± ${decimal(standardError, 3)} over ${count(tokens, 'token')} of ${count(pool.length, 'rollout')}${isOff ? ', where it should be 1' : ''}${
      isOff && ratio > 1 ? ` (${decimal((total - largest) / (tokens - 1), 3)} without the largest)` : ''
    }. ${setting ?? `No recorded setting explains it; the server may apply a default ${suspect}.`}`,
  };
}

export const logprobScaleMismatch = defineRule({
  id: 'logprob-scale-mismatch',
  title: 'Trainer and sampler score different distributions',
  severity: 'error',
  when: `Over at least ${FEWEST_TOKENS} tokens of a step, the mean importance ratio is clearly not 1. Above 1 points to logprobs taken before temperature, and below 1 to a cut that only the sampler applies. It also fires if most likely tokens moved as a temperature on one side would move them. It is a warning if no recorded setting explains it. Where the step passes, each rollout of that many tokens is also tested alone, for an error only. Stale weights keep the mean at 1 and pass. Greedy calls are left out.`,
  why: 'Every ratio is biased the same way, so the update is biased too. More data does not average that out.',
  fix: 'Score both sides under one distribution: the same temperature, and the same cut or none.',
  thresholds: {
    distance: {
      value: 0.005,
      about:
        'How far from 1 the mean must lie. Simulated, a one-sided top-p of 0.95 moves it by 0.009 and is found in every step of 400 tokens; bf16 noise moves it by 0.0001.',
    },
    standardErrors: {
      value: 5,
      about:
        'The same in standard errors, which a few outliers cannot reach. Simulated on steps of 400 tokens, it found 150 of 150 one-sided temperatures of 0.7 or 0.9, with no false alarm in 800 healthy or stale steps. Weights moved to a KL of 0.2 set off the warning in 2%.',
    },
  },
  lacksInStep(step) {
    if (!comparedIn(step.rollouts)) return 'trainer logprobs';
    return poolsOf(step).some((pool) => comparedIn(pool) >= FEWEST_TOKENS)
      ? undefined
      : `${FEWEST_TOKENS} sampled tokens with trainer logprobs in one step`;
  },
  locate(trace, isSound) {
    const [worst] = comparedTurns(trace)
      .filter(({ id }) => isSound(id))
      .map((turn) => ({ turn, ...worstOf(turn) }))
      .sort((a, b) => Math.abs(b.delta) - Math.abs(a.delta));
    if (!worst?.delta) return undefined;
    return {
      node: worst.turn.id,
      offset: at(worst.turn.offsets, worst.index),
      message: `This rollout's largest difference, trainer minus sampler, is ${signed(worst.delta, 3)}.`,
    };
  },
  *checkStep(step, thresholds) {
    for (const pool of poolsOf(step)) {
      const pooled = mismatchIn(pool, thresholds);
      if (pooled) {
        yield pooled;
        continue;
      }
      // Healthy rollouts can hide one from a server that is set up differently.
      for (const rollout of pool.filter(({ compared }) => compared >= FEWEST_TOKENS)) {
        const own = mismatchIn([rollout], thresholds);
        if (own && own.severity !== 'warning') yield own;
      }
    }
  },
});
