import { chunk, sse } from '../src/testing/captures';
import { fakeUpstream, startStream } from '../src/testing/fake-upstream';
import { PLANTED_RUN } from '../src/testing/fixtures';
import { launchApp, runCli } from '../src/testing/processes';
import { CHAT, user } from '../src/testing/proxy';
import { expect, expectAccessible, fact, tab, test, tokenPane, traceIdOf } from './support/test';

const details = (page) => page.getByRole('region', { name: 'Details' });

test('a newcomer goes from the first screen to a planted fault and its token', async ({ page, example }) => {
  await page.goto(example);
  await page.getByRole('link', { name: 'See the checks find planted faults' }).click();
  const kinds = page.getByRole('table', { name: 'Kinds of finding' });
  await expect(kinds.getByRole('rowheader').first()).toContainText('logprob-scale-mismatch');
  await expect(
    kinds
      .getByRole('row', { name: /logprob-invalid/ })
      .getByRole('cell')
      .nth(2),
  ).toHaveText('7');
  await expect(page.getByText('Lacks expert routing')).toBeHidden();
  await page.getByText(/^Not checked: \d+ rules lack/).click();
  await expect(page.getByText('routed_experts')).toBeVisible();
  await expectAccessible(page);

  await page.getByRole('button', { name: 'Show the 1 rollout with logprob-invalid' }).click();
  await expect(page.getByLabel('Filter', { exact: true })).toHaveValue('finding:logprob-invalid');
  await page.getByRole('grid').getByRole('link').last().click();
  await expect(fact(page, 'Address')).toHaveText('node 1, token 60');
  await expect(details(page)).toContainText('Impossible logprob');
  await expectAccessible(page);
});

test('n and N walk the findings of a rollout', async ({ page, example }) => {
  await page.goto(`${example}/trace/${traceIdOf('reasoning_dropped')}?node=0&offset=0`);
  await expect(tab(page, 'Findings')).toContainText('2');
  await tokenPane(page).press('n');
  await expect(fact(page, 'Address')).toHaveText('node 2, token 3');
  await page.keyboard.press('n');
  await expect(fact(page, 'Address')).not.toHaveText('node 2, token 3');
  await expect(details(page)).toContainText('Reasoning dropped from the history');
  await page.keyboard.press('N');
  await expect(fact(page, 'Address')).toHaveText('node 2, token 3');
});

for (const [trace, cause] of [
  ['stock-1-0', 'Shifted arrays'],
  ['stock-2-0', 'Before temperature'],
  ['stock-3-0', 'One-sided top-p'],
  ['stock-4-0', 'Stale weights'],
]) {
  test(`the Mismatch view names "${cause}" and no other cause`, async ({ page, example }) => {
    await page.goto(`${example}/trace/${trace}?run=planted&view=findings`);
    await page.getByRole('button', { name: 'show the plots' }).click();
    await expect(page.locator('tr[data-status="fits"]').getByRole('rowheader')).toHaveText([cause]);
    await expectAccessible(page);
  });
}

test("the side pane gives the diagnosed cause's fix, and its terms explain themselves to pointer and keys", async ({
  page,
  example,
}) => {
  await page.goto(`${example}/trace/stock-4-0?run=planted&finding=trainer-sampler-gap`);
  await expect(page.getByLabel('Findings at this token')).toContainText('Fix: Shorten the lag');
  const hint = page.getByRole('tooltip');
  await tab(page, 'Forks').hover();
  await expect(hint).toContainText('Where a prompt stops repeating');
  await details(page).getByText('Position', { exact: true }).click();
  await expect(hint).toBeHidden();
  await page.keyboard.press('Tab');
  await expect(hint).toBeInViewport({ ratio: 1 });
  await expect(details(page).getByText('Address', { exact: true })).toHaveAccessibleDescription(/^Names a token/);
  await page.keyboard.press('Escape');
  await expect(hint).toBeHidden();
});

test("the command line's links open the token", async ({ page, own }) => {
  const app = await own(launchApp([PLANTED_RUN]));
  const { stdout } = runCli(['check', PLANTED_RUN, '--link-base', app.url]);
  await page.goto(/http\S+days_in_weeks\S+/.exec(stdout)[0]);
  await expect(fact(page, 'Id')).toContainText('151645');
  await expect(details(page)).toContainText('Sampling went on after the stop token');
});

test('live traffic is checked as it arrives', async ({ page, own }) => {
  const cutOff = (_request, response) =>
    void startStream(response).end(sse(chunk({ role: 'assistant', content: 'Hel' })));
  const upstream = await own(fakeUpstream({ [CHAT]: cutOff }));
  const app = await own(launchApp(['--upstream', `gpu=${upstream.url}`]));
  const ask = (content) =>
    fetch(`${app.url}/proxy/gpu${CHAT}`, {
      method: 'POST',
      body: JSON.stringify({ model: 'fake-qwen3', stream: true, messages: [user(content)] }),
    }).then((response) => response.text());
  await ask('One');
  await page.goto(`${app.url}/runs`);
  await page.getByRole('link', { name: '1 trace recorded' }).click();
  await tab(page, 'Findings').click();
  await expect(page.getByRole('button', { name: 'Show the 1 rollout with stream-unterminated' })).toBeVisible();
  await ask('Two');
  await expect(page.getByRole('button', { name: 'Show the 2 rollouts with stream-unterminated' })).toBeVisible();
});
