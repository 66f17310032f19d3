import { expect, test } from 'vitest';
import { groupResults } from './group-results';

const audit = (...lines) =>
  lines.map((line) => line.split(' ')).map(([check, result, scenario]) => ({ check, result, scenario, message: '' }));

test('failures come first, and a check differs only where both templates were judged', () => {
  const rows = groupResults([
    audit('quiet pass chat', 'alone pass chat', 'both fail tool', 'one pass chat', 'one fail tool'),
    audit('quiet pass chat', 'both fail tool/thinking-on', 'one pass chat', 'one skipped tool'),
  ]);
  expect(rows.map(({ check, fails, differs }) => [check, fails, differs])).toEqual([
    ['one', true, true],
    ['both', true, false],
    ['quiet', false, false],
    ['alone', false, false],
  ]);
});
