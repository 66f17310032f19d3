import { chunk, sse } from '../src/testing/captures';
import { fakeUpstream, freePort, startStream } from '../src/testing/fake-upstream';
import { launchApp } from '../src/testing/processes';
import { cell, runAll } from './support/compare';
import { button, clipboard, expect, expectAccessible, field, menu, tab, test } from './support/test';

const CHAT = '/v1/chat/completions';
const entry = ([id, token]) => ({
  id,
  token,
  logprob: -0.7,
  top_logprobs: [
    { id, token, logprob: -0.7 },
    { id: 13, token: '.', logprob: -1.2 },
  ],
});
const says = (...tokens) =>
  sse(...tokens.map((token) => chunk({ content: token[1] }, { logprobs: { content: [entry(token)] } })));
const END = sse(chunk({}, { finish_reason: 'stop' }), '[DONE]');
const [HELLO, WORLD, THERE] = [
  [9707, 'Hello'],
  [1879, ' world'],
  [1052, ' there'],
];

async function compare(page, own, urls) {
  const app = await own(launchApp(Object.entries(urls).flatMap(([name, url]) => ['--upstream', `${name}=${url}`])));
  await page.goto(`${app.url}/compare`);
  await button(page, 'Compare my servers').click();
  return app;
}

test('the example predicts with no server, follows launch flags, and pins in each spelling', async ({
  page,
  example,
}) => {
  await page.goto(`${example}/compare`);
  await expect(cell(page, 'temperature', 'A')).toHaveText('unset → 0.6 model file · predicted');
  await expect(cell(page, 'temperature', 'C')).toHaveText('unset → 1 built-in · predicted');
  await button(page, 'temperature differs').click();
  await expect(cell(page, 'temperature', 'C')).toContainText(
    '0.6 model file: not read while generation_config is trtllm',
  );
  await expectAccessible(page);

  await button(page, 'Pin the values of C').click();
  await expect(page.getByRole('region', { name: 'Pinned for A' })).toContainText('"top_k": 0');
  await expect(page.getByRole('region', { name: 'Pinned for B' })).toContainText('"top_k": -1');
  await expect(page.getByRole('region', { name: 'Pinned for D' })).toContainText('"repeat_penalty": 1');
  await expectAccessible(page);
  await page.keyboard.press('Escape');

  await tab(page, 'C').click();
  await menu(page, '--generation-config').selectOption('auto');
  await expect(cell(page, 'temperature', 'C')).toContainText('0.6 model file · predicted');
  await field(page, 'top_k').fill('-1');
  await expect(page.getByRole('alert')).toContainText(
    'Expect HTTP 400. On TensorRT-LLM, top_k must be at least 0, but is -1.',
  );

  const chooser = page.waitForEvent('filechooser');
  await button(page, 'File…').click();
  await (await chooser).setFiles({
    name: 'g.json',
    mimeType: 'application/json',
    buffer: Buffer.from('{"top_p": 95}'),
  });
  await expect(page.getByText('g.json: top_p: expected at most 1, found 95')).toBeVisible();

  // A second tab starts from this comparison, and what it changes stays its own.
  const second = await page.context().newPage();
  await second.goto(`${example}/compare`);
  await button(second, 'Remove column A').dblclick();
  await expect(second.getByRole('columnheader')).toHaveCount(4);
  await page.reload();
  await expect(cell(page, 'top_k', 'C')).toContainText('off request · sent');
  await button(second, 'Undo').click();
  await expect(cell(second, 'top_k', 'C')).toContainText('off request · sent');
  await second.close();

  await field(page, 'chat_template_kwargs').fill('{"a": tru');
  await tab(page, 'Prompt').click();
  await expect(page.getByText(/Column C, chat_template_kwargs:/)).toBeVisible();
  await tab(page, 'C').click();
  await expect(field(page, 'chat_template_kwargs')).toHaveValue('{"a": tru');
});

