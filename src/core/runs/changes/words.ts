import { decimal } from '../../support/words';
import type { Feature, RunChanges } from './result';

export const NOTHING_CHANGED = 'Nothing changed by more than chance would give.';
export const NOTHING_REINFORCED = 'Nothing separates high from low advantage by more than chance would give.';
export const NO_ADVANTAGE = "No advantage is recorded, so each reward less its group's mean stands in.";

export const percent = (share: number) => `${decimal(100 * share, share > 0 && share < 0.01 ? 2 : 0)}%`;

export const figure = ({ isMean }: Pick<Feature, 'isMean'>, value: number) =>
  isMean ? decimal(value, Math.abs(value) < 100 ? 2 : 0) : percent(value);

/** The steps that count as now, to follow a count of groups. */
export const ofSteps = ({ from, to }: RunChanges['reinforced']) =>
  from === null ? '' : from === to ? ` of step ${to}` : ` of steps ${from} to ${to}`;
