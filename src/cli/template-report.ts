import { type CheckResult, type Difference, quoted, type ShownToken } from '../core/audit/result';
import { groupBy } from '../core/support/lists';
import { count, integer } from '../core/support/words';
import { columns } from './terminal';

const joined = (tokens: ShownToken[]) => quoted(tokens.map(({ text }) => text).join(''));

/** Both renders from the first token that differs, which is named with its id. */
function differenceRows({ position, shared, sides }: Difference): string[][] {
  const rows = sides.map(({ label, tokens: [first, ...rest] }) => [
    label,
    first ? `${quoted(first.text)}${first.id === undefined ? '' : ` (${first.id})`}` : 'ends',
    rest.length ? `then ${joined(rest)}` : '',
  ]);
  return [[position ? `At token ${integer(position)}, after ${joined(shared)}:` : 'At the first token:'], ...rows];
}

function adviceOf({ cost, fix, cure }: CheckResult): string[] {
  const curing = cure && `Switch: it passes with chat_template_kwargs ${JSON.stringify(cure)}.`;
  return [cost && `Cost: ${cost}`, fix && `Fix: ${fix}`, curing].flatMap((line) => line || []);
}

/** One line of `--json`, whose message says all that the report does. */
export function jsonLine(each: CheckResult) {
  const { check, result, scenario, difference } = each;
  const [place, ...sides] = difference ? differenceRows(difference) : [];
  const where =
    place && `${place} ${sides.map(([label, ...rest]) => `${label}: ${rest.join(' ').trim()}`).join('; ')}.`;
  return { check, result, scenario, message: [each.message, where ?? [], adviceOf(each)].flat().join(' ') };
}

function describeFailure([first, ...others]: CheckResult[]): string[] {
  if (!first) return [];
  const [place = [], ...sides] = first.difference ? differenceRows(first.difference) : [];
  const scenarios = [...new Set(others.map(({ scenario }) => scenario))];
  const shown = scenarios.slice(0, 5);
  const more = scenarios.length > shown.length ? ` and ${integer(scenarios.length - shown.length)} more` : '';
  const lines = [
    first.message,
    ...place,
    ...columns(sides).map((line) => `  ${line}`),
    ...adviceOf(first),
    ...(others.length ? [`Also in: ${shown.join(', ')}${more}`] : []),
  ];
  return [`FAIL ${first.check} (${first.scenario})`, ...lines.map((line) => `  ${line}`), ''];
}

/**
 * A line for each check that has no failure, then each failure in full, so that those end up on the screen. A run has
 * one check, so there its rollouts are counted.
 */
export function describeResults(results: CheckResult[], unit: 'check' | 'rollout'): string[] {
  const checks = [...groupBy(results, ({ check, scenario }) => (unit === 'check' ? check : scenario))];
  const having = (all: CheckResult[], wanted: string) => all.filter(({ result }) => result === wanted);
  const quiet = checks.flatMap(([check, all]) => {
    const [passed, skipped] = [having(all, 'pass'), having(all, 'skipped')];
    const [shown] = [...passed, ...skipped];
    if (!shown || having(all, 'fail').length) return [];
    const partly = passed.length && skipped.length ? ` (${skipped.length} of ${all.length} skipped)` : '';
    return [[shown.result, check, shown.message + partly]];
  });
  // Failures of one check differ in kind where their fixes or cures do.
  const failures = groupBy(having(results, 'fail'), ({ check, fix, cure }) => JSON.stringify([check, fix, cure]));
  const tally = (result: string) => quiet.filter(([each]) => each === result).length;
  const reasons = [...groupBy(quiet, ([, , message]) => message).values()].flatMap((same) => same.slice(0, 1));
  const listed = unit === 'check' ? quiet : reasons.filter(([result]) => result === 'skipped');
  const failed = checks.length - quiet.length;
  return [
    ...columns(listed),
    ...(listed.length ? [''] : []),
    ...[...failures.values()].flatMap(describeFailure),
    `${count(checks.length, unit)}: ${failed} failed, ${tally('pass')} passed, ${tally('skipped')} skipped.`,
  ];
}
