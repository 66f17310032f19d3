import { groupBy } from '../support/lists';
import type { Vocabulary } from '../tokenizer/vocabulary';
import type { Trace } from '../trace/trace';
import { checkTrace } from './check';
import type { Facts } from './facts';
import type { NotChecked, RuleWords, TraceContext, TraceReport } from './report';
import { type Finding, SEVERITIES } from './rule';
import { RULES } from './rules';
import { standsOut } from './rules/logprobs/trainer-sampler-gap';
import { type CheckSettings, tuningOf } from './settings';

export function wordsOf(id: string): RuleWords {
  const { title = id, why = '', fix = '' } = RULES.find((rule) => rule.id === id) ?? {};
  return { rule: id, title, why, fix };
}

export const rankOf = ({ severity }: Pick<Finding, 'severity'>) => SEVERITIES.indexOf(severity);

/** With fewer rollouts than this, a median says little of what is usual. */
const FEWEST_FOR_A_MEDIAN = 16;

/** By staleness, the median rollout's mismatch KL. */
export function medianKls(rollouts: Facts[]): Map<number, number> {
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
  return !rule || standsOut(gap ?? 0, medianKl, tuningOf(rule, settings).thresholds as Parameters<typeof standsOut>[2]);
}

/** Counts, for each missing input, the rules that lacked it and the rollouts that did. */
export class Unchecked {
  private readonly byInput = new Map<string, { rules: Set<string>; rollouts: number }>();

  add(notChecked: Record<string, string>, rollouts = 1): void {
    for (const [lacks, entries] of groupBy(Object.entries(notChecked), ([, input]) => input)) {
      const known = this.byInput.get(lacks) ?? { rules: new Set(), rollouts: 0 };
      for (const [rule] of entries) known.rules.add(rule);
      this.byInput.set(lacks, { ...known, rollouts: known.rollouts + rollouts });
    }
  }

  list(): NotChecked[] {
    return Array.from(this.byInput, ([lacks, { rules, rollouts }]) => ({ lacks, rules: [...rules], rollouts })).sort(
      (a, b) => b.rollouts - a.rollouts || b.rules.length - a.rules.length,
    );
  }
}

export function reportOn(
  trace: Trace,
  vocabulary: Vocabulary | undefined,
  { settings, shared, medianKl, ...model }: TraceContext,
): TraceReport {
  const { findings, notChecked } = checkTrace(trace, { ...model, vocabulary }, settings);
  const unchecked = new Unchecked();
  unchecked.add(notChecked);
  return {
    findings: [...findings.filter((finding) => holdsInRun(finding, medianKl, settings)), ...shared]
      .map((finding) => ({ ...finding, ...wordsOf(finding.rule) }))
      .sort((a, b) => rankOf(b) - rankOf(a) || (a.node ?? -1) - (b.node ?? -1) || (a.offset ?? 0) - (b.offset ?? 0)),
    notChecked: unchecked.list(),
  };
}