test('outputs align, a dead column leaves the others, and a saved link reopens without the servers', async ({
  page,
  own,
  browser,
}) => {
  const tokenize = () => ({ tokens: [151644, 872] });
  const left = await own(fakeUpstream({ [CHAT]: () => says(HELLO, WORLD) + END, '/tokenize': tokenize }, 'vllm'));
  const right = await own(
    fakeUpstream(
      { [CHAT]: ({ body }) => says(HELLO, body.seed % 2 ? WORLD : THERE) + END, '/tokenize': tokenize },
      'vllm',
    ),
  );
  const app = await compare(page, own, {
    left: left.url,
    right: right.url,
    dead: `http://127.0.0.1:${await freePort()}`,
  });
  await tab(page, 'B').click();
  await field(page, 'seed').fill('10');
  await menu(page, 'Thinking').selectOption('off');
  await runAll(page);

  expect(
    right
      .sent()
      .map(({ body }) => body.seed)
      .sort(),
  ).toEqual([10, 11, 12, 13]);
  expect(left.sent()[0].body).not.toHaveProperty('temperature');
  await expect(page.getByText('first differ at token 1')).toBeVisible();
  await expect(page.getByRole('article', { name: 'Output of B' }).locator('.own-part')).toHaveText(' there');
  await expect(page.getByRole('article', { name: 'Output of C' })).toContainText('the connection was refused');
  await expect(page.getByText(/more that agree/)).toHaveCount(0);
  await expect(page.getByText('so the difference in enable_thinking and thinking did nothing')).toBeVisible();
  await expect(page.getByRole('img', { name: 'Distinct outputs: A 1 of 4, B 2 of 4' })).toBeVisible();
  await expect(page.getByRole('list', { name: 'Prefix tree' }).getByRole('button')).toHaveText([
    /Hello.*A ×4\s+B ×4/,
    /world.*A ×4\s+B ×2/,
    /there.*B ×2/,
  ]);

  await page.locator('.own-part .token').first().click();
  await expectAccessible(page);
  await button(page, 'Try other sampler settings').first().click();
  await page.getByRole('slider', { name: 'top_k' }).fill('1');
  await expect(page.getByRole('row', { name: /^\. / }).getByRole('cell', { name: 'cut by top_k' })).toHaveCount(3);
  await expectAccessible(page);
  await page.keyboard.press('Escape');

  await button(page, 'Copy as Markdown').click();
  expect(await clipboard(page)).toContain('| enable_thinking (differs) | unset | false (request) | — |');
  await button(page, 'Save').dblclick();
  await expect(button(page, 'Saved')).toBeVisible();
  await button(page, 'Copy link').click();
  await expect.poll(() => clipboard(page)).toContain('/compare?id=');
  expect(await (await fetch(`${app.url}/api/comparisons`)).json()).toHaveLength(1);
  await menu(page, 'Server').selectOption('left');
  await expect(page.getByRole('article', { name: 'Output of B' }).locator('.column-name')).toHaveText('Bright');
  await Promise.all([left.stop(), right.stop()]);
  const other = await browser.newPage();
  await other.goto(await clipboard(page));
  await expect(other.getByText('first differ at token 1')).toBeVisible();
  await expect(cell(other, 'enable_thinking', 'B')).toContainText('false');
  await other.close();
});

test('eight columns stream at once, the page still loads, and Stop reaches the server', async ({ page, own }) => {
  let hangs = false;
  const endless = await own(
    fakeUpstream({
      [CHAT]: (_request, response) => void startStream(response).write(says(HELLO)),
      '/workers': (_request, response) => void (hangs || response.writeHead(404).end()),
    }),
  );
  await compare(page, own, Object.fromEntries([...'abcdefgh'].map((name) => [name, endless.url])));
  await button(page, 'Run all').dblclick();
  await expect.poll(() => endless.sent().length).toBe(32);
  await expect(page.locator('.outputs .token')).toHaveCount(8);
  expect(await page.evaluate(async () => (await fetch('/api/health')).status)).toBe(200);
  await button(page, 'Stop').click();
  await Promise.all(endless.sent().map(({ closed }) => closed));
  await expect(page.getByRole('article', { name: 'Output of H' })).toContainText('stopped');

  // Stop also works while the server hangs after /v1/models, before any sample is asked for.
  hangs = true;
  const before = endless.sent('/workers').length;
  await button(page, 'Run all').click();
  await expect.poll(() => endless.sent('/workers').length).toBe(before + 8);
  await expect(page.getByRole('article', { name: 'Output of H' })).toContainText('waiting');
  await button(page, 'Stop').click();
  await expect(button(page, 'Run all')).toBeEnabled();
  await expect(page.getByRole('article', { name: 'Output of H' })).toContainText('stopped');
  await Promise.all(endless.sent('/workers').map(({ closed }) => closed));
  expect(endless.sent()).toHaveLength(32);
});
