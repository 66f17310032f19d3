// The guides that need a server.
import { launchApp, launchLlama } from '../../src/testing/processes';
import { ask, sample, sendToCompare, trainedToken } from '../support/jobs';
import { expect, fact, field, menu, tab, test, tokenPane } from '../support/test';

test("audit Qwen3's chat template", async ({ page, own }) => {
  test.slow();
  const llama = await own(launchLlama());
  const app = await own(launchApp(['--upstream', llama.url]));
  await page.goto(`${app.url}/playground`);
  await field(page, 'temperature').fill('0');
  await field(page, 'max_tokens').fill('40');
  // A stream leaves out the markers that llama.cpp parses.
  await menu(page, 'Ask for').selectOption('exact');
  await ask(page, 0, 'What is 2 + 3?');
  await page.locator('.token-text [data-position="0"]').click();
  await expect(fact(page, 'Id')).toHaveText('151644, special, derived');
  await expect(fact(page, 'Kind')).toHaveText('template, derived');
  await expect(fact(page, 'Loss mask')).toHaveText('masked: not sampled');
  await trainedToken(page, '<|im_end|>').click();
  await expect(fact(page, 'Loss mask')).toHaveText('trained');
  await expect(tab(page, 'Forks')).toHaveText('Forks0');

  // This template leaves earlier reasoning out, which only a second turn shows.
  await ask(page, 1, 'Say hello.');
  await expect(page.locator('.lane-label')).toHaveText([/first path/, /reasoning dropped/]);
  await expect(tokenPane(page)).toContainText('Say hello.');
});

test('reproduce a rollout on two servers, and see why they differ', async ({ page, own }) => {
  test.slow();
  const [stock, terse] = await Promise.all([own(launchLlama()), own(launchLlama(['--reasoning', 'off']))]);
  const app = await own(launchApp(['--upstream', `stock=${stock.url}`, '--upstream', `terse=${terse.url}`]));
  await page.goto(`${app.url}/playground`);
  await field(page, 'temperature').fill('0');
  await field(page, 'max_tokens').fill('40');
  await ask(page, 0, 'What is 2 + 3?');
  await expect(trainedToken(page, '<think>')).toBeVisible();

  await sendToCompare(page);
  await sample(page, 1);
  await expect(page.getByText('no known difference')).toBeVisible();
  await expect(page.getByText('first differ at token 0')).toBeVisible();
  await expect(page.getByText('B has the same prompt as A.')).toBeVisible();
  await expect(page.locator('.token-diff .matched').first()).toHaveText('<think>');
});
