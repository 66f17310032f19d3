import { button, expect, expectAccessible, fact, tab, test, tokenPane } from './support/test';

const TRACE = '/trace/planets-2?run=quiz';
const dialog = (page) => page.getByRole('dialog');
const rollouts = (page) => page.getByRole('grid', { name: 'Rollouts' });

async function runCommand(page, title) {
  await page.keyboard.press('ControlOrMeta+k');
  await expect(page.getByPlaceholder('Type a command')).toBeFocused();
  await page.keyboard.type(title);
  await expect(page.getByRole('option', { selected: true })).toContainText(title);
  await page.keyboard.press('Enter');
}

async function tabTo(page, target) {
  await expect(target).toBeVisible();
  for (let presses = 0; presses < 60; presses++) {
    if (await target.evaluate((element) => element === document.activeElement)) break;
    await page.keyboard.press('Tab');
  }
  await expect(target).toBeFocused();
  await expect(target).not.toHaveCSS('outline-style', 'none');
}

/** Fails the requests that match, until the function it returns is called. */
async function breakRequests(page, pattern) {
  let broken = true;
  await page.route(pattern, (route) =>
    broken ? route.fulfill({ status: 500, json: { error: { message: 'The disk is gone.' } } }) : route.fallback(),
  );
  return () => {
    broken = false;
  };
}

test('the keyboard alone goes from a run to a token, and on to a reply in the playground', async ({
  page,
  example,
}) => {
  const { keyboard } = page;
  await page.goto(`${example}/runs?run=quiz`);
  await expect(rollouts(page)).toContainText('france');
  await keyboard.press(':');
  await keyboard.type('task=planets');
  await keyboard.press('Enter');
  await expect(rollouts(page).getByRole('link', { name: /^Group/ })).toHaveText(['planets']);
  await tabTo(page, rollouts(page));
  for (const name of ['rollout 1', 'rollout 2']) {
    await keyboard.press('ArrowDown');
    await expect(page.getByRole('row', { selected: true })).toContainText(name);
  }
  await keyboard.press('Enter');
  await expect(fact(page, 'Position')).toHaveText('38 in branch 0');
  await keyboard.press('ArrowRight');
  await expect(fact(page, 'Position')).toHaveText('39 in branch 0');

  const sampler = button(page, 'Try other sampler settings');
  await tabTo(page, sampler);
  await keyboard.press('Enter');
  await tabTo(page, dialog(page).getByRole('slider', { name: 'top_k' }));
  await keyboard.press('Escape');
  await expect(sampler).toBeFocused();

  await runCommand(page, 'Go to Playground');
  await expect(page.getByText('Plays back')).toBeVisible();
  await expect(page.getByRole('region', { name: 'Request form' }).locator('textarea').first()).not.toBeEmpty();
  await tabTo(page, button(page, 'Send'));
  await keyboard.press('Enter');
  await expect(fact(page, 'Status')).toHaveText('200');
  await keyboard.press('C');
  await expect(page.getByRole('table', { name: 'Effective values' })).toBeVisible();
});

test('the arrow keys go on from a rollout that was clicked', async ({ page, example }) => {
  await page.goto(`${example}/trace/planets-1?run=quiz&filter=task%3Dplanets`);
  await page.getByRole('link', { name: 'rollout 2' }).click();
  await expect(fact(page, 'Source')).toContainText('line 6');
  await page.keyboard.press('ArrowRight');
  await expect(fact(page, 'Position')).toHaveText('39 in branch 0');
  await page.keyboard.press('ArrowDown');
  await expect(page).toHaveURL(/trace\/planets-3/);
});

