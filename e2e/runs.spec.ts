import { readFileSync } from 'node:fs';
import { capture } from '../src/testing/captures';
import { fakeUpstream } from '../src/testing/fake-upstream';
import { EXAMPLE_RUN, exampleEpisode, exampleLines, projectPath, QWEN3_TOKENIZER } from '../src/testing/fixtures';
import { bushyEpisode, jsonLines, longEpisode, makeEpisode, makeNode } from '../src/testing/generate';
import { launchApp, tempFolder } from '../src/testing/processes';
import { button, dropFiles, expect, fact, field, menu, tab, test, tokenAt, tokenPane, traceIdOf } from './support/test';

const runOf = (...episodes) => tempFolder({ 'traces.jsonl': jsonLines(episodes) });

function servedBy(model) {
  const episode = exampleEpisode('linear_multi_turn');
  for (const call of episode.traces[0].calls) call.model = model;
  return episode;
}

const vocabularyOf = (word) => JSON.stringify({ model: { vocab: { [word]: 151644 } }, decoder: { type: 'ByteLevel' } });

async function choose(page, name, files) {
  const [chooser] = await Promise.all([page.waitForEvent('filechooser'), button(page, name).click()]);
  await chooser.setFiles(files);
}

test('a large table mounts few rows, sorts, and opens a rollout', async ({ page, own }) => {
  const episodes = Array.from({ length: 5000 }, (_, i) => ({
    id: `t${i}`,
    nodes: [],
    task: { idx: i >> 2 },
    rewards: { score: i },
  }));
  const app = await own(launchApp([runOf(...episodes)]));
  await page.goto(app.url);
  await expect(page.getByText('5,000 rollouts · 1,250 groups')).toBeVisible();
  await button(page, 'Reward').click();
  await button(page, 'Reward').click();
  await expect(page.getByRole('row').nth(2)).toContainText('4999.00');
  expect(await page.getByRole('row').count()).toBeLessThan(80);
  await page.getByRole('grid').evaluate((grid) => grid.scrollTo(0, grid.scrollHeight));
  // The lowest reward is the first rollout of its group, whatever the sort.
  await expect(page.getByRole('row').last()).toContainText(/rollout 1\D+0\.00/);
  await page.getByRole('row').last().click();
  await expect(page).toHaveURL(/\/trace\/t0\?.*sort=-reward/);
});

test('a run is read from its table, its tools and a group, without opening a rollout', async ({ page, own }) => {
  const rollout = (id, content) => ({
    id,
    task: 'sums',
    reward: 1,
    messages: [
      { role: 'user', content: 'What is 2 + 2?' },
      { role: 'assistant', content },
    ],
  });
  const called = '<tool_call>\n{"name": "add", "arguments": {}}\n</tool_call>';
  const app = await own(launchApp([runOf(rollout('a', '<b>Four</b>'), rollout('b', called))]));
  await page.goto(app.url);
  await expect(page.getByRole('row')).toContainText(['Prompt and reply', 'What is 2 + 2?', '<b>Four</b>', '"add"']);
  await tab(page, 'Errors and tools').click();
  await expect(page.getByRole('row', { name: /^add/ })).toContainText('50.0%');
  await page.getByRole('link', { name: 'add', exact: true }).click();
  await expect(page.getByLabel('Matching rollouts')).toHaveText('1 of 2');
  await page.goto(app.url);
  await page.getByRole('link', { name: 'Group sums' }).click();
  await expect(page.getByLabel('Rollouts of the group')).toContainText(/2 \+ 2.*<b>Four<\/b>.*"add"/s);
});

