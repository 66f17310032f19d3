import { groupBy } from '../support/lists';
import { checkSteps, type RolloutFacts, type SharedFinding } from './check';
import type { Facts } from './facts';
import type { RolloutInRun } from './report';
import type { Finding } from './rule';
import { RULES } from './rules';
import { standsOut } from './rules/logprobs/trainer-sampler-gap';
import { type CheckSettings, tuningOf } from './settings';

/** With fewer rollouts than this, a median says little of what is usual. */
const FEWEST_FOR_A_MEDIAN = 16;

/** By staleness, the median rollout's mismatch KL. */
function medianKls(rollouts: Facts[]): Map<number, number> {
  const byLag = groupBy(
    rollouts.filter(({ compared }) => compared > 0),
    ({ staleness }) => staleness,
  );
  return new Map(
    [...byLag]
      .filter(([, own]) => own.length >= FEWEST_FOR_A_MEDIAN)
      .map(([lag, own]) => [
        lag,
        Float64Array.from(own, ({ ratioSum, deltaSum, compared }) => (ratioSum - deltaSum) / compared - 1).sort()[
          own.length >> 1
        ] ?? 0,
      ]),
  );
}

/** Whether a finding holds now that its run is known. */
export function holdsInRun(
  { rule: id, gap }: Pick<Finding, 'rule' | 'gap'>,
  medianKl: number | undefined,
  settings: CheckSettings,
): boolean {
  const rule = gap === undefined ? undefined : RULES.find((each) => each.id === id);
  return !rule || standsOut(gap ?? 0, medianKl, tuningOf(rule, settings).thresholds);
}

/** The rollouts that a finding about a group or step concerns. */
export const rolloutsOf = ({ trace, also = [] }: SharedFinding) => [...new Set([trace, ...also])];

/** The part of a check that needs every rollout: the rules over groups and steps, and what is usual in the run. */
export class RunCheck {
  readonly findings: SharedFinding[];
  readonly notChecked: Record<string, string>;
  private readonly medians: Map<number, number>;

  constructor(rollouts: RolloutFacts[], settings: CheckSettings) {
    const { findings, notChecked } = checkSteps(rollouts, settings);
    this.findings = findings;
    this.notChecked = notChecked;
    this.medians = medianKls(rollouts.map(({ facts }) => facts));
  }

  medianKl = (staleness: number) => this.medians.get(staleness);

  forRollout(id: string, staleness: number): RolloutInRun {
    const findings = this.findings
      .filter(({ trace, also }) => trace === id || also?.includes(id))
      .map(({ also: _also, ...finding }) => ({ ...finding, trace: id }));
    return { findings, notChecked: this.notChecked, medianKl: this.medianKl(staleness) };
  }
}
