import { expect, expectAccessible, fact, menu, tab, test, tokenPane } from './support/test';

test("the run's worst token opens at itself, and the plot moves the selection", async ({ page, example }) => {
  await page.goto(`${example}/runs?run=planted&filter=step:4`);
  await tab(page, 'Mismatch').click();
  const verdicts = page.getByRole('table', { name: 'Verdicts' });
  await expect(verdicts.getByRole('rowheader').first()).toHaveText('Before temperature');
  await expect(verdicts).not.toContainText('Shifted arrays');
  await expect(page.getByRole('slider', { name: 'Mean ratio by step' })).toBeVisible();
  const worst = page.getByRole('table', { name: 'Worst tokens' }).getByRole('row').nth(1);
  const gap = await worst.getByRole('cell').last().textContent();
  await expectAccessible(page);

  await worst.getByRole('link').click();
  await expect(menu(page, 'Colour by')).toHaveValue('mismatch');
  const plot = page.getByRole('slider', { name: 'Trainer mismatch by position' });
  const atWorst = new RegExp(`: ${gap.replace('+', '')}$`);
  await expect(plot).toHaveAttribute('aria-valuetext', atWorst);
  await expect(plot.locator('.plot-bars').first()).toBeVisible();
  await plot.click({ position: { x: 0, y: 10 } });
  await expect(plot).toHaveAttribute('aria-valuetext', 'Token 0: no value');
  await expect(fact(page, 'Address')).toHaveText('node 0, token 0');
  await page.keyboard.press(gap.startsWith('+') ? 'ArrowUp' : 'ArrowDown');
  await expect(plot).toHaveAttribute('aria-valuetext', atWorst);
  await expect(tokenPane(page).locator('.selected')).toBeInViewport();

  await page.goto(`${example}/runs?run=planted&show=mismatch&filter=step:999`);
  await expect(page.getByText('No rollout that passes the filter has logprobs')).toBeVisible();
});
