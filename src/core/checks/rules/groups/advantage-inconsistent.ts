import { at, groupBy, memoised, sum } from '../../../support/lists';
import { count, signed } from '../../../support/words';
import type { Facts } from '../../facts';
import { defineRule, type StepFacts } from '../../rule';
import { listed, liveMembers, ROUNDING, sharedBy, trainingGroups } from './members';

const TOLERANCE = 0.01;

const meanReward = (members: Facts[]) => sum(members, ({ reward }) => reward || 0) / members.length;

/** Any positive scale is allowed, which covers dividing by the deviation and leaving one out. */
function fitsBaseline(live: Facts[], baseline: number, tolerance: number, fixedScale?: number): boolean {
  const spread = sum(live, ({ reward }) => (reward - baseline) ** 2);
  const scale = fixedScale ?? sum(live, ({ reward, advantage }) => advantage * (reward - baseline)) / spread;
  const error = sum(live, ({ reward, advantage }) => Math.abs(advantage - scale * (reward - baseline)));
  return scale > 0 && error <= tolerance * sum(live, ({ advantage }) => Math.abs(advantage)) + ROUNDING * live.length;
}

/** Groups in which every live member has an advantage, and some advantage is not 0. */
const assignedGroups = memoised((step: StepFacts) =>
  trainingGroups(step)
    .map((all) => ({ all, live: liveMembers(all) }))
    .filter(
      ({ live }) =>
        live.length > 1 &&
        live.every(({ advantage }) => !Number.isNaN(advantage)) &&
        live.some(({ advantage }) => Math.abs(advantage) > ROUNDING),
    ),
);
type Group = ReturnType<typeof assignedGroups>[number];

const isCentred = ({ live }: Group, tolerance: number) => fitsBaseline(live, meanReward(live), tolerance);

function countsDead(group: Group, tolerance: number): boolean {
  const { all, live } = group;
  // Equal rewards fit any baseline at some scale.
  const scale = live.every(({ reward }) => reward === live[0]?.reward) ? 1 : undefined;
  return (
    all.length > live.length && !isCentred(group, tolerance) && fitsBaseline(live, meanReward(all), tolerance, scale)
  );
}

/** Runs do not record their estimator, so it is known only if most groups show it. */
function usesMeanBaseline(groups: Group[], tolerance: number): boolean {
  const fitting = groups.filter((group) => isCentred(group, tolerance) || countsDead(group, tolerance));
  return fitting.length > groups.length / 2;
}

function faultOf(group: Group, usualSize: number, tolerance: number): string | undefined {
  const { all, live } = group;
  if (isCentred(group, tolerance)) return undefined;
  if (countsDead(group, tolerance))
    return `The advantages match only if the baseline counts ${count(all.length - live.length, 'failed or untrained rollout')}.`;
  const total = sum(live, ({ advantage }) => advantage);
  const size = sum(live, ({ advantage }) => Math.abs(advantage));
  const isOutranked = (low: Facts) =>
    live.some((high) => high.reward > low.reward + ROUNDING && high.advantage < low.advantage - tolerance * size);
  if (live.some(isOutranked)) return 'A rollout with a higher reward has a lower advantage.';
  // A smaller group may have lost members after its advantages were computed.
  return live.length >= usualSize && Math.abs(total) > tolerance * size + ROUNDING * live.length
    ? `The advantages sum to ${signed(total, 2)}, not 0.`
    : undefined;
}

/** Whether the mean and deviation of the whole step explain the advantages, as in REINFORCE++. */
function fitsWholeStep(live: Facts[], tolerance: number): boolean {
  const mean = meanReward(live);
  const squares = sum(live, ({ reward }) => (reward - mean) ** 2);
  const scales = [1, Math.sqrt(live.length / squares), Math.sqrt((live.length - 1) / squares)];
  return scales.some((scale) => fitsBaseline(live, mean, tolerance, scale));
}

/** How the step was cut, if its advantages fit groups taken by position while its real groups do not fit. */
function groupedByPosition(step: StepFacts, tolerance: number): string | undefined {
  const groups = assignedGroups(step);
  const members = new Set(trainingGroups(step).flat());
  const batch = step.rollouts.filter((each) => members.has(each));
  const size = groups[0]?.all.length ?? 0;
  if (groups.every((group) => isCentred(group, tolerance) || countsDead(group, tolerance))) return undefined;
  const parts = batch.length / size;
  if (parts < 2 || !Number.isInteger(parts) || fitsWholeStep(batch, tolerance)) return undefined;
  const fits = (part: Facts[]) =>
    part.every(({ reward, advantage }) => reward === part[0]?.reward && Math.abs(advantage) <= ROUNDING) ||
    fitsBaseline(part, meanReward(part), tolerance);
  const cuts: [string, (position: number) => number][] = [
    [`each ${size} rollouts in a row`, (position) => Math.floor(position / size)],
    [`rollouts ${parts} apart`, (position) => position % parts],
  ];
  return cuts.find(([, partOf]) =>
    [...groupBy(batch.keys(), partOf).values()].every((part) => fits(part.map((position) => at(batch, position)))),
  )?.[0];
}

export const advantageInconsistent = defineRule({
  id: 'advantage-inconsistent',
  title: 'Advantages do not follow from rewards',
  severity: 'warning',
  when: "Most groups of a step use their mean reward as the baseline, but one group's advantages do not sum to 0, rank against its rewards, or count a failed rollout. Or the advantages fit groups taken by position in the batch, and not the real ones. Steps with another estimator are not checked, and incomplete groups need not sum to 0.",
  why: 'Rollouts are pushed up or down for something other than how they did against their group.',
  fix: 'Leave failed rollouts out of the baseline, and group by id rather than by position in the batch.',
  thresholds: {
    tolerance: {
      value: TOLERANCE,
      about:
        'The error allowed, as a share of the summed size of the advantages. Rounding to bf16 costs at most 0.004.',
    },
  },
  lacksInStep(step) {
    const groups = assignedGroups(step);
    if (!groups.length) return 'groups with advantages';
    return usesMeanBaseline(groups, TOLERANCE) || groupedByPosition(step, TOLERANCE)
      ? undefined
      : 'advantages from a group mean';
  },
  *checkStep(step, { tolerance }) {
    const groups = assignedGroups(step);
    const cut = groupedByPosition(step, tolerance);
    if (cut) {
      const wrong = groups.filter((group) => !isCentred(group, tolerance));
      const { live } = at(wrong, 0);
      yield {
        ...sharedBy(wrong.flatMap((group) => group.live)),
        message: `The advantages fit groups taken by position (${cut}), not the rollouts of each task. One of ${count(wrong.length, 'such group')} has the rewards ${listed(live.map(({ reward }) => reward))} and the advantages ${listed(live.map(({ advantage }) => advantage))}.`,
      };
      return;
    }
    const sizes = groups.map(({ all }) => all.length).sort((a, b) => a - b);
    for (const group of groups) {
      const fault = faultOf(group, at(sizes, sizes.length >> 1), tolerance);
      if (!fault) continue;
      const { live } = group;
      const baseline = meanReward(live);
      yield {
        ...sharedBy(live),
        message: `${fault} Rewards: ${listed(live.map(({ reward }) => reward))}. Stored advantages: ${listed(live.map(({ advantage }) => advantage))}. Reward minus mean: ${listed(live.map(({ reward }) => reward - baseline))}.`,
      };
    }
  },
});
