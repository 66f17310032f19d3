import { EXAMPLE } from '../src/web/features/template/example';
import { button, dropFiles, expect, expectAccessible, field, tab, test, traceIdOf } from './support/test';

test('a dropped template is audited, cured, kept through a reload and set against a rollout', async ({
  page,
  example,
}) => {
  const check = (name) => page.getByRole('article', { name, exact: true });
  await page.goto(`${example}/template`);
  await expect(check('prefix-after-reasoning')).toContainText('{"keep_reasoning":true}');
  await dropFiles(page, { 'mine.jinja': EXAMPLE.source.replace('keep_reasoning', 'keep_all') });
  await expect(check('prefix-after-reasoning')).toContainText('{"keep_all":true}');
  await expect(check('prefix-after-reasoning').locator('.token.matched').first()).toHaveText('<think>');
  await expectAccessible(page);

  await check('prefix-after-reasoning').getByRole('link').first().click();
  await expect(tab(page, 'Forks')).toContainText('1');
  await page.goBack();
  await button(check('prefix-after-reasoning'), 'Apply the switch').first().click();
  await expect(check('prefix-after-reasoning')).toContainText('Passes.');
  await page.reload();
  await expect(field(page, 'chat_template_kwargs')).toHaveValue('{"keep_all":true}');

  await page.goto(`${example}/trace/${traceIdOf('reasoning_dropped')}`);
  await button(page, 'Try in a chat template').click();
  await check('run-ids').getByRole('link', { name: 'Show the token' }).first().click();
  await expect(page).toHaveURL(/\/trace\/.*node=0&offset=0/);
});
