// The guides that need no server. The other two are in real/jobs.spec.ts.
import { details, openExample, openFinding, openForks } from './support/jobs';
import { expect, fact, menu, tab, test } from './support/test';

test('triage a training step down to the faulty token', async ({ page, example }) => {
  await openExample(page, example, 'Planted faults');
  await openFinding(page, 3, 'logprob-wrong-token');
  await expect(details(page)).toContainText("The sampler's logprobs lie 1 token late");
  await menu(page, 'Colour by').selectOption('mismatch');
  await expect(fact(page, 'Trainer − sampler')).toHaveText('+3.0160');

  // The link alone brings a colleague to the token, and the trainer has that logprob one token earlier.
  await page.reload();
  await expect(fact(page, 'Id')).toHaveText('279');
  await page.getByRole('application').press('ArrowLeft');
  await expect(fact(page, 'Trainer logprob')).toHaveText('−2.9640');

  await page.keyboard.press('j');
  await expect(page).toHaveURL(/stock-1-1/);
  await expect(details(page)).toContainText('Logprob of another token');
});

test('explain a fork', async ({ page, example }) => {
  await openForks(page, example, 'long_agent_loop');
  await expect(page.locator('.lane-label')).toHaveText([/first path/, /tokenised differently/, /history compacted/]);
  await expect(page.getByText('4,701 tokens processed again in training')).toBeVisible();
  await page.getByText('branch 1, first differs at token 4,665').click();
  await expect(fact(page, 'Id')).toHaveText('3060');
  await expect(fact(page, 'Loss mask')).toHaveText('masked: not sampled');
  await page.keyboard.press('[');
  await expect(fact(page, 'Id')).toHaveText('683');
  await expect(fact(page, 'Loss mask')).toHaveText('trained');

  // Opening the last of a few rollouts must not push the others out of the list.
  const listed = page.getByRole('grid', { name: 'Rollouts' }).getByRole('row');
  await expect(listed.nth(1)).toHaveAttribute('aria-rowindex', '2');
  await expect(listed.nth(1)).toBeInViewport({ ratio: 1 });
});

test('chase a trainer and sampler mismatch', async ({ page, example }) => {
  await openExample(page, example, 'Planted faults');
  await openFinding(page, 4, 'logprob-scale-mismatch');
  await tab(page, 'Mismatch').click();
  await expect(page.locator('tr[data-status="fits"]')).toHaveText(/^Before temperature.*temperature 0\.6/);
  await expect(page.getByRole('row', { name: /^Shifted arrays/ })).toContainText('ruled out');
  await page.locator('.worst button').first().click();
  await expect(menu(page, 'Colour by')).toHaveValue('mismatch');
  await expect(fact(page, 'Trainer − sampler')).toHaveText(/^−\d\.\d+/);
});
