import { groupBy } from '../support/lists';
import { vocabularyIfFits } from '../text/fit';
import type { Vocabulary } from '../tokenizer/vocabulary';
import type { Trace } from '../trace/trace';
import { checkTrace } from './check';
import type { Diagnosis } from './mismatch/describe';
import type { NotChecked } from './not-checked';
import type { ExplainedFinding, RuleWords, TraceContext, TraceReport } from './report';
import { type Finding, SEVERITIES } from './rule';
import { RULES } from './rules';
import { RunCheck } from './run-check';

export function wordsOf(id: string): RuleWords {
  const { title = id, why = '', fix = '' } = RULES.find((rule) => rule.id === id) ?? {};
  return { rule: id, title, why, fix };
}

export const rankOf = ({ severity }: Pick<Finding, 'severity'>) => SEVERITIES.indexOf(severity);

/** Counts, for each missing input, the rules that lacked it and the rollouts that did. */
export class NotCheckedTally {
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

/** Gives a finding about a whole step the token of `trace` that shows it, if its rule can name one. */
function withExample(finding: Finding, trace: Trace) {
  const rule = RULES.find(({ id }) => id === finding.rule);
  const example = rule && 'checkStep' in rule ? rule.locate?.(trace) : undefined;
  return example ? { ...finding, example } : finding;
}

/** A mismatch rule covers several causes, so the fix for the one that was diagnosed replaces the rule's. */
function withCauseFix(finding: ExplainedFinding, diagnosis: Diagnosis | undefined): ExplainedFinding {
  const isDiagnosed = finding.cause !== undefined && finding.rule === diagnosis?.rule;
  return isDiagnosed && diagnosis.fix ? { ...finding, fix: diagnosis.fix } : finding;
}

/** One rollout's findings, in words. A vocabulary that does not fit the trace is not used. */
export function reportOn(
  trace: Trace,
  vocabulary: Vocabulary | undefined,
  { settings, inRun, ...model }: TraceContext,
): TraceReport {
  const own = checkTrace(trace, { ...model, vocabulary: vocabularyIfFits(trace, vocabulary) }, settings);
  const run = inRun ?? new RunCheck([own], settings).forRollout(trace.id);
  const notChecked = new NotCheckedTally();
  notChecked.add({ ...run.notChecked, ...own.notChecked });
  const explain = (finding: Finding) => ({ ...finding, ...wordsOf(finding.rule) });
  const ofRun = run.findings.map((finding) => withCauseFix(explain(withExample(finding, trace)), run.mismatch));
  return {
    findings: [...own.findings.map(explain), ...ofRun].sort(
      (a, b) => rankOf(b) - rankOf(a) || (a.node ?? -1) - (b.node ?? -1) || (a.offset ?? 0) - (b.offset ?? 0),
    ),
    notChecked: notChecked.list(),
    mismatch: run.mismatch,
  };
}
