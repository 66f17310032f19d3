import { at, sum } from '../../../support/lists';
import { decimal } from '../../../support/words';
import type { Facts } from '../../facts';
import type { StepFacts } from '../../rule';

/** Dumps round rewards and advantages to 4 decimals. */
export const ROUNDING = 1e-4;

export const trainingGroups = ({ groups }: StepFacts) =>
  groups.filter((group) => !group.some(({ evaluation }) => evaluation));

/** Those that were scored and that a trainer would use. */
export const liveMembers = (group: Facts[]) => group.filter(({ trained, reward }) => trained && !Number.isNaN(reward));

export const sharedBy = (members: Facts[]) => ({
  trace: at(members, 0).id,
  also: members.slice(1).map(({ id }) => id),
  tokens: sum(members, ({ trained }) => trained),
});

const MOST_LISTED = 8;

export const listed = (values: number[]) =>
  values
    .slice(0, MOST_LISTED)
    .map((value) => decimal(value, 2))
    .join(', ') + (values.length > MOST_LISTED ? ', …' : '');
