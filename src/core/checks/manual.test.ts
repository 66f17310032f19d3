import { expect, test } from 'vitest';
import { projectPath } from '../../testing/fixtures';
import { RULE_FAMILIES, RULES } from './rules';

const entry = ({ id, title, severity, when, why, fix, thresholds = {} }) =>
  [
    `### \`${id}\``,
    `${title} (${severity}). ${when}`,
    [
      `- **Why:** ${why}`,
      `- **Fix:** ${fix}`,
      ...Object.entries(thresholds).map(([name, { value, about }]) => `- \`${name}\`, ${value}: ${about}`),
    ].join('\n'),
  ].join('\n\n');

test('docs/rules.md is the rules in their own words; `vitest -u` writes it again', async () => {
  const parts = [
    '# Rules',
    'Every rule that a [check](checks.md) runs, with its thresholds and their defaults. This page is written from the rules themselves.',
    ...RULE_FAMILIES.flatMap(([title, rules]) => [`## ${title}`, ...rules.map(entry)]),
  ];
  await expect(`${parts.join('\n\n')}\n`).toMatchFileSnapshot(projectPath('docs/rules.md'));
});

test('no two rules share an id, and none is part of another, since the filter matches by substring', () => {
  const ids = RULES.map(({ id }) => id);
  expect(ids.filter((id) => ids.filter((other) => other.includes(id)).length > 1)).toEqual([]);
});
