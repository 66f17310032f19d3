import { exampleEpisode, exampleTrace, qwen3 } from '../src/testing/fixtures';
import {
  button,
  clipboard,
  expect,
  expectAccessible,
  fact,
  field,
  menu,
  tab,
  test,
  tokenAt,
  tokenPane,
  traceIdOf,
} from './support/test';

const open = (page, example, scenario, query = '') => page.goto(`${example}/trace/${traceIdOf(scenario)}${query}`);

test('the first page shows a decoded rollout that forks, loads little, and leads to the manual', async ({
  page,
  example,
}) => {
  const requested = [];
  page.on('request', (request) => requested.push(request.url()));
  await page.setViewportSize({ width: 1280, height: 720 });
  await page.goto(example);
  await expect(tokenPane(page)).toContainText(/<\|im_start\|>system.*You.answer questions about travel/s);
  await expect(page.locator('.lane-label', { hasText: 'compact' }).first()).toBeVisible();
  await expect(page.getByRole('region', { name: 'Details' })).toContainText('Alternatives');
  const about = page.getByRole('complementary', { name: 'About this example' });
  await expect(about).toContainText('SmolLM2');
  expect((await tab(page, 'Diff').boundingBox()).y).toBe((await tab(page, 'Tokens').boundingBox()).y);
  await expect(tab(page, 'Findings')).toContainText(/\d/);
  expect(requested.filter((url) => /monaco|manualpage|worker|api\/tokenizer/i.test(url))).toEqual([]);

  await about.getByRole('link', { name: 'Guides' }).click();
  await expect(page.getByRole('article').getByRole('img')).toHaveJSProperty('naturalWidth', 1280);
  await page.goto(`${example}/manual?file=docs/rules.md&section=prefix-break`);
  await expect(page.getByRole('heading', { name: 'prefix-break', exact: true })).toBeInViewport();
});

test('a link to the quiz example opens it, with its record as written', async ({ page, example }) => {
  await page.goto(`${example}/trace/planets-2?run=quiz`);
  await expect(tokenPane(page)).toContainText('You are a quiz contestant.');
  await tab(page, 'Raw').click();
  await expect(page.locator('.monaco-editor')).toContainText('"planets"');
});

test('a token shows its values, the URL restores it, and Back returns', async ({ page, example }) => {
  const node = exampleEpisode('word_problem_0').traces[0].nodes[2];
  await open(page, example, 'word_problem_0');
  await tokenAt(page, 51).click();
  await menu(page, 'Colour by').selectOption('advantage');
  await expect(tokenAt(page, 51)).toHaveClass(/positive-2/);
  await expect(page).toHaveURL(/colour=advantage/);
  await tokenAt(page, 3).click();
  await expect(fact(page, 'Loss mask')).toHaveText('masked: not sampled');
  await page.mouse.move(0, 0);
  await page.goBack();
  await page.reload();
  await expect(fact(page, 'Id')).toHaveText(String(node.token_ids[5]));
  await expect(fact(page, 'Logprob')).toHaveText('−3.6079');
  await expect(fact(page, 'Advantage')).toHaveText('+0.5500');
  await expect(tokenAt(page, 51)).toHaveClass(/selected/);
  await expect(page.getByRole('figure', { name: 'Legend for Advantage' })).toBeVisible();
});

test('only metrics with data are offered, and a shared reply is trained once', async ({ page, example }) => {
  await open(page, example, 'solver_and_judge');
  await expect(menu(page, 'Colour by').locator('option')).toHaveText([
    'Logprob',
    'Loss mask',
    'Content or template',
    'Reference difference',
    'Reference logprob',
    'Loss weight: ref_kl',
  ]);
  await open(page, example, 'bpe_drift', '?branch=1&node=2&offset=8&colour=mask');
  await expect(fact(page, 'Loss mask')).toHaveText('trained once, in branch 0');
  await expect(tokenAt(page, 34)).toHaveClass(/elsewhere/);
  await open(page, example, 'masks_and_experts', '?node=3&offset=9');
  await expect(fact(page, 'Logprob')).toHaveText('no value (written as -9999)');
  await expect(page.locator('.token-text .selected')).toHaveClass(/no-value/);
});

