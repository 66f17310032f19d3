import { dig, isObject } from '../../support/json';
import type { Trace } from '../../trace/trace';
import { rewardsOf } from '../shared/fields';

const WORDS = new Map(Object.entries({ c: 1, p: 0.5, i: 0, n: 0, yes: 1, true: 1, no: 0, false: 0 }));

/** As Inspect converts them, except that a value it does not know has no number here, rather than 0. */
function toNumber(value: unknown): number | undefined {
  if (typeof value === 'number' || typeof value === 'boolean') return Number(value);
  if (typeof value !== 'string' || !value.trim()) return undefined;
  return WORDS.get(value.toLowerCase()) ?? (Number.isFinite(Number(value)) ? Number(value) : undefined);
}

/** Inspect never adds scorers up, so the first is the reward and the others are metrics. */
export function readScores(scores: unknown): Pick<Trace, 'rewards' | 'metrics'> {
  const values = Object.entries(isObject(scores) ? scores : {}).map(
    ([scorer, score]) => [scorer, dig(score, 'value')] as const,
  );
  const named = values.flatMap(([scorer, value]) =>
    typeof value === 'object' && value !== null
      ? Object.entries(value).map(([key, item]) => [`${scorer}.${key}`, toNumber(item) ?? null] as const)
      : [[scorer, toNumber(value) ?? null] as const],
  );
  const [firstScorer, firstValue] = values[0] ?? [];
  const reward = toNumber(firstValue);
  return {
    rewards: rewardsOf(reward, firstScorer),
    metrics: Object.fromEntries(named.slice(reward === undefined ? 0 : 1)),
  };
}
