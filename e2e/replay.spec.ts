import { fakeUpstream } from '../src/testing/fake-upstream';
import { exampleLines } from '../src/testing/fixtures';
import { launchApp } from '../src/testing/processes';
import { tokenServer } from '../src/testing/token-server';
import { cell } from './support/compare';
import { button, dropFiles, expect, expectAccessible, fact, field, menu, tab, test, traceIdOf } from './support/test';

async function withServer(own) {
  const upstream = await own(fakeUpstream(tokenServer(), 'vllm'));
  return { upstream, app: await own(launchApp(['--upstream', `gpu=${upstream.url}`])) };
}
const inDialog = (page, name) => button(page.getByRole('dialog'), name);

test('playback grows the tokens, steps both ways, and says how it is paced', async ({ page, example }) => {
  await page.goto(`${example}/trace/${traceIdOf('tool_calls')}`);
  const length = () => tab(page, 'Tokens').locator('small').textContent().then(Number);
  const whole = await length();
  await page.keyboard.press('p');
  await expect(page.getByText('interpolated: tokens are spread evenly')).toBeVisible();
  await menu(page, 'Speed').selectOption('0.1');
  await page.getByRole('slider', { name: 'Time' }).fill('1');
  await page.getByRole('slider', { name: 'Time' }).fill('0');
  const prompt = await length();
  expect(prompt).toBeLessThan(whole);
  for (const [name, expected] of [
    ['Step a token on', prompt + 1],
    ['Step a token on', prompt + 2],
    ['Step a token back', prompt + 1],
  ]) {
    await button(page, name).click();
    await expect.poll(length).toBe(expected);
  }
  await button(page, 'Step a turn on').click();
  await expect(tab(page, 'Calls')).toHaveText('Calls1');
  await expectAccessible(page);
  await menu(page, 'Speed').selectOption('16');
  await button(page, 'Play').click();
  await expect.poll(length).toBe(whole);
});

test('score, jump to the worst token, and branch at one of the alternatives it filled in', async ({ page, own }) => {
  const { app, upstream } = await withServer(own);
  await page.goto(`${app.url}/trace/${traceIdOf('linear_multi_turn')}`);
  await button(page, 'Get logprobs').click();
  await inDialog(page, 'Get logprobs').click();
  await expect(page.getByRole('table', { name: 'Replayed calls' })).toContainText('Logprobs of node 2');
  await expectAccessible(page);
  await page.locator('.worst button').first().click();
  await expect(menu(page, 'Colour by')).toHaveValue('score');
  await expect(fact(page, 'Recomputed logprob')).toHaveText('−0.5000');
  const position = Number.parseInt(await fact(page, 'Position').textContent(), 10);

  await page.keyboard.press('b');
  await menu(page, 'Continuations').selectOption('2');
  await expectAccessible(page);
  await inDialog(page, 'Continue').click();
  await expect(page.locator('.lane-label', { hasText: 'branched here' })).toHaveCount(2);
  const { prompt } = upstream.sent('/v1/completions').at(-1).body;
  expect(prompt).toHaveLength(position + 1);
  await expect(fact(page, 'Id')).toHaveText(String(prompt.at(-1)));
  await page.getByRole('link', { name: 'its source' }).click();
  await expect(page).toHaveURL(new RegExp(traceIdOf('linear_multi_turn')));
});

test('the rollouts of a dropped file are re-sent as a batch', async ({ page, own }) => {
  const { app } = await withServer(own);
  await page.goto(`${app.url}/runs`);
  await dropFiles(page, { 'two.jsonl': `${exampleLines().slice(0, 2).join('\n')}\n` });
  await expect(page.getByText('2 rollouts, in file order')).toBeVisible();
  await button(page, 'Replay').click();
  await inDialog(page, 'Start').click();
  await expect(page.getByRole('dialog').getByRole('status')).toContainText(/2 of 2 rollouts · (\d) calls · \1 differ/);
  await page.getByRole('region', { name: 'Results' }).getByRole('link').first().click();
  await button(page, 'differs at token 0').first().click();
  await expect(fact(page, 'Id')).toHaveText('9707');
});

test('a call opens in the playground and in Compare with its own values', async ({ page, own }) => {
  const { app } = await withServer(own);
  const choose = async (name) => {
    await page.goto(`${app.url}/trace/${traceIdOf('tool_calls')}`);
    await button(page, 'More for this call').click();
    await page.getByRole('menuitem', { name }).click();
  };
  await choose('Open in playground');
  await expect(field(page, 'temperature')).toHaveValue('1');
  await expect(field(page, 'top_p')).toHaveValue('');
  await expect(field(page, 'tools')).toHaveValue(/"type": "function"/);
  await choose('Open in Compare servers');
  await page.getByRole('button', { name: /more that agree/ }).click();
  await expect(cell(page, 'max_tokens', 'A')).toContainText('1,024');
  await expect(page.getByRole('article', { name: 'Output of A' })).toContainText('<tool_call>');
});

test("a rollout is set against its group's other extreme, or any trace", async ({ page, example }) => {
  await page.goto(`${example}/runs?run=scripted&filter=task%3Dword_problem_0&sort=-reward`);
  await page
    .getByRole('link', { name: /^rollout / })
    .first()
    .click();
  await tab(page, 'Diff').click();
  await expect(menu(page, 'Rollout to compare with').locator('option:checked')).toContainText('worst');
  await expect(page.getByText(/equal messages?, \d+ tokens/).first()).toBeVisible();
  await expect(page.locator('.diff-row .matched').first()).toBeVisible();
  await expectAccessible(page);
  await field(page, 'Any other trace').fill(`${example}/trace/${traceIdOf('eval_no_token_ids')}`);
  await page.keyboard.press('Enter');
  await expect(page.getByText('differs, by words').first()).toBeVisible();
});
