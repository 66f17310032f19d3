import { at, groupBy, memoised } from '../support/lists';
import { errorText } from '../support/words';
import type { Trace } from '../trace/trace';
import { type Facts, factsOf } from './facts';
import { type Diagnosed, diagnoseStep } from './mismatch/describe';
import { type Limits, limitsOf } from './mismatch/limits';
import type { Finding, RawFinding, Rule, StepFacts } from './rule';
import { type ModelInfo, RuleInput } from './rule-input';
import { RULES } from './rules';
import { type CheckSettings, tuningOf } from './settings';

export interface CheckResult<Found = Finding> {
  findings: Found[];
  /** By rule, the input that it lacked. */
  notChecked: Record<string, string>;
}

/** More of one kind in one trace say nothing new. Their tokens are counted with the last that is listed. */
const MOST_OF_A_KIND = 20;

const limitsFor = memoised<CheckSettings, Limits>(limitsOf);

const enabled = memoised((settings: CheckSettings) =>
  RULES.flatMap((rule) => {
    const { severity, thresholds } = tuningOf(rule, settings);
    if (severity === 'off') return [];
    const complete = <Own extends RawFinding>(raised: Own) => ({
      ...raised,
      rule: rule.id,
      severity: severity ?? raised.severity ?? rule.severity,
    });
    return { rule, thresholds, complete };
  }),
);

/** A rule that trips over strange data must not hide the others' findings, nor pass for checked. */
function guarded(rule: Rule, notChecked: CheckResult['notChecked'], work: () => string | undefined): void {
  try {
    const lacking = work();
    if (lacking) notChecked[rule.id] = lacking;
  } catch (error) {
    notChecked[rule.id] = `data that it can read (${errorText(error)})`;
  }
}

/** A finding about what should have followed a node's tokens is shown at the last of them. */
function withinNode(trace: Trace, raised: RawFinding): RawFinding {
  const last = Math.max(0, (trace.nodes[raised.node ?? -1]?.tokenIds.length ?? Infinity) - 1);
  return raised.offset !== undefined && raised.offset > last ? { ...raised, offset: last } : raised;
}

export function checkTrace(
  trace: Trace,
  model: ModelInfo = {},
  settings: CheckSettings = {},
): CheckResult & RolloutFacts {
  const input = new RuleInput(trace, model);
  const checked: CheckResult = { findings: [], notChecked: {} };
  for (const { rule, thresholds, complete } of enabled(settings)) {
    if (!('check' in rule)) continue;
    guarded(rule, checked.notChecked, () => {
      const lacking = rule.lacks?.(input);
      const all = lacking ? [] : [...rule.check(input, thresholds)];
      if (!all.length) return lacking;
      const listed = all
        .slice(0, MOST_OF_A_KIND)
        .map((raised) => ({ ...complete(withinNode(trace, raised)), trace: trace.id }));
      const last = listed.at(-1);
      if (last && all.length > listed.length) {
        last.message += ` This rollout has ${all.length - listed.length} more.`;
        for (const { tokens } of all.slice(MOST_OF_A_KIND)) last.tokens += tokens;
      }
      checked.findings.push(...listed);
      if (rule.spoils)
        for (const { node, severity = rule.severity } of all)
          if (node !== undefined && severity === 'error') input.spoil(node);
      return lacking;
    });
  }
  const { step, group, run } = trace.episode;
  return { ...checked, facts: factsOf(trace, input.isSound, limitsFor(settings)), step, group, run };
}

export interface RolloutFacts {
  facts: Facts;
  step: number | undefined;
  group: string | number | undefined;
  run?: string | number;
}

/** Each run has steps of its own, and so has its evaluation. */
const stepKey = ({ run, step, facts }: RolloutFacts) => `${facts.evaluation} ${step} ${run}`;

/** A group belongs to the step of its first rollout, since its members can be filed under different ones. */
function stepsOf(rollouts: RolloutFacts[], limits: Limits): StepFacts[] {
  const steps = new Map(
    [...groupBy(rollouts, stepKey)].map(([key, own]): [string, StepFacts] => {
      const { step } = at(own, 0);
      const facts = own.map((each) => each.facts);
      return [key, { step, rollouts: facts, groups: [], diagnoses: diagnoseStep(facts, limits, step) }];
    }),
  );
  const grouped = rollouts.filter(({ group, facts }) => group !== undefined && facts.trainable);
  for (const members of groupBy(grouped, ({ group }) => group).values())
    steps.get(stepKey(at(members, 0)))?.groups.push(members.map(({ facts }) => facts));
  return [...steps.values()];
}

export type SharedFinding = Finding & { also?: string[] };

/** The rules over groups and steps. One is not checked only if no step had what it needs. */
export function checkSteps(
  rollouts: RolloutFacts[],
  settings: CheckSettings = {},
): CheckResult<SharedFinding> & { diagnoses: Diagnosed[] } {
  const steps = stepsOf(rollouts, limitsFor(settings));
  const checked: CheckResult<SharedFinding> = { findings: [], notChecked: {} };
  for (const { rule, thresholds, complete } of enabled(settings)) {
    if (!('checkStep' in rule)) continue;
    guarded(rule, checked.notChecked, () => {
      const lacking = steps.map((step) => rule.lacksInStep?.(step));
      for (const step of steps.filter((_step, each) => !lacking[each]))
        for (const raised of rule.checkStep(step, thresholds)) checked.findings.push(complete(raised));
      return lacking.every(Boolean) ? lacking[0] : undefined;
    });
  }
  return { ...checked, diagnoses: steps.flatMap(({ diagnoses }) => diagnoses) };
}