test('split characters read whole, and copies are exact', async ({ page, example }) => {
  const ids = exampleTrace('unicode_split').nodes.flatMap((node) => [...node.tokenIds]);
  await open(page, example, 'unicode_split');
  await page.locator('.token.shared').first().click();
  await expect(fact(page, 'Part of')).toContainText(/token \d of \d/);
  await expect(tokenPane(page)).not.toContainText(/[‹\ufffd]/);
  for (const [item, expected] of [
    ['Branch as text', Buffer.from(qwen3().decode(ids)).toString()],
    ['Branch as ids', `[${ids.join(', ')}]`],
  ]) {
    await button(page, 'Copy tokens').click();
    await page.getByRole('menuitem', { name: item }).click();
    await expect.poll(() => clipboard(page)).toBe(expected);
  }
  await tokenAt(page, 0).click();
  await tokenAt(page, 2).click({ modifiers: ['Shift'] });
  await page.keyboard.press('ControlOrMeta+c');
  await expect.poll(() => clipboard(page)).toBe('<|im_start|>user\n');
  await open(page, example, 'length_truncation');
  await expect(tokenPane(page)).toContainText(/‹F0 9F/);
});

test('dragging over tokens selects them', async ({ page, example }) => {
  await open(page, example, 'reasoning_dropped');
  await expect(tokenAt(page, 3)).toHaveText('You');
  const [from, to] = [await tokenAt(page, 3).boundingBox(), await tokenAt(page, 6).boundingBox()];
  await page.mouse.move(from.x + 2, from.y + 8);
  await page.mouse.down();
  await page.mouse.move(to.x + to.width - 2, to.y + 8, { steps: 4 });
  await page.mouse.up();
  await page.keyboard.press('y');
  await expect.poll(() => clipboard(page)).toBe('You are a concise');
});

test('find reaches text that is not mounted', async ({ page, example }) => {
  await open(page, example, 'long_agent_loop', '?branch=1');
  await expect(tokenPane(page)).toContainText('<think>');
  await page.keyboard.press('/');
  await field(page, 'Find').fill('LOGS/billing-sync');
  await expect(page.getByRole('search')).toContainText('1 found');
  await field(page, 'Find').press('Enter');
  await expect(page.locator('.token.matched').first()).toBeInViewport();
  await expect(page.getByRole('search')).toContainText('1 of 1');
});

test('the keyboard moves through tokens, forks, branches and rollouts', async ({ page, example }) => {
  await open(page, example, 'reasoning_dropped');
  await expect(tokenAt(page, 29)).toHaveText('<think>');
  for (const [key, position] of [
    ['ArrowRight', '30 in branch 0'],
    ['ArrowUp', /^2[678] in branch 0/],
    ['f', '29 in branch 1'],
    [']', '48 in branch 2'],
    ['Home', '0 in branch 2'],
    ['.', '11 in branch 2'],
  ]) {
    await page.keyboard.press(key);
    await expect(fact(page, 'Position')).toHaveText(position);
  }
  await page.keyboard.press('j');
  await expect(fact(page, 'Task')).toHaveText('reasoning_stripped_by_client');
  await page.keyboard.press('ControlOrMeta+k');
  await page.getByPlaceholder('Type a command').fill('theme dark');
  await page.keyboard.press('Enter');
  await expect(page.locator('body')).toHaveCSS('background-color', 'rgb(20, 22, 26)');
  await page.reload();
  await expect(page.locator('body')).toHaveCSS('background-color', 'rgb(20, 22, 26)');
});

