import { details } from './support/jobs';
import { button, expect, expectAccessible, field, tab, test } from './support/test';

test('Changes names the word that a run learnt, opens it at its token, and compares two ranges', async ({
  page,
  example,
}) => {
  await page.goto(`${example}/runs?run=grpo`);
  await tab(page, 'Changes').click();
  const changed = page.getByRole('region', { name: 'What changed' });
  await button(changed, 'Rose because').click();
  await expect(page.getByRole('complementary', { name: 'The selected row' })).toContainText(/starting at step 1[3-6]/);
  await expectAccessible(page);

  await page.getByRole('navigation', { name: 'Examples' }).getByRole('link').first().click();
  await expect(details(page)).toContainText('because');
  await page.goBack();
  await page.getByRole('link', { name: 'List its rollouts' }).click();
  await expect(page.getByLabel('Matching rollouts')).toHaveText('274 of 768');
  await page.goBack();

  await button(page, 'Before and after').click();
  const plot = await page.getByRole('group', { name: 'After' }).locator('.brush .overlay').boundingBox();
  await page.mouse.move(plot.x + 0.8 * plot.width, plot.y + 10);
  await page.mouse.down();
  await page.mouse.move(plot.x + plot.width + 5, plot.y + 10);
  await page.mouse.up();
  await expect(field(page, 'After')).toHaveValue('step:20..24');
  await field(page, 'Before').fill('step>99');
  await page.keyboard.press('Enter');
  await expect(changed).toContainText('Cannot tell. No rollout is on the side "before".');
  await field(page, 'Before').fill('step:1..8');
  await page.keyboard.press('Enter');
  await page.reload();
  await expect(changed).toContainText('Between the sides · 416 rollouts');
  await expect(button(changed, 'Rose because')).toBeVisible();
});
