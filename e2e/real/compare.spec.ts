import { launchApp, launchLlama } from '../../src/testing/processes';
import { cell, runAll } from '../support/compare';
import { button, expect, field, menu, tab, test } from '../support/test';

test('two llama-servers with different flags: values, difference, prompts, probe and pin', async ({ page, own }) => {
  test.slow();
  const [stock, hot] = await Promise.all([
    own(launchLlama(['-n', '24'])),
    own(launchLlama(['--temp', '1.3', '--top-k', '7', '-n', '24'])),
  ]);
  const app = await own(launchApp(['--upstream', `stock=${stock.url}`, '--upstream', `hot=${hot.url}`]));
  await page.goto(`${app.url}/compare`);
  await button(page, 'Compare my servers').click();
  await field(page, 'Message 1').fill('Say hello.');
  await expect(cell(page, 'temperature', 'A')).toHaveText('unset → 0.6 server default · reported');
  await expect(cell(page, 'temperature', 'B')).toContainText('1.3');
  await expect(cell(page, 'top_k', 'B')).toContainText('unset → 7');
  await expect(cell(page, 'max_tokens', 'A')).toHaveText('unset → 24 launch flag · reported');
  await expect(page.locator('tr[data-verdict=differs] th')).toHaveText(['temperature≠', 'top_k≠']);

  await tab(page, 'B').click();
  await field(page, 'generation_config.json').fill('{"temperature": 0.6, "top_p": 0.95, "top_k": 20}');
  await page.getByRole('checkbox', { name: /ships with this file/ }).check();
  await expect(cell(page, 'temperature', 'B')).toHaveText('unset → 1.3 launch flag · reported');

  await button(page, 'Probe B').click();
  await button(page, 'Start').click();
  await expect(
    page.getByRole('table', { name: 'Measured values' }).getByRole('row', { name: /^top_k 7 / }),
  ).toBeVisible({ timeout: 90_000 });
  await page.keyboard.press('Escape');

  await button(page, 'Pin the values of A').click();
  await button(page, 'Apply to every column').click();
  await expect(page.getByText('no known difference')).toBeVisible();
  await menu(page, 'Thinking').selectOption('off');
  await runAll(page);
  await expect(page.locator('.token-diff .matched').first()).toHaveText('<think>');
  const slots = await (await fetch(`${hot.url}/slots`)).json();
  expect(slots.map(({ params }) => [params.top_k, params.temperature.toFixed(3)])).toContainEqual([20, '0.600']);
});
