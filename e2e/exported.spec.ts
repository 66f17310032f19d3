import { pathToFileURL } from 'node:url';
import { jsonLines } from '../src/testing/generate';
import { launchApp, tempFolder } from '../src/testing/processes';
import { button, expect, expectAccessible, fact, tab, test, tokenAt } from './support/test';

const TEXT = '</script><!-- <img src=x onerror="document.title=1"> ![a](http://127.0.0.1:9/a.png)';

test('a rollout is exported, and opens offline on its token with its note and its text as text', async ({
  page,
  own,
}) => {
  const rollout = { id: 'one', model: 'Qwen3', token_ids: [9707, 11, 1879, 0], mask: [0, 0, 1, 1], prompt: 'Hello,' };
  const chat = {
    id: TEXT,
    messages: [
      { role: 'user', content: TEXT },
      { role: 'assistant', content: '![a](http://127.0.0.1:9/a.png)' },
    ],
  };
  const folder = tempFolder({ 'run/a.jsonl': jsonLines([rollout]), 'run/b.jsonl': jsonLines([chat]) });
  const app = await own(launchApp([`${folder}/run`]));
  const save = async (name) => {
    const exporting = page.waitForEvent('download');
    await page.getByRole('dialog').getByRole('button', { name: 'Export' }).click();
    await (await exporting).saveAs(`${folder}/${name}`);
    return pathToFileURL(`${folder}/${name}`).href;
  };
  await page.goto(`${app.url}/trace/one`);
  await tokenAt(page, 3).click();
  await button(page, 'Write a note on the selection').click();
  await page.getByRole('textbox', { name: 'Note' }).fill(TEXT);
  await button(page, 'Save').click();
  await button(page, 'Export this rollout as an HTML page').click();
  const one = await save('one.html');
  await page.goto(`${app.url}/runs`);
  await button(page, 'Export').click();
  await page.getByRole('radio', { name: 'HTML page' }).check();
  const both = await save('both.html');

  const requests = [];
  page.on('request', (request) => requests.push(request.url().split('#')[0]));
  await page.context().setOffline(true);
  await page.goto(one);
  await expect(tokenAt(page, 2)).toHaveText(/world/);
  await expect(fact(page, 'Position')).toHaveText(/^3/);
  await expect(page.locator('.note')).toContainText(TEXT);
  await page.goto(both);
  await expect(tab(page, 'Findings')).toBeVisible();
  await page.keyboard.press('j');
  await expect(page.locator('.message-body').first()).toHaveText(TEXT);
  await page.keyboard.press('m');
  await expect(page.getByText('This image cannot be shown')).toHaveCount(2);
  await expectAccessible(page);
  expect(requests.filter((url) => !url.startsWith('data:'))).toEqual([one, both]);
});
