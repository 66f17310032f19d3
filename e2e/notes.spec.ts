import { readFileSync } from 'node:fs';
import { EXAMPLE_RUN } from '../src/testing/fixtures';
import { launchApp, runCli, tempFolder } from '../src/testing/processes';
import { button, dropFiles, expect, expectAccessible, field, test, tokenAt, traceIdOf } from './support/test';

test('a label takes one key, and a note outlasts a server that is away', async ({ page, own }) => {
  const data = ['--data-dir', tempFolder()];
  const app = await own(launchApp([EXAMPLE_RUN, ...data]));
  const trace = traceIdOf('linear_multi_turn');
  const labelled = page.getByRole('grid').getByText('flagged');
  await page.goto(`${app.url}/trace/${trace}`);
  await tokenAt(page, 4).click();
  await tokenAt(page, 6).click({ modifiers: ['Shift'] });
  await page.keyboard.press('x');
  await expect(labelled).toHaveCount(1);
  await page.keyboard.press('x');
  await expect(labelled).toHaveCount(0);
  await page.keyboard.press('u');
  await expect(labelled).toHaveCount(1);

  await page.route('**/notes', (route) => route.abort());
  await page.keyboard.press('a');
  await field(page, 'Note').fill('It <b>starts</b> here');
  await button(page, 'Save').click();
  await expect(page.getByRole('form')).toContainText('Not saved');
  await page.unroute('**/notes');
  await page.reload();
  await button(page, 'Go on with the draft').click();
  await field(page, 'Note').press('Control+Enter');
  await expect(page.locator('.token.noted')).toHaveCount(3);
  await expect(tokenAt(page, 4).getByRole('img', { name: 'Note' })).toHaveAttribute('title', 'It <b>starts</b> here');
  await expectAccessible(page, '.notes');
  expect(runCli(['show', EXAMPLE_RUN, '--filter', 'label:flagged', '--json', ...data]).json()).toMatchObject([
    { id: trace, labels: ['flagged'], notes: [{ text: 'It <b>starts</b> here', start: 4, end: 7 }] },
  ]);

  const drop = async (name) => {
    await dropFiles(page, { [name]: readFileSync(`${EXAMPLE_RUN}/traces.jsonl`, 'utf8') });
    await expect(page).toHaveURL(/runs\?run=dropped/);
    await expect(page.getByRole('grid').getByRole('link').first()).toBeVisible();
  };
  await drop('mine.jsonl');
  await expect(labelled).toHaveCount(0);
  await page.keyboard.press('j');
  await expect(page.getByRole('row', { selected: true })).toBeVisible();
  await page.keyboard.press('x');
  await expect(labelled).toHaveCount(1);
  await page.goto(`${app.url}/runs`);
  await expect(page.getByRole('grid')).toBeVisible();
  await drop('renamed.jsonl');
  await expect(labelled).toHaveCount(1);
});
