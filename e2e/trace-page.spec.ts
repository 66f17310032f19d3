import { exampleTrace, qwen3 } from '../src/testing/fixtures';
import { jsonLines, longEpisode } from '../src/testing/generate';
import {
  button,
  clipboard,
  dropFiles,
  expect,
  fact,
  field,
  tab,
  test,
  tokenAt,
  tokenPane,
  traceIdOf,
} from './support/test';

const details = (page) => page.getByRole('region', { name: 'Details' });
const decoded = (ids) => Buffer.from(qwen3().decode(ids)).toString();
async function expectCopy(page, text) {
  await page.keyboard.press('ControlOrMeta+c');
  await expect.poll(() => clipboard(page)).toBe(text);
}

test('a link selects what it names or nothing, and playback gives the selection back', async ({ page, example }) => {
  const trace = `${example}/trace/${traceIdOf('reasoning_dropped')}`;
  await page.goto(`${trace}?node=2&offset=9999`);
  await expect(page.getByText('The link names offset 9,999, but node 2 ends at')).toBeVisible();
  await expect(tab(page, 'Findings')).toContainText('2');
  await expect(page.locator('.token.selected')).toHaveCount(0);

  await page.goto(`${trace}?node=0&offset=6&from=3`);
  await expect(tokenAt(page, 3)).toHaveText('You');
  await expectCopy(page, 'You are a concise');
  await page.keyboard.press('p');
  await expect(page).toHaveURL(/node=none/);
  await page.keyboard.press('Escape');
  await expect(page.getByRole('region', { name: 'Playback' })).toBeHidden();
  await expect(page.locator('.token.in-range')).toHaveText(['You', ' are', ' a', ' concise']);
  await field(page, 'Find').fill('<|im_start|>user↵');
  await field(page, 'Find').press('Enter');
  await expectCopy(page, '<|im_start|>user\n');

  await page.setViewportSize({ width: 600, height: 720 });
  await expect.poll(async () => (await tokenPane(page).boundingBox()).width).toBeGreaterThan(500);
  await button(page, 'Open the details').click();
  await expect(fact(page, 'Id')).toBeInViewport();
  await button(page, 'Open the left pane').click();
  await expect(page.getByRole('grid')).toBeInViewport();
});

test('a rollout opens on the finding that led to it', async ({ page, example }) => {
  await page.goto(`${example}/runs?run=planted&show=findings`);
  await page.getByRole('link', { name: 'stock-2-1' }).click();
  await expect(details(page)).toContainText('Trainer and sampler score different distributions');
  await page.goto(`${example}/trace/stock-3-1?run=planted&finding=logprob-scale-mismatch`);
  await expect(details(page)).toContainText('Trainer and sampler score different distributions');
  await page.goto(`${example}/runs?run=planted&filter=finding:repetition-loop`);
  await page.getByRole('grid').getByRole('link').last().click();
  await expect(fact(page, 'Address')).toHaveText('node 2, token 19');
  await page.goto(`${example}/trace/stock-7-0?run=planted&filter=finding:group-duplicates`);
  await expect(page.getByRole('region', { name: 'Findings', exact: true })).toContainText('group-duplicates');
});

test('a drag keeps its start while the list scrolls, and no copy holds glyphs', async ({ page, example }) => {
  const { nodes } = exampleTrace('long_agent_loop');
  await page.goto(`${example}/trace/${traceIdOf('long_agent_loop')}?branch=0&node=0&offset=0`);
  await expect(tokenAt(page, 0)).toHaveText('<|im_start|>');
  await tokenAt(page, 1).hover();
  await page.mouse.down();
  await page.mouse.move(600, 719, { steps: 3 });
  await expect(tokenAt(page, 1)).toHaveCount(0);
  await page.mouse.up();
  await expect(page).toHaveURL(/from=1(&|$)/);
  const last = Number((await fact(page, 'Position').textContent()).split(' ')[0].replace(',', ''));
  await expectCopy(page, decoded(nodes.flatMap((node) => [...node.tokenIds]).slice(1, last + 1)));

  await page.goto(`${example}/trace/${traceIdOf('reasoning_dropped')}?view=forks`);
  const run = page.locator('.differing-run').first();
  await expect(run).toContainText('<think>');
  const ids = (await run.locator('small').allTextContents()).map(Number);
  await run.selectText();
  await expectCopy(page, decoded(ids));

  await dropFiles(page, { 'ids.jsonl': jsonLines([longEpisode('ids', 200, 50)]).replaceAll(/Qwen[^"]*/g, '') });
  await expect(page).toHaveURL(/\/runs/);
  await page.getByRole('grid').getByRole('link', { name: 'ids' }).last().click();
  await tab(page, 'Tokens').click();
  await page.locator('.token.bare-id').first().click();
  const id = await page.locator('.token.selected').textContent();
  await page.keyboard.press('ControlOrMeta+c');
  await expect(page.getByText('Nothing was copied.')).toBeVisible();
  await button(page, 'Copy the ids').click();
  await expect.poll(() => clipboard(page)).toBe(`[${id.slice(1)}]`);
});
