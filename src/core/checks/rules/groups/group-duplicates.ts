import { at, groupBy } from '../../../support/lists';
import { count, decimal } from '../../../support/words';
import type { Facts } from '../../facts';
import { defineRule } from '../../rule';
import { sharedBy } from './members';

const withIds = (group: Facts[]) => group.filter(({ idsHash }) => !Number.isNaN(idsHash));

/** The same draw repeated has the same logprobs, but for numerical noise. */
const SAME_LOGPROBS = 0.05;

function describeSeeds(members: Facts[]): string {
  const seeds = [...new Set(members.map(({ seed }) => seed))];
  if (seeds.some(Number.isNaN)) return 'No seed was recorded.';
  return seeds.length === 1
    ? `All were sent seed ${seeds[0]}.`
    : `Their seeds differ (${seeds.join(', ')}), so suspect a cache.`;
}

export const groupDuplicates = defineRule({
  id: 'group-duplicates',
  title: 'Identical samples in a group',
  severity: 'error',
  when: 'Members of a group have the same sampled ids, and chance cannot explain it. It is a warning if the logprobs or the temperature are unknown. Greedy calls and short, likely answers pass.',
  why: 'The group explores less than its size suggests, and the copies pull its baseline towards themselves.',
  fix: 'Give each sample its own seed, or send none. Check for a response cache.',
  thresholds: {
    logprobSum: {
      value: -20,
      about:
        'The summed logprob below which a repeat is not chance: a pair then agrees less than once in 400 million. Below temperature 1 it is divided by the square of the temperature, since the logprobs may be raw.',
    },
    sampledTokens: { value: 64, about: 'The shortest repeat that is reported where there are no logprobs. Not tuned.' },
  },
  lacksInStep: ({ groups }) =>
    groups.some((group) => withIds(group).length > 1) ? undefined : 'groups with token ids',
  *checkStep({ groups }, thresholds) {
    for (const group of groups) {
      const drawn = withIds(group).filter(({ greedy }) => !greedy);
      for (const sameIds of groupBy(drawn, ({ idsHash }) => idsHash).values()) {
        const { logprobSum, temperature, sampled } = at(sameIds, 0);
        const same = sameIds.filter((other) => !(Math.abs(other.logprobSum / logprobSum - 1) > SAME_LOGPROBS));
        const hasLogprobs = !Number.isNaN(logprobSum);
        const isUnlikely = hasLogprobs
          ? logprobSum * Math.min(1, temperature || 1) ** 2 < thresholds.logprobSum
          : sampled >= thresholds.sampledTokens;
        if (same.length < 2 || !isUnlikely) continue;
        yield {
          ...sharedBy(same),
          severity: hasLogprobs && temperature > 0 ? undefined : 'warning',
          message: `${same.length} of this group's ${group.length} rollouts sampled the same ${count(sampled, 'token')} at ${
            temperature > 0 ? `temperature ${temperature}` : 'an unknown temperature'
          }${hasLogprobs ? `, with a summed logprob of ${decimal(logprobSum, 1)}` : ''}. ${describeSeeds(same)}`,
        };
      }
    }
  },
});
