import { appendFileSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { jsonLines } from '../src/testing/generate';
import { launchApp, tempFolder } from '../src/testing/processes';
import { trainingRun } from '../src/testing/training-run';
import { button, expect, expectAccessible, fact, field, menu, tab, test } from './support/test';

const runOf = (episodes) => tempFolder({ 'traces.jsonl': jsonLines(episodes) });
const matching = (page) => page.getByRole('status', { name: 'Matching rollouts' });
const chart = (page, name) => page.getByRole('slider', { name: `${name} by step` });
const param = (page, name) => new URL(page.url()).searchParams.get(name);
const rewardOf = ({ traces }) => traces[0].rewards.correct?.score;

/** Groups of four with no tokens, whose rewards count up from `from`. */
const plainRollouts = (from, amount) =>
  Array.from({ length: amount }, (_, i) => ({
    id: `t${from + i}`,
    nodes: [],
    task: { idx: (from + i) >> 2 },
    rewards: { score: from + i },
  }));

test('a brush filters the table, shows on every chart, and has keys', async ({ page, own }) => {
  const app = await own(launchApp([runOf(trainingRun())]));
  await page.goto(`${app.url}/runs`);
  await expect(page.getByRole('slider')).toHaveCount(6);
  await expect(page.getByText('to measure')).toHaveCount(0);
  const { x, y, width, height } = await chart(page, 'Reward').locator('.overlay').boundingBox();
  await page.mouse.move(x + (width * 5) / 20, y + height / 2);
  await page.mouse.down();
  await page.mouse.move(x + (width * 10) / 20, y + height / 2, { steps: 4 });
  await page.mouse.up();
  await expect(field(page, 'Filter')).toHaveValue('step:6..10');
  await expect(matching(page)).toHaveText('80 of 320');
  await page.mouse.move(0, 0);
  await expect(page.getByRole('region', { name: 'Charts' })).toContainText('Filtered80 rollouts');
  await expect(page.locator('.brush .selection:visible')).toHaveCount(6);
  await expect(page.getByRole('row').nth(1)).toContainText('problem-20');
  await expectAccessible(page);

  await chart(page, 'Forks').focus();
  for (const key of ['Home', 'ArrowRight', 'Shift+ArrowRight']) await page.keyboard.press(key);
  await expect(field(page, 'Filter')).toHaveValue('step:2..3');
  await page.keyboard.press('Escape');
  await expect(field(page, 'Filter')).toHaveValue('');
  await expect(page.locator('.brush .selection:visible')).toHaveCount(0);
});

test('a filter and metric columns live in the URL, and a bad filter keeps the rows', async ({ page, own }) => {
  const episodes = trainingRun();
  const expected = episodes.filter((each) => rewardOf(each) === 0 && each.traces[0].metrics.tool_calls > 3).length;
  const app = await own(launchApp([runOf(episodes)]));
  await page.goto(`${app.url}/runs`);
  await field(page, 'Filter').fill('reward<0.5 tool_calls>3');
  await button(page, 'Metrics').click();
  await page.getByRole('menuitemcheckbox', { name: 'tool_calls' }).click();
  await expect
    .poll(() => [param(page, 'filter'), param(page, 'metrics')])
    .toEqual(['reward<0.5 tool_calls>3', 'tool_calls']);
  await page.reload();
  await expect(matching(page)).toHaveText(`${expected} of 320`);
  await expect(page.getByRole('columnheader', { name: 'tool_calls' })).toBeVisible();

  await field(page, 'Filter').fill('rewrd<0.5');
  await expect(page.getByRole('alert')).toContainText('There is no column "rewrd"');
  await expect(page.getByRole('row').nth(1)).toContainText('problem-');
  await field(page, 'Filter').fill('reward>7');
  await button(page, 'Clear').click();
  await expect(field(page, 'Filter')).toHaveValue('');

  await field(page, 'Filter').fill('step=3');
  await expect(page.getByRole('row').nth(1)).toContainText('problem-8');
  await page.getByRole('link', { name: 'rollout 1' }).first().click();
  await expect(page.locator('.active-filter')).toHaveText('step=316');
  await button(page, 'Clear the filter').click();
  await expect.poll(() => param(page, 'filter')).toBeNull();
});

test('a group shows rewards against their mean, and diffs its best and worst', async ({ page, own }) => {
  const episodes = trainingRun({ steps: 2 });
  for (const [member, score] of [0.5, 1, 0, 0.5].entries())
    episodes[member].traces[0].rewards = { correct: { score, weight: 1 } };
  const app = await own(launchApp([runOf(episodes)]));
  await page.goto(`${app.url}/runs`);
  await page.getByRole('link', { name: 'Group problem-0' }).click();
  const group = page.getByRole('region', { name: 'Group', exact: true });
  await expect(group).toContainText('mean 0.50');
  await expect(group.locator('td:nth-child(4)')).toHaveText(['0.00', '+0.50', '−0.50', '0.00']);
  await expectAccessible(page);
  await group.getByRole('link', { name: 'Diff best and worst' }).click();
  await expect(page).toHaveURL(/\/trace\/s1-p0-r1\?.*view=diff&against=s1-p0-r2/);
  await expect(tab(page, 'Diff')).toHaveAttribute('aria-selected', 'true');
});

test('a search for text or ids leads to the token', async ({ page, own }) => {
  const episodes = trainingRun();
  const reply = episodes[250].traces[0].nodes[1];
  reply.message.content = 'A Flamingo appears.';
  reply.token_ids.splice(7, 2, 99_001, 99_002);
  const app = await own(launchApp([runOf(episodes)]));
  await page.goto(`${app.url}/runs`);
  await expect(page.getByRole('grid')).toBeVisible();
  const hits = page.getByRole('region', { name: 'Search hits' }).getByRole('link');
  const search = async (query) => {
    await field(page, 'Search the run').fill(query);
    await page.keyboard.press('Enter');
  };
  await page.keyboard.press('/');
  await expect(field(page, 'Search the run')).toBeFocused();
  await search('#99002 99001');
  await expect(page.getByText('Not found in the run')).toBeVisible();
  // This run's made-up messages are not what its ids spell.
  await search('flamingos');
  await expect(page.getByText('In 320 rollouts, the tokenizer does not fit the ids')).toBeVisible();
  await expect(page.getByText('No hit in what could be searched')).toBeVisible();
  await search('flamingo');
  await expect(hits).toHaveText([/step 16.*A Flamingo appears\./]);
  await expectAccessible(page);
  await search('#99001 99002');
  await expect(hits).toHaveAttribute('href', /node=1&offset=7/);
  await hits.click();
  await expect(page).toHaveURL(/\/trace\/s16-p22-r2\?/);
  await expect(fact(page, 'Id')).toHaveText('99001');
  await field(page, 'Find').fill('flamingo');
  await expect(page.getByRole('search')).toContainText('1 found');
  await field(page, 'Find').press('Enter');
  await expect(page.locator('mark')).toHaveText('Flamingo');
  await expect(field(page, 'Find')).toBeFocused();
});

test('two runs are matched by task', async ({ page, own }) => {
  const [first, second] = [trainingRun({ steps: 3 }), trainingRun({ steps: 2 })];
  for (const { traces } of [...first, ...second]) traces[0].rewards = { correct: { score: 0.75, weight: 1 } };
  for (const { traces } of first.slice(20, 24)) traces[0].rewards.correct.score = 0.25;
  const app = await own(launchApp([runOf(first), runOf(second)]));
  await page.goto(`${app.url}/runs`);
  await menu(page, 'Compare runs').selectOption({ index: 1 });
  await expect(page.getByText(/8 tasks in both.*4 only in A/)).toBeVisible();
  const worst = page.getByRole('row').nth(1);
  await expect(worst).toContainText(/problem-5.*0\.250\.75−0\.50/);
  await expect(chart(page, 'Reward').locator('.other circle')).toHaveCount(2);
  await expectAccessible(page);
  const other = await menu(page, 'Compare runs').inputValue();
  await expect(worst.getByRole('link', { name: 'Diff' })).toHaveAttribute('href', new RegExp(`againstRun=${other}`));
  await button(page, 'Swap').click();
  await expect(page.getByText(/8 tasks in both.*4 only in B/)).toBeVisible();
  await button(page, 'Swap').click();
  await expect(worst).toContainText(/problem-5.*0\.250\.75−0\.50/);
  await worst.getByRole('link', { name: '4' }).last().click();
  await expect(menu(page, 'Run')).toHaveValue(other);
  await expect(matching(page)).toHaveText('4 of 32');
});

test("a growing or replaced file keeps the reader's place and cursor", async ({ page, own }) => {
  const folder = runOf(plainRollouts(0, 1000));
  const app = await own(launchApp([folder]));
  await page.goto(`${app.url}/runs?sort=-reward`);
  const grid = page.getByRole('grid');
  await expect(grid).toHaveAttribute('aria-rowcount', '1251');
  await grid.evaluate((element) => element.scrollTo(0, 500 * 24));
  await expect(grid).toContainText('599.00');
  await page.keyboard.press('j');
  await page.keyboard.press('j');
  const cursor = page.getByRole('row', { selected: true });
  await expect(cursor).toContainText('598.00');
  const { y } = await cursor.boundingBox();
  const expectUnmoved = async (rows) => {
    await expect(grid).toHaveAttribute('aria-rowcount', String(rows + 1));
    await expect(cursor).toContainText('598.00');
    await expect.poll(async () => (await cursor.boundingBox())?.y).toBe(y);
  };

  appendFileSync(`${folder}/traces.jsonl`, jsonLines(plainRollouts(1000, 8)));
  await expectUnmoved(1260);
  appendFileSync(`${folder}/traces.jsonl`, jsonLines(plainRollouts(1008, 2000)));
  await expectUnmoved(3760);
  writeFileSync(`${folder}/next.tmp`, jsonLines(plainRollouts(400, 400)));
  renameSync(`${folder}/next.tmp`, `${folder}/traces.jsonl`);
  await expectUnmoved(500);
  writeFileSync(`${folder}/traces.jsonl`, '');
  await expect(grid).toHaveAttribute('aria-rowcount', '1');
  appendFileSync(`${folder}/traces.jsonl`, jsonLines(plainRollouts(0, 1000)));
  await expectUnmoved(1250);
  await page.keyboard.press('Enter');
  await expect(page).toHaveURL(/\/trace\/t598\?/);
});

test('a table taller than a browser allows reaches its last row, and scrolls row by row', async ({ page, own }) => {
  const total = 1_500_000;
  const app = await own(launchApp([runOf(plainRollouts(0, 1))]));
  await page.route('**/rows?*', async (route) => {
    const { offset, limit } = Object.fromEntries(new URL(route.request().url()).searchParams);
    const rows = Array.from({ length: Math.min(limit, total - offset) }, (_, i) => {
      const order = Number(offset) + i + 1;
      return { kind: 'rollout', id: `t${order}`, order, ok: true, tokens: 0, metrics: {}, errors: [], warnings: [] };
    });
    await route.fulfill({ json: { total, matching: total, rows } });
  });
  await page.goto(`${app.url}/runs`);
  const grid = page.getByRole('grid');
  const row = (order) => page.getByRole('link', { name: `t${order}`, exact: true });
  await expect(row(1)).toBeInViewport();
  await grid.evaluate((element) => element.scrollTo(0, element.scrollHeight));
  await expect(row(total)).toBeInViewport({ ratio: 1 });
  await grid.evaluate((element) => element.scrollTo(0, (element.scrollHeight - element.clientHeight) / 2));
  await expect(row(total / 2)).toBeInViewport();
  const { y } = await row(total / 2).boundingBox();
  await grid.evaluate((element) => element.scrollBy(0, 48));
  await expect.poll(async () => (await row(total / 2).boundingBox()).y).toBe(y - 48);
});

test('the filtered rollouts download', async ({ page, own }) => {
  const app = await own(launchApp([runOf(trainingRun())]));
  await page.goto(`${app.url}/runs?filter=step%3D3`);
  await expect(matching(page)).toHaveText('16 of 320');
  await button(page, 'Export').click();
  const [download] = await Promise.all([
    page.waitForEvent('download'),
    page
      .getByRole('dialog')
      .getByRole('button', { name: /^(Export|Download)/ })
      .click(),
  ]);
  const lines = readFileSync(await download.path(), 'utf8')
    .trim()
    .split('\n');
  expect(lines.map((line) => JSON.parse(line).traces[0].id.split('-')[0])).toEqual(Array(16).fill('s3'));
});