test('dropped files open in the browser, with what was skipped and what is inconsistent', async ({ page, example }) => {
  const damaged = exampleEpisode('tool_calls');
  damaged.traces[0].id = 'damaged';
  damaged.traces[0].nodes[2].logprobs.pop();
  damaged.traces[0].nodes[3].parent = 5;
  await page.goto(`${example}/runs`);
  await expect(page.getByRole('grid')).toBeVisible();
  const posted = [];
  page.on('request', (request) => request.method() !== 'GET' && posted.push(request.url()));
  const files = { 'mine.jsonl': `not json\n${jsonLines([damaged])}${exampleLines()[0].slice(0, 99)}` };
  await dropFiles(page, files);
  await expect(page.getByText('2 records skipped.')).toBeVisible();
  await expect(page.getByText('mine.jsonl, line 3: the last line is cut off')).toBeVisible();
  await page.getByRole('link', { name: 'tool_calls' }).click();
  await expect(tokenPane(page)).toContainText('get_weather');
  await tab(page, 'Findings').click();
  await expect(page.getByRole('tabpanel')).toContainText('has 75 entries for 76 sampled tokens');
  await expect(page.getByRole('tabpanel')).toContainText('parents form a cycle');
  expect(posted).toEqual([]);
  await page.reload();
  await expect(page.getByRole('alert')).toContainText('drop them again');
  await dropFiles(page, files);
  await expect(page.getByRole('tabpanel')).toContainText('parents form a cycle');
});

test('a run folder can be picked in the page', async ({ page, example }) => {
  await page.goto(`${example}/runs`);
  await choose(page, 'Open folder', EXAMPLE_RUN);
  await expect(menu(page, 'Run')).toHaveValue(/^dropped-\w{10}$/);
  await expect(page.getByText('40 rollouts · 27 groups')).toBeVisible();
  await page.reload();
  await expect(page.getByRole('alert')).toContainText('drop them again');
  await expect(page.getByRole('grid')).toBeHidden();
  await choose(page, 'Open folder', tempFolder());
  await expect(page.getByText('the folder is empty')).toBeVisible();
});

test('neither a link nor a tokenizer passes from one run to another', async ({ page, own }) => {
  const id = traceIdOf('linear_multi_turn');
  const content = jsonLines([servedBy(undefined)]).replaceAll('"Qwen/Qwen3-8B"', 'null');
  const root = tempFolder({ 'a/outputs/traces.jsonl': content, 'b/outputs/traces.jsonl': content });
  const app = await own(launchApp([`${root}/a/outputs`, `${root}/b/outputs`]));
  const openIn = async (name) => {
    await page.goto(`${app.url}/trace/${id}`);
    await expect(page.getByRole('alert')).toContainText('2 open runs have a trace');
    await page.getByRole('link', { name }).click();
  };
  await openIn('a/outputs');
  await button(page, 'Choose').click();
  await choose(page, 'Open a file…', `${tempFolder({ 'tokenizer.json': vocabularyOf('one') })}/tokenizer.json`);
  await expect(tokenAt(page, 0)).toHaveText('one');
  await openIn('b/outputs');
  await expect(page.getByText('This trace names no model')).toBeVisible();
  await button(page, 'Choose').click();
  await choose(page, 'Open a file…', `${tempFolder({ 'tokenizer.json': vocabularyOf('two') })}/tokenizer.json`);
  await expect(tokenAt(page, 0)).toHaveText('two');

  await page.goto(`${app.url}/trace/${id}?run=gone`);
  await expect(page.getByRole('alert')).toContainText('No open run has the id "gone"');
  await page.getByRole('navigation', { name: 'with a trace of this id' }).getByText('a/outputs').click();
  await expect(tokenAt(page, 0)).toHaveText('one');

  const link = page.url();
  await page.goto(`${app.url}/runs?against=gone`);
  await expect(page.getByText('The run to compare with is missing')).toBeVisible();
  await page.evaluate(() => void indexedDB.deleteDatabase('tokenloupe-tokenizers'));
  await page.route('**/api/health', (route) => route.fulfill({ json: { tokenizer: 'Qwen/Qwen3-8B' } }));
  await page.goto(link);
  await expect(page.getByText('The chosen tokenizer tokenizer.json is missing')).toBeVisible();
  await expect(tokenAt(page, 0)).toHaveText('<|im_start|>');
});

