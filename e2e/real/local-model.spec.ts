import { readdirSync, readFileSync } from 'node:fs';
import { defaultModelFolder } from '../../src/testing/default-model';
import { fakeHub } from '../../src/testing/fake-hub';
import { launchApp } from '../../src/testing/processes';
import { trainedToken } from '../support/jobs';
import { button, expect, expectAccessible, fact, field, menu, send, tab, test, tokenPane } from '../support/test';

test('one button downloads a model; a chat with it has spans and masks, and is branched and scored', async ({
  page,
  own,
}) => {
  test.slow();
  const folder = await defaultModelFolder();
  const hub = await own(
    fakeHub(Object.fromEntries(readdirSync(folder).map((name) => [name, readFileSync(`${folder}/${name}`)]))),
  );
  const app = await own(launchApp([], hub.env));
  await page.goto(`${app.url}/playground`);
  await button(page, 'Run a local model').last().click();
  await expect(page.getByRole('button', { name: /^Download 271\.2 MB and run$/ })).toBeEnabled();
  // Only the config is read first, to see whether the safetensors file can be run.
  expect(hub.downloads).toEqual([['config.json', 0]]);
  await expectAccessible(page);
  await page.getByRole('button', { name: /and run$/ }).click();
  const progress = page.getByRole('progressbar', { name: 'Starting the local model' });
  await expect(progress).toBeVisible();
  await expect(progress).toBeHidden({ timeout: 120_000 });
  await expect(page.getByText('Local model at')).toBeVisible();

  await field(page, 'Message 1').fill('What is the capital of France?');
  for (const [name, value] of Object.entries({ temperature: '0.5', top_p: '0.9', seed: '1', max_tokens: '24' }))
    await field(page, name).fill(value);
  await page.getByRole('checkbox', { name: 'Training metadata' }).check();
  await send(page);
  await expect(tokenPane(page)).toContainText('Paris');
  await button(page, 'Continue').click();
  await field(page, 'Message 3').fill('And of Italy?');
  await send(page);
  await expect(page.locator('.span-heading')).toHaveText([
    /^user/,
    /^assistant.*trained/,
    /^user/,
    /^assistant.*trained/,
  ]);
  await expect(page.locator('.span-heading', { hasText: 'derived' })).toHaveCount(0);
  await expect(page.locator('.lane-label')).toHaveCount(1);
  await expect(tab(page, 'Forks')).toHaveText('Forks0');
  await page.locator('.token-text [data-position="0"]').click();
  await expect(fact(page, 'Id')).toHaveText('1, special');
  await expect(fact(page, 'Kind')).toHaveText('template');
  await expect(fact(page, 'Loss mask')).toHaveText('masked: not sampled');
  await trainedToken(page, '<|im_end|>').click();
  await expect(fact(page, 'Loss mask')).toHaveText('trained');
  for (const metric of ['content', 'mask', 'survivors']) await menu(page, 'Colour by').selectOption(metric);
  await page.locator('.token-text .trained').nth(-3).click();
  await expect(fact(page, 'Kind')).toHaveText('content');
  await expect(page.getByRole('region', { name: 'Details' })).toContainText(/Sampling mask\d+ ids?/);

  await button(page, 'Branch here').click();
  await menu(page, 'Continuations').selectOption('2');
  await button(page.getByRole('dialog'), 'Continue').click();
  await expect(page.locator('.lane-label', { hasText: 'branched here' })).toHaveCount(2, { timeout: 60_000 });
  await page.locator('.lane-label').first().click();
  await page.locator('.token-text .trained', { hasText: 'Paris' }).first().click();
  const sampled = Number((await fact(page, 'Logprob').textContent()).replace('−', '-'));
  await button(page, 'Get logprobs').click();
  await button(page.getByRole('dialog'), 'Get logprobs').click();
  await expect(page.getByRole('table', { name: 'Replayed calls' })).toContainText('Logprobs of node', {
    timeout: 60_000,
  });
  await tab(page, 'Tokens').click();
  await page.locator('.token-text .trained', { hasText: 'Paris' }).first().click();
  expect(Number((await fact(page, 'Recomputed logprob').textContent()).replace('−', '-'))).toBeCloseTo(sampled, 3);
});
