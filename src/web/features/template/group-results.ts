import type { CheckResult } from '../../../core/audit/result';
import { groupBy } from '../../../core/support/lists';

export interface Outcome {
  /** The worst of its scenarios. Absent if the check was not run on this template. */
  result?: CheckResult['result'];
  results: CheckResult[];
}

export interface CheckRow {
  check: string;
  /** One for each template. */
  outcomes: Outcome[];
  fails: boolean;
  /** The templates' verdicts differ in some scenario. */
  differs: boolean;
}

const failedIn = ({ results }: Outcome) =>
  results.flatMap(({ result, scenario }) => (result === 'fail' ? scenario.split('/', 1) : []));

/** Lines up the audits by check: failures first, and among those the ones on which the templates differ. */
export function groupResults(audits: CheckResult[][]): CheckRow[] {
  const rows = [...groupBy(audits.flat(), ({ check }) => check).keys()].map((check) => {
    const outcomes = audits.map((all) => {
      const results = all.filter((each) => each.check === check);
      const result = (['fail', 'pass', 'skipped'] as const).find((kind) =>
        results.some((each) => each.result === kind),
      );
      return { result, results };
    });
    const verdicts = new Set(
      outcomes.flatMap((each) => (each.result ? [each.result, ...new Set(failedIn(each))].join() : [])),
    );
    return { check, outcomes, fails: outcomes.some(({ result }) => result === 'fail'), differs: verdicts.size > 1 };
  });
  const rank = ({ check, fails, differs }: CheckRow) => (fails ? (check === 'renders' ? 4 : 2) : 0) + Number(differs);
  return rows.sort((left, right) => rank(right) - rank(left));
}