test('dialogs are accessible and fit the window', async ({ page, example }) => {
  async function check(name, ready = 'button') {
    const opened = page.getByRole('dialog', { name });
    await expect(opened.locator(ready).last()).toBeVisible();
    await expect(opened).toBeInViewport({ ratio: 1 });
    await expectAccessible(page, '[role=dialog]');
    await page.keyboard.press('Escape');
    await expect(opened).toBeHidden();
  }
  await page.goto(`${example}/runs?run=quiz`);
  await button(page, 'Export').click();
  await check('Export');
  await button(page, 'Filter syntax and names').click();
  await check('Filter syntax and names');
  await page.getByRole('link', { name: 'rollout 1' }).first().click();
  await page.emulateMedia({ colorScheme: 'dark' });
  await button(page, 'Tokenizer: Example tokenizer').click();
  await check('Tokenizer');

  // With no server to send to, a replay leads to adding one or to the local model.
  await button(page, 'Re-send').click();
  await check('Servers');
  await button(page, 'Re-send').click();
  await button(page, 'run a small model on this machine').click();
  await check('Run a local model', '[role=alert]');
});

test('a failed request stays in its pane, and Retry mends it', async ({ page, example }) => {
  // While a run is being read the page asks again by itself, which would leave no Retry to press.
  await page.goto(`${example}/runs?run=quiz`);
  const info = async () => (await page.request.get(`${example}/api/runs/quiz`)).json();
  await expect.poll(info).toMatchObject({ indexed: true, unmeasured: 0 });

  const mend = await breakRequests(page, /\/api\/runs\/quiz\/(steps|rows)\?/);
  const alerts = page.getByRole('alert');
  await page.reload();
  await expect(alerts).toHaveText([/The charts could not be drawn. The disk is gone./, 'The disk is gone.']);
  await expectAccessible(page, 'main');
  mend();
  await button(alerts, 'Retry').click();
  await expect(page.getByRole('slider', { name: /^Reward by/ })).toBeVisible();
  await button(page, 'Retry').click();
  await expect(rollouts(page)).toContainText('france');

  const mendSorting = await breakRequests(page, /\/rows\?.*column=reward/);
  await button(page, 'Reward').click();
  await expect(alerts).toContainText('These rows are out of date');
  mendSorting();
  await button(page, 'Retry').click();
  await expect(rollouts(page).getByRole('row').nth(1)).toContainText('apples');

  const mendChecks = await breakRequests(page, /\/context\?/);
  await page.goto(`${example}${TRACE}&view=findings`);
  await expect(page.getByRole('tabpanel').getByRole('alert')).toHaveText('The disk is gone.');
  await expect(fact(page, 'Position')).toHaveText('38 in branch 0');
  mendChecks();
  await button(page, 'Retry').click();
  await expect(page.getByRole('tabpanel')).toContainText('No findings in this rollout');
});

test('code that cannot be fetched takes down only what needs it', async ({ page, example }) => {
  const mend = await breakRequests(page, /\/assets\/(MessagesView|CommandDialogs|open-call)-.*\.js$/);
  await page.goto(example + TRACE);
  await expect(tokenPane(page)).toContainText('Jupiter');

  await page.keyboard.press('?');
  await expect(dialog(page)).toContainText('Its code could not be fetched');
  await expect(button(dialog(page), 'Retry')).toBeFocused();
  await page.keyboard.press('Escape');
  await expect(dialog(page)).toBeHidden();

  await button(page, 'More for this call').click();
  await page.getByRole('menuitem', { name: 'Open in playground' }).click();
  await expect(page.getByRole('alert')).toContainText('The call could not be opened');
  await expect(tokenPane(page)).toContainText('Jupiter');

  const view = page.getByRole('tabpanel');
  await tab(page, 'Messages').click();
  await expect(view).toContainText('This pane failed');
  await expect(fact(page, 'Position')).toHaveText('38 in branch 0');

  // With the server gone too, a reload would lose what is still on screen.
  await page.route(/\/trace\//, (route) => route.abort(), { times: 1 });
  await button(view, 'Retry').click();
  await expect(view).toContainText('the server does not answer');
  mend();
  await button(view, 'Retry').click();
  await expect(view).toContainText('Which is the largest planet');

  const mendWorker = await breakRequests(page, /\/assets\/reader\.worker-/);
  await tab(page, 'Raw').click();
  await expect(page.getByRole('alert')).toContainText('Its code could not be fetched');
  await expect(page.getByText('The record could not be read')).toBeVisible();
  mendWorker();
  await button(page, 'Retry').click();
  await expect(view).toContainText('"traces"');
});
