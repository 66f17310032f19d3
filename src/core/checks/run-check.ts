import { checkSteps, type RolloutFacts, type SharedFinding } from './check';
import type { Diagnosed } from './mismatch/describe';
import type { RolloutInRun } from './report';
import type { CheckSettings } from './settings';

/** The rollouts that a finding about a group or step concerns. */
export const rolloutsOf = ({ trace, also = [] }: SharedFinding) => [...new Set([trace, ...also])];

/** The part of a check that needs every rollout: the rules over groups and steps. */
export class RunCheck {
  readonly findings: SharedFinding[];
  readonly notChecked: Record<string, string>;
  readonly diagnoses: Diagnosed[];

  constructor(rollouts: RolloutFacts[], settings: CheckSettings) {
    const { findings, notChecked, diagnoses } = checkSteps(rollouts, settings);
    this.findings = findings;
    this.notChecked = notChecked;
    this.diagnoses = diagnoses;
  }

  /** The diagnoses as far as they concern some rollouts. Their figures stay those of the whole pool. */
  diagnosesOf(isChosen: (id: string) => boolean): Diagnosed[] {
    return this.diagnoses
      .map(({ diagnosis, members }) => ({ diagnosis, members: members.filter(({ id }) => isChosen(id)) }))
      .filter(({ members }) => members.length);
  }

  forRollout(id: string): RolloutInRun {
    const findings = this.findings
      .filter(({ trace, also }) => trace === id || also?.includes(id))
      .map(({ also: _also, ...finding }) => ({ ...finding, trace: id }));
    return { findings, notChecked: this.notChecked, mismatch: this.diagnosesOf((each) => each === id)[0]?.diagnosis };
  }
}
