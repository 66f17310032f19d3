import { rankOf, wordsOf } from '../core/checks/explain';
import { linkParamsOf } from '../core/checks/links';
import { CAUSE_NAMES } from '../core/checks/mismatch/causes';
import { type Diagnosed, describeFigures } from '../core/checks/mismatch/describe';
import { figuresOf, merge } from '../core/checks/mismatch/tally';
import { howToSupply, type NotChecked } from '../core/checks/not-checked';
import { type Finding, SEVERITIES } from '../core/checks/rule';
import { formatUrl } from '../core/links/url-schema';
import { groupBy, sum } from '../core/support/lists';
import { count, integer } from '../core/support/words';

const EXAMPLES = 3;

interface Kind {
  rule: string;
  worst: Finding;
  rollouts: Set<string>;
  tokens: number;
  firstStep?: number;
  examples: Finding[];
}

function linkTo(finding: Finding, base: string, run: string): string {
  const params = { run, ...linkParamsOf(finding) };
  return base.replace(/\/$/, '') + formatUrl({ page: 'trace', traceId: finding.trace, params });
}

/** Findings by kind, keeping only the worst few of each. */
export class Summary {
  /** The rank of the worst severity, or -1. */
  worst = -1;
  private readonly kinds = new Map<string, Kind>();
  private readonly counts = SEVERITIES.map(() => 0);

  add(finding: Finding, step: number | undefined, also: string[]): void {
    const kind = this.kinds.get(finding.rule) ?? {
      rule: finding.rule,
      worst: finding,
      rollouts: new Set(),
      tokens: 0,
      examples: [],
    };
    for (const trace of [finding.trace, ...also]) kind.rollouts.add(trace);
    kind.tokens += finding.tokens;
    if (step !== undefined) kind.firstStep = Math.min(step, kind.firstStep ?? step);
    kind.examples = [...kind.examples, finding]
      .sort((a, b) => rankOf(b) - rankOf(a) || b.tokens - a.tokens)
      .slice(0, EXAMPLES);
    kind.worst = kind.examples[0] ?? finding;
    this.kinds.set(finding.rule, kind);
    this.counts[rankOf(finding)] = (this.counts[rankOf(finding)] ?? 0) + 1;
    this.worst = Math.max(this.worst, rankOf(finding));
  }

  describe(linkBase: string, run: string): string[] {
    return [...this.kinds.values()]
      .sort((a, b) => rankOf(b.worst) - rankOf(a.worst) || b.tokens - a.tokens)
      .flatMap(({ rule, worst, rollouts, tokens, firstStep, examples }) => {
        const { title, why, fix } = wordsOf(rule);
        const facts = [
          count(rollouts.size, 'rollout'),
          tokens > 0 && count(tokens, 'trained token'),
          firstStep !== undefined && `from step ${firstStep}`,
        ];
        return [
          `${worst.severity}: ${title} [${rule}]`,
          `  ${facts.filter(Boolean).join(', ')}`,
          `  Why: ${why}`,
          `  Fix: ${fix}`,
          ...examples.flatMap((finding) => [`  - ${finding.message}`, `    ${linkTo(finding, linkBase, run)}`]),
          '',
        ];
      });
  }

  verdict(rollouts: number): string {
    const [info = 0, warnings = 0, errors = 0] = this.counts;
    return `${count(rollouts, 'rollout')} checked: ${count(errors, 'error')}, ${count(warnings, 'warning')}, ${integer(info)} for information.`;
  }
}

export const describeNotChecked = (notChecked: NotChecked[], total: number) =>
  notChecked.map(
    ({ lacks, rules, rollouts }) =>
      `Not checked in ${rollouts >= total ? 'any rollout' : count(rollouts, 'rollout')}, for lack of ${lacks}: ${rules.join(', ')}\n  ${howToSupply(lacks)}`,
  );

/** Printed whenever there are both sides' logprobs, so that a healthy run shows its figures too. */
export function describeMismatch(diagnoses: Diagnosed[]): string[] {
  const tallies = diagnoses.flatMap(({ members }) => members.map(({ mismatch }) => mismatch));
  if (!tallies.length) return [];
  const causes = Array.from(
    groupBy(diagnoses, ({ diagnosis }) => diagnosis.cause),
    ([cause, own]) => `${CAUSE_NAMES[cause]} in ${integer(sum(own, ({ members }) => members.length))}.`,
  );
  return [
    `Trainer against sampler: ${describeFigures(figuresOf(merge(tallies)), tallies.length)}. ${causes.join(' ')}`,
  ];
}