test('a link to another rollout carries the view and colour as they are now', async ({ page, example }) => {
  await open(page, example, 'reasoning_dropped', '?view=calls');
  const next = page.getByRole('link', { name: 'reasoning_stripped_by_client' });
  await expect(next).toHaveAttribute('href', /view=calls/);
  await tab(page, 'Tokens').click();
  await menu(page, 'Colour by').selectOption('mask');
  await expect(next).toHaveAttribute('href', /colour=mask/);
  await next.click();
  await expect(fact(page, 'Task')).toHaveText('reasoning_stripped_by_client');
  await expect(menu(page, 'Colour by')).toHaveValue('mask');
});

test('the graph draws shared prefixes once, and zooms, pans and selects', async ({ page, example }) => {
  await open(page, example, 'bpe_drift');
  const graph = page.getByRole('region', { name: 'Trace graph' });
  const bar = graph.locator('[data-node="7"] rect');
  await expect(graph.locator('[data-node]')).toHaveCount(10);
  await bar.click();
  await expect(fact(page, 'Address')).toHaveText(/^node 7, /);
  const fitted = await bar.boundingBox();
  await page.keyboard.press('+');
  await expect.poll(async () => (await bar.boundingBox()).width).toBeGreaterThan(fitted.width * 1.9);
  const zoomed = await bar.boundingBox();
  await page.mouse.move(zoomed.x + 20, zoomed.y + 5);
  await page.mouse.down();
  await page.mouse.move(zoomed.x + 70, zoomed.y + 5, { steps: 3 });
  await page.mouse.up();
  await expect.poll(async () => Math.round((await bar.boundingBox()).x - zoomed.x)).toBe(50);
  await button(page, 'Fit the whole trace').click();

  await graph.locator('[data-fork]').click();
  const fork = page.getByRole('region', { name: 'Forks' });
  await expect(fork).toContainText('first differs at token 63');
  await expect(fork).toContainText('71 tokens processed again');
  const { nodes } = exampleTrace('bpe_drift');
  await expect(fork.locator('.differing-run button:first-child small')).toHaveText(
    [4, 5].map((node) => String(nodes[node].tokenIds[9])),
  );
});

test('a trace without tokens opens on its messages, and a failed one on its error', async ({ page, example }) => {
  await open(page, example, 'eval_no_token_ids');
  await expect(page.getByRole('region', { name: 'Messages' })).toContainText('And of Togo?');
  await open(page, example, 'errored_mid_trace', '?view=calls');
  await expect(page.getByRole('region', { name: 'Calls' })).toContainText('ProviderError (503)');
  await expect(page.getByRole('region', { name: 'Details' })).toContainText('no reward');
  await page.goto(`${example}/trace/${exampleEpisode('errored_no_trace').id}`);
  await expect(page.getByRole('alert')).toContainText('sandbox did not become ready');
  await page.goto(`${example}/trace/absent`);
  await expect(page.getByRole('alert')).toContainText('No open run has a trace "absent"');
});

for (const colorScheme of ['light', 'dark']) {
  test(`no serious accessibility violation in the ${colorScheme} theme`, async ({ page, example }) => {
    await page.emulateMedia({ colorScheme });
    await open(page, example, 'tool_json_reserialized_by_client');
    for (const [name, ready] of [
      ['Tokens', '.token.special'],
      ['Messages', '.tool-call'],
      ['Forks', '.fork'],
      ['Calls', '.call-timeline'],
      ['Raw', '.view-line'],
    ]) {
      await tab(page, name).click();
      await expect(page.locator(ready).first()).toBeVisible();
      await expectAccessible(page);
    }
    await page.getByRole('link', { name: 'Runs' }).click();
    await expect(page.getByRole('columnheader', { name: 'Outcome' })).toBeVisible();
    await expectAccessible(page);
    for (const key of ['?', 'ControlOrMeta+k']) {
      await page.keyboard.press(key);
      await expect(page.getByRole('dialog')).toBeVisible();
      await expectAccessible(page);
      await page.keyboard.press('Escape');
      await expect(page.getByRole('dialog')).toBeHidden();
    }
  });
}