test('a dropped stream opens like a trace, with derived spans and its faults', async ({ page, example }) => {
  const { body, request } = capture('vllm/chat-stream-reasoning');
  await page.goto(`${example}/runs`);
  await expect(page.getByRole('grid')).toBeVisible();
  await dropFiles(page, { 'out.sse': body.toString(), 'out.request.json': JSON.stringify(request) });
  await page.getByRole('link', { name: 'out', exact: true }).click();
  await expect(page.locator('.span-heading').first()).toContainText(/user0–\d+derived/);
  await expect(tokenPane(page)).toContainText('2 tokens not sent');
  await tab(page, 'Wire').click();
  await expect(page.getByRole('region', { name: 'Frames' })).toContainText('only 15 arrived');
});

test('with no tokenizer, ids stand beside the text; a wrong one is called out; the right one decodes', async ({
  page,
  own,
}) => {
  const app = await own(launchApp([runOf(servedBy('acme/adapter'))]));
  await page.goto(`${app.url}/trace/${traceIdOf('linear_multi_turn')}`);
  await expect(page.getByText('No tokenizer, so ids are shown')).toBeVisible();
  await expect(tokenAt(page, 0)).toHaveText('#151644');
  await expect(page.locator('.gloss').first()).toHaveText('You are a concise assistant.');

  const wrong = JSON.stringify({ model: { vocab: { a: 0 } }, decoder: { type: 'ByteLevel' } });
  await button(page, 'Choose').click();
  await choose(page, 'Open a file…', `${tempFolder({ 'other.json': wrong })}/other.json`);
  await expect(page.getByText('does not match this trace')).toBeVisible();
  await button(page, 'Choose').click();
  await choose(page, 'Open a file…', QWEN3_TOKENIZER);
  await expect(tokenAt(page, 0)).toHaveText('<|im_start|>');
  await expect(page.getByText('does not match this trace')).toBeHidden();
});

test('a tokenizer downloads from the hub with progress', async ({ page, own }) => {
  const file = readFileSync(QWEN3_TOKENIZER);
  let finish;
  const download = (_request, response) => {
    response.writeHead(200, { 'content-length': file.length }).write(file.subarray(0, 2e6));
    finish = () => response.end(file.subarray(2e6));
  };
  const hub = await own(fakeUpstream({ '/acme/model/resolve/main/tokenizer.json': download }));
  const app = await own(
    launchApp([runOf(servedBy('acme/model'))], {
      HF_ENDPOINT: hub.url,
      HF_HUB_OFFLINE: '0',
      HF_HUB_DOWNLOAD_TIMEOUT: '90',
    }),
  );
  await page.goto(`${app.url}/trace/${traceIdOf('linear_multi_turn')}`);
  await expect(page.getByText('2.0 MB of 11.4 MB')).toBeVisible();
  finish();
  await expect(tokenAt(page, 0)).toHaveText('<|im_start|>');
});

test('trace text stays text, and a remote image waits for a click', async ({ page, own }) => {
  const images = await own(fakeUpstream());
  const episode = exampleEpisode('eval_no_token_ids');
  const text = `<img src=x onerror="throw 1"> **bold** ![a](${images.url}/markdown.png) [link](javascript:void(0))`;
  episode.traces[0].nodes[1].message.content = [
    { type: 'text', text },
    { type: 'image_url', image_url: { url: `${images.url}/part.png` } },
  ];
  const app = await own(launchApp([runOf(episode)]));
  await page.goto(`${app.url}/trace/${traceIdOf('eval_no_token_ids')}`);
  await page.getByLabel('Markdown').check();
  await expect(page.locator('.markdown strong')).toHaveText('bold');
  await expect(page.locator('.markdown').filter({ hasText: 'bold' })).toContainText('<img src=x');
  await expect(page.locator('.markdown a')).not.toHaveAttribute('href', /javascript/);
  expect(images.requests).toEqual([]);
  await button(page, 'Load image').last().click();
  await expect.poll(() => images.requests.map(({ url }) => url)).toEqual(['/part.png']);
  await field(page, 'Find').fill('togo');
  await expect(page.locator('mark').first()).toHaveText('Togo');
});

