import { at, groupBy } from '../../../support/lists';
import { count, decimal, integer } from '../../../support/words';
import type { Facts } from '../../facts';
import { defineRule, type StepFacts } from '../../rule';
import { liveMembers, ROUNDING, sharedBy, trainingGroups } from './members';

const scoredGroups = (step: StepFacts) =>
  trainingGroups(step)
    .map(liveMembers)
    // A lone rollout with no advantage yet may be waiting for the rest of its group.
    .filter((members) => members.length > 1 || members.some(({ advantage }) => !Number.isNaN(advantage)));

const hasNoSignal = (members: Facts[]) =>
  members.every(({ reward, advantage }) => reward === members[0]?.reward && !(Math.abs(advantage) > ROUNDING));

export const zeroAdvantage = defineRule({
  id: 'zero-advantage',
  title: 'Group with equal rewards',
  severity: 'info',
  when: 'Every trained rollout of a group has the same reward. It is a warning when that holds for much of a step. Evaluations, unscored rollouts and groups whose stored advantages are not 0 pass.',
  why: 'Against a group baseline every advantage is 0, so these tokens cost compute and teach nothing.',
  fix: 'Use harder or easier tasks, or check that the reward can tell answers apart.',
  thresholds: {
    share: {
      value: 0.5,
      about: "The share of a step's groups from which it is a warning. This is a judgement of cost.",
    },
    groups: {
      value: 8,
      about:
        'The fewest groups in a step for that warning. If one group in five ties by chance, half of 8 do in 6% of steps, and half of 4 in 18%.',
    },
  },
  lacksInStep: (step) =>
    scoredGroups(step).some((members) => members.length > 1) ? undefined : 'groups of scored training rollouts',
  *checkStep(step, thresholds) {
    const groups = scoredGroups(step);
    const tied = groups.filter(hasNoSignal);
    const best = groups.flat().reduce((most, { reward }) => Math.max(most, reward), -Infinity);
    const kindOf = (members: Facts[]) => {
      const { reward } = at(members, 0);
      if (members.length === 1) return 'single-member';
      if (reward <= 0) return 'all-fail';
      return reward >= Math.min(1, best) ? 'all-pass' : 'tied in between';
    };
    const split = [...groupBy(tied, kindOf)].map(([kind, own]) => `${integer(own.length)} ${kind}`).join(', ');
    const isWidespread = groups.length >= thresholds.groups && tied.length >= thresholds.share * groups.length;
    for (const members of tied)
      yield {
        ...sharedBy(members),
        severity: isWidespread ? 'warning' : undefined,
        message: `${
          members.length > 1
            ? `All ${members.length} rollouts of this group have`
            : "This group's only trained rollout has"
        } reward ${decimal(members[0]?.reward, 2)}. That leaves ${integer(tied.length)} of ${count(groups.length, 'group')} in the ${step.step === undefined ? 'run' : 'step'} without signal (${split}).`,
      };
  },
});
