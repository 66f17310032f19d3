import { sum } from '../../../support/lists';
import { countSampled } from '../../../trace/node';
import { defineRule } from '../../rule';

export const rewardNotFinite = defineRule({
  id: 'reward-not-finite',
  title: 'Reward that is NaN or infinite',
  severity: 'error',
  when: 'A reward, or a part of one, is NaN or infinite. A reward that is null or absent is unscored, and passes.',
  why: "It spreads through the group's mean to every advantage in the group, and from there to the loss.",
  fix: 'Look in the reward function for a division by zero, a mean of nothing or a logarithm of zero.',
  *check({ trace }) {
    for (const [name, reward] of Object.entries(trace.rewards)) {
      if (!reward || Number.isFinite(reward.score * reward.weight)) continue;
      const value = reward.weight === 1 ? reward.score : `${reward.score} × ${reward.weight}`;
      const message = `The reward${name === 'reward' ? '' : ` "${name}"`} is ${value}.`;
      yield { message, tokens: sum(trace.nodes, countSampled) };
    }
  },
});