test('runs of image tokens fold, and trainer values colour the tokens', async ({ page, own }) => {
  const [user, reply] = [makeNode(undefined, 'user', 1500), makeNode(0, 'assistant', 20)];
  user.token_ids.fill(151655, 3, 1499);
  Object.assign(reply, {
    trainer_logprobs: reply.logprobs.map((logprob) => logprob - 2),
    entropies: reply.logprobs.map(() => 3),
  });
  const episode = makeEpisode('vision', [user, reply]);
  episode.traces[0].mm_token_type_id_map = { 151655: 1 };
  const app = await own(launchApp([runOf(episode)]));
  await page.goto(`${app.url}/trace/vision?colour=mismatch`);
  await expect(tokenAt(page, 3)).toHaveText('image × 1,496');
  await expect(tokenAt(page, 1503)).toHaveClass(/negative-3/);
  await expect(fact(page, 'Mismatch KL')).toHaveText('1.1353');
  await menu(page, 'Colour by').selectOption('entropy');
  await expect(tokenAt(page, 1503)).toHaveClass(/surprise-4/);
});

test('200 branches and 256k tokens stay small in the page, and any token can be reached', async ({ page, own }) => {
  const long = longEpisode('long', 256_000);
  const app = await own(launchApp([runOf(bushyEpisode('bushy', 200, 5), long)]));
  await page.goto(`${app.url}/trace/bushy?branch=199`);
  await expect(page.locator('.lane-label[aria-current="true"]')).toBeInViewport();
  expect(await page.locator('.lane-label').count()).toBeLessThan(30);

  await page.goto(`${app.url}/trace/long?node=101&offset=3000`);
  await expect(fact(page, 'Id')).toHaveText(String(long.traces[0].nodes[101].token_ids[3000]));
  await expect(tokenPane(page)).not.toContainText('#');
  await expect(tokenAt(page, 203_500)).toBeInViewport();
  await page.keyboard.press('End');
  await expect(tokenAt(page, 255_999)).toBeInViewport();
  await page.getByRole('slider', { name: 'Logprob by position' }).click({ position: { x: 0, y: 20 } });
  await expect
    .poll(async () => Number(await page.locator('[data-position]').first().getAttribute('data-position')))
    .toBeLessThan(2000);
  expect(await page.locator('.token').count()).toBeLessThan(3000);
});

test('a Parquet file opens in the page', async ({ page, example }) => {
  await page.goto(`${example}/runs`);
  await choose(page, 'Open files', projectPath('src/testing/fixtures/parquet/art/trajectories/val/0003.parquet'));
  await page.getByRole('link', { name: 'french' }).last().click();
  await expect(page.getByRole('tabpanel')).toContainText(/Deux|Aside/);
});

test('a filter becomes a chart of its share, a metric one of its mean, and the URL keeps both', async ({
  page,
  own,
}) => {
  const episodes = [0, 0, 0, 4].map((score, i) => ({ id: `t${i}`, nodes: [], rewards: { score } }));
  const app = await own(launchApp([runOf(...episodes)]));
  await page.goto(`${app.url}/runs?filter=reward>0`);
  const add = async (text) => {
    await button(page, 'Add chart').click();
    if (text) await page.getByRole('dialog').getByRole('textbox').fill(text);
    await page.keyboard.press('Enter');
  };
  await add();
  await expect(field(page, 'Filter')).toHaveValue('');
  await add('reward:abc');
  await expect(page.getByRole('dialog').getByRole('alert')).toContainText('abc');
  await button(page, 'score').click();
  await page.reload();
  const captions = page.locator('.added figcaption');
  await expect(captions).toHaveText(['Share with reward>025.0%', 'Mean score1.000']);
  await button(page, 'Remove the chart: Mean score').click();
  await expect(captions).toHaveCount(1);
});
