import { launchApp, launchLlama, tempFolder } from '../../src/testing/processes';
import { button, expect, field, send, tab, test, tokenPane } from '../support/test';

test('a conversation comes back after a relaunch, and is replayed from the recordings', async ({ page, own }) => {
  const llama = await own(launchLlama());
  const args = ['--upstream', llama.url, '--data-dir', tempFolder()];
  const first = await own(launchApp(args));
  await page.goto(`${first.url}/playground`);
  await field(page, 'Message 1').fill('Show rare characters.');
  await field(page, 'temperature').fill('0');
  await send(page);
  await button(page, 'Resend in exact mode').click();
  await expect(tokenPane(page)).toContainText('4 recovered');
  await first.stop();

  // Another port is another origin, so nothing can come from the browser's storage.
  await page.goto(`${(await own(launchApp(args))).url}/playground`);
  await tab(page, 'History').click();
  await page.locator('.history-entry').first().getByRole('button').first().click();
  await expect(tokenPane(page)).toContainText('4 recovered');
  await tab(page, 'Form').click();
  await expect(field(page, 'temperature')).toHaveValue('0');
  await field(page, 'Message 1').fill('What is 2 + 3?');
  await send(page);

  await button(page, 'Re-send').click();
  const job = page.waitForRequest('**/api/replay');
  await button(page.getByRole('dialog'), 'Re-send').click();
  expect((await job).postDataJSON().traces).toEqual([{ id: expect.stringMatching(/^playground-/) }]);
  await expect(page.getByRole('table', { name: 'Replayed calls' })).toContainText(/same/i);
  await expect(page.getByRole('link', { name: 'a conversation in the playground' })).toBeVisible();
});
