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

test.each(RULES)('$id is described in whole sentences, which name only thresholds that it has', (rule) => {
  const { when, why, fix, thresholds = {} } = rule;
  const texts = [when, why, fix, ...Object.values(thresholds).map(({ about }) => about)];
  for (const text of texts) {
    expect(text).toMatch(/^[^a-z].*\.["`)]?$/s);
    expect(text).not.toMatch(/undefined|\[object|\$\{/);
    // An odd one would set the rest of the finding as code.
    expect(text.split('`').length % 2, text).toBe(1);
  }
  const named = texts.join(' ').match(/(?<=`)[a-z]+[A-Z]\w*(?=`)/g) ?? [];
  expect(named.filter((name) => !(name in thresholds))).toEqual([]);
});
