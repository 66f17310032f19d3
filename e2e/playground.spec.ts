import { existsSync, readFileSync } from 'node:fs';
import { capture, chunk, sse } from '../src/testing/captures';
import { fakeUpstream, freePort, listen, startStream } from '../src/testing/fake-upstream';
import { exampleLines, graphScenarios, projectPath } from '../src/testing/fixtures';
import { launchApp, tempFolder } from '../src/testing/processes';
import {
  button,
  clipboard,
  dropFiles,
  expect,
  expectAccessible,
  fact,
  field,
  menu,
  send,
  tab,
  test,
  tokenPane,
} from './support/test';

const CHAT = '/v1/chat/completions';
const playing = (name) => ({ [CHAT]: () => capture(name).body.toString() });
const outgoing = async (page) => {
  await tab(page, 'Outgoing').click();
  return JSON.parse(await page.locator('.outgoing pre').textContent());
};

test('what goes out is what is shown; unset is not sent, and 0 is', async ({ page, playground }) => {
  const { upstream } = await playground(playing('vllm/chat-stream-logprobs'));
  await field(page, 'Message 1').fill('Say hello.');
  await field(page, 'temperature').fill('0');
  await field(page, 'top_p').fill('.5');
  await field(page, 'top_p').fill('');
  await field(page, 'top_k').fill('many');
  await expect(button(page, 'Send')).toBeDisabled();
  await expect(page.getByRole('alert').locator('.notice-text')).toHaveText('top_k: expected a number');
  await field(page, 'top_k').fill('');

  await field(page, 'tools').fill('[{"typo"');
  await tab(page, 'Outgoing').click();
  await expect(button(page, 'Send')).toBeDisabled();
  const other = await page.context().newPage();
  await other.goto(page.url());
  await field(other, 'Message 1').fill('In another tab.');
  const stored = async () => JSON.stringify(await page.context().storageState({ indexedDB: true }));
  await expect.poll(stored).toContain('In another tab.');
  await other.close();
  await page.reload();
  await expect(field(page, 'tools')).toHaveValue('[{"typo"');
  await expect(page.getByRole('alert')).toContainText('tools: ');
  await button(page, 'Discard').click();

  await button(page, 'Message').click();
  await button(page, 'Remove message 1').dblclick();
  await expect(field(page, 'Message 1')).toHaveValue('');
  await button(page, 'Undo').click();
  await button(page, 'Remove message 2').click();
  await menu(page, 'Thinking').selectOption('off');
  await field(page, 'Extra fields').fill('{"own": [1]}');
  const shown = await outgoing(page);
  await send(page);
  expect(upstream.sent()[0].body).toEqual(shown);
  expect(shown).toEqual({
    model: 'fake-qwen3',
    messages: [{ role: 'user', content: 'Say hello.' }],
    temperature: 0,
    chat_template_kwargs: { enable_thinking: false, thinking: false },
    own: [1],
    stream: true,
    stream_options: { include_usage: true },
    logprobs: true,
    top_logprobs: 5,
    return_token_ids: true,
  });
  await expect(fact(page, 'Logprob')).toHaveText('−0.3644');
  await expect(page.getByRole('table', { name: 'Alternatives' }).getByRole('row')).toHaveText([/Hello/, /Hi/, /Yes/]);
  await expect(page.locator('.span-heading').first()).toContainText('derived');
});

test('tokens appear while the stream is open, and Stop aborts the upstream', async ({ page, playground }) => {
  const token = (text, id) =>
    chunk({ content: text }, { token_ids: [id], logprobs: { content: [{ token: text, logprob: -1 }] } });
  let stream;
  const { upstream } = await playground({
    [CHAT]: (_request, response) => {
      stream = startStream(response);
      stream.write(sse(chunk({ role: 'assistant' }, {}, { prompt_token_ids: [151644] }), token('Hello', 9707)));
    },
  });
  await button(page, 'Send').dblclick({ delay: 30 });
  await expect(page.locator('.token-text .trained')).toHaveText(['Hello']);
  stream.write(sse(token('!', 0)));
  await expect(page.locator('.token-text .trained')).toHaveText(['Hello', '!']);
  await button(page, 'Stop').click();
  await upstream.sent()[0].closed;
  await expect(page.getByText('Stopped. What arrived is kept.')).toBeVisible();
  await expect(tokenPane(page)).toContainText('stopped early');

  // A reload stops a call too, and loses as little.
  await button(page, 'Send').click();
  await expect(page.locator('.token-text .trained')).toHaveText(['Hello']);
  await page.reload();
  await expect(page.getByText('Stopped. What arrived is kept.')).toBeVisible();
  await expect(page.locator('.token-text .trained')).toHaveText(['Hello']);
  await tab(page, 'History').click();
  await expect(page.locator('.history-entry')).toHaveText([/Hello.*cancelled/, /Hello!.*cancelled/]);

  await button(page, 'Delete from the history').first().dblclick({ delay: 100 });
  await expect(page.locator('.history-entry')).toHaveText([/Hello!/]);
  await button(page, 'Undo').click();
  await expect(page.locator('.history-entry')).toHaveCount(2);
  await button(page, 'Delete from the history').first().click();
  await expect(page.locator('.token-text .trained')).toHaveText(['Hello', '!']);
  await page.reload();
  await expect(tab(page, 'History').locator('small')).toHaveText('1');
});

test('Retry sends the call that failed, and a call that no server recorded stays in the browser', async ({
  page,
  playground,
}) => {
  const { upstream, app } = await playground({
    [CHAT]: (_request, response) => void response.writeHead(500).end('Broken.'),
  });
  await field(page, 'Message 1').fill('As sent.');
  await send(page);
  await field(page, 'Message 1').fill('Edited since.');
  await button(page, 'Retry').click();
  await expect(tab(page, 'History').locator('small')).toHaveText('2');
  expect(upstream.sent()[1].raw).toBe(upstream.sent()[0].raw);
  await expect(field(page, 'Message 1')).toHaveValue('Edited since.');
  expect(JSON.stringify(await page.context().storageState({ indexedDB: true }))).not.toContain('As sent.');

  await app.stop();
  await send(page);
  await expect(page.getByRole('alert')).toContainText('The connection was lost');
  expect(JSON.stringify(await page.context().storageState({ indexedDB: true }))).toContain('The connection was lost');
});

test('turns join one graph, which comes back after a reload with the draft and history', async ({
  page,
  playground,
}) => {
  const { turns } = graphScenarios().find(({ name }) => name === 'reasoning_dropped');
  const { upstream } = await playground({ [CHAT]: ({ body }) => turns[body.messages.length / 2 - 1].response });
  await button(page, 'System prompt').click();
  await field(page, 'Message 1').fill(turns[0].request.messages[0].content);
  await field(page, 'Message 2').fill(turns[0].request.messages[1].content);
  await page.getByLabel('Training metadata').check();
  await send(page);
  await button(page, 'Continue').click();
  await expect(field(page, 'Message 4')).toBeFocused();
  await page.keyboard.type(turns[1].request.messages[3].content);
  await send(page);
  expect(upstream.sent()[1].body).toMatchObject({
    return_training_metadata: true,
    stream: false,
    messages: [{}, {}, { content: '391', reasoning: expect.any(String) }, {}],
  });

  await page.reload();
  await expect(page.locator('.lane-label')).toHaveText([/first path/, /reasoning dropped/]);
  await expect(field(page, 'Message 4')).toHaveValue(turns[1].request.messages[3].content);
  await tab(page, 'History').click();
  await page.locator('.history-entry').last().getByRole('button').first().click();
  await expect(fact(page, 'Position')).toHaveText('29 in branch 0');
  expect((await outgoing(page)).messages).toHaveLength(2);
});

test('a refused reply leaves the graph alone and can be inspected', async ({ page, playground }) => {
  const { response } = graphScenarios().find(({ name }) => name === 'masks_and_experts').turns[0];
  response.training_metadata.is_content.pop();
  await playground({ [CHAT]: () => response });
  await page.getByLabel('Training metadata').check();
  await send(page);
  await expect(page.getByRole('alert').first()).toContainText(
    'Rule 8: is_content has 15 entries for 16 prompt tokens.',
  );
  await expect(page.getByRole('region', { name: 'Trace graph' })).toBeHidden();
  await tab(page, 'Bytes').click();
  await expect(page.getByRole('region', { name: 'Raw bytes' })).toContainText('"message_spans":[[0,9]]');
});

test('the form and the JSON are one request, with completion, errors and unknown fields', async ({
  page,
  playground,
}) => {
  await playground({});
  await tab(page, 'JSON').click();
  const typeJson = async (text) => {
    await page.locator('.monaco-editor').click();
    await page.keyboard.press('ControlOrMeta+a');
    await page.evaluate((value) => navigator.clipboard.writeText(value), text);
    await page.keyboard.press('ControlOrMeta+v');
  };
  await typeJson('{"messages": [], "temperature": "hot"}');
  await expect(page.locator('.squiggly-error').first()).toBeVisible();
  await typeJson('{"messages": [], ');
  await expect(button(page, 'Send')).toBeDisabled();
  await page.keyboard.type('"min_');
  await page.keyboard.press('Control+Space');
  await expect(page.locator('.suggest-widget')).toContainText('min_p');
  await page.keyboard.press('Escape');
  await tab(page, 'Form').click();
  await expect(field(page, 'top_k')).toBeDisabled();
  await tab(page, 'JSON').click();
  await expect(page.locator('.monaco-editor')).toContainText('"min_');
  await typeJson('{"messages": [{"role": "user", "content": "Hi", "name": "kept"}], "top_k": 7, "own": true}');
  await tab(page, 'Form').click();
  await expect(field(page, 'top_k')).toHaveValue('7');
  await field(page, 'Message 1').fill('Hello');
  expect(await outgoing(page)).toMatchObject({ messages: [{ content: 'Hello', name: 'kept' }], own: true });

  // A second editor must throw nothing, which the page fixture checks.
  await tab(page, 'JSON').click();
  await typeJson('{"messages": [], "top_k": "many"}');
  await expect(page.locator('.squiggly-error').first()).toBeVisible();
});

test('switching protocol converts an image and says what was lost, and can be undone', async ({ page, playground }) => {
  await playground({});
  await field(page, 'seed').fill('1');
  const [chooser] = await Promise.all([
    page.waitForEvent('filechooser'),
    button(page, 'Attach an image to message 1').click(),
  ]);
  await chooser.setFiles(projectPath('public/icon.svg'));
  await expect(page.locator('.message-image')).toBeVisible();
  await menu(page, 'Protocol').selectOption('messages');
  await expect(page.getByText('Not carried over: seed')).toBeVisible();
  expect((await outgoing(page)).messages[0].content[1]).toMatchObject({
    type: 'image',
    source: { type: 'base64', media_type: 'image/svg+xml' },
  });
  await button(page, 'Undo').click();
  expect(await outgoing(page)).toMatchObject({ seed: 1, messages: [{ content: [{}, { type: 'image_url' }] }] });
});

test('a pasted curl command adds its server, and a typed key stays out of the page', async ({ page, own }) => {
  const upstream = await own(fakeUpstream(playing('llama/chat-stream-usage'), 'sglang'));
  const app = await own(launchApp());
  await page.goto(`${app.url}/playground`);
  await button(page, 'Paste a curl command').click();
  await field(page, 'curl command').fill(
    `# a bug\ncurl ${upstream.url}${CHAT} -H 'Authorization: Bearer pasted-secret' -H 'anthropic-beta: b' -sd '{"model":"m","messages":[],"stream":true}'`,
  );
  await button(page, 'Load').click();
  await expect(field(page, 'URL')).toHaveValue(upstream.url);
  await field(page, 'Name').fill('mine');
  await expect(page.getByLabel('API key')).toHaveValue('pasted-secret');
  await page.getByLabel('API key').fill('typed-secret');
  await button(page, 'Save and test').click();
  await expect(page.getByText('Recognised as SGLang, with 1 model: fake-qwen3')).toBeVisible();
  await expectAccessible(page);
  await page.keyboard.press('Escape');
  await send(page);
  expect(upstream.sent()[0]).toMatchObject({
    raw: '{"model":"m","messages":[],"stream":true}',
    headers: { authorization: 'Bearer typed-secret', 'anthropic-beta': 'b' },
  });

  await tab(page, 'Wire').click();
  await tab(page, 'Headers').click();
  await expect(page.getByRole('region', { name: 'Headers' })).toContainText('authorization(hidden)');
  await tab(page, 'Outgoing').click();
  await button(page, 'curl').click();
  await expect.poll(() => clipboard(page)).toContain('Bearer $API_KEY');
  expect(JSON.stringify(await page.context().storageState({ indexedDB: true })) + (await page.content())).not.toContain(
    '-secret',
  );

  await page.getByRole('button', { name: 'New conversation' }).click();
  expect(await outgoing(page)).toMatchObject({ logprobs: true });
  await expect(page.getByRole('region', { name: 'Outgoing request' })).not.toContainText('anthropic-beta');
});

test('a request goes only to its own server, and a model name stays with its server', async ({ page, playground }) => {
  const { upstream } = await playground(playing('vllm/chat-stream-logprobs'));
  await send(page);
  await menu(page, 'Server').selectOption('Recorded');
  await menu(page, 'Preset').selectOption('0');
  await menu(page, 'Protocol').selectOption('messages');
  await send(page);
  await expect(fact(page, 'Finish reason')).toHaveText('end_turn');

  await page.locator('.server-field').getByRole('button').first().click();
  await field(page, 'Name').fill('second');
  await field(page, 'URL').fill(upstream.url);
  await button(page, 'Save and test').click();
  await button(page, 'gpu').click();
  await button(page, 'Remove').click();
  await expect(page.getByText('Removed gpu.')).toBeVisible();
  await page.keyboard.press('Escape');
  expect(await outgoing(page)).toMatchObject({ model: 'fake-qwen3' });

  await tab(page, 'History').click();
  await page.locator('.history-entry').last().getByRole('button').first().click();
  await expect(page.getByRole('alert')).toContainText('This request is for "gpu", which is not among your servers.');
  await expect(button(page, 'Send')).toBeDisabled();
  await button(page, 'Add it').click();
  await page.getByRole('dialog').getByRole('button', { name: 'Undo' }).click();
  await expect(button(page, 'gpu')).toBeVisible();
  await page.keyboard.press('Escape');
  await expect(button(page, 'Send')).toBeEnabled();
});

test('a dead upstream is named before and after sending', async ({ page, own }) => {
  const app = await own(launchApp(['--upstream', `http://127.0.0.1:${await freePort()}`, '--data-dir', tempFolder()]));
  await page.goto(`${app.url}/playground`);
  await expect(page.getByRole('region', { name: 'Request form' })).toContainText('the connection was refused');
  await send(page);
  await expect(page.getByRole('alert')).toContainText(
    /The call failed. Upstream "default" .* the connection was refused/,
  );
});

for (const colorScheme of ['light', 'dark']) {
  test(`the Recorded endpoint shows gaps, faults and training arrays (${colorScheme})`, async ({ page, example }) => {
    await page.emulateMedia({ colorScheme });
    await page.goto(`${example}/playground`);
    await menu(page, 'Preset').selectOption({ label: 'A tool call that drops 17 of 28 tokens (vLLM 0.10.2)' });
    await send(page);
    await expect(tokenPane(page)).toContainText('17 tokens not sent');
    await expect(fact(page, 'Speed')).toContainText('tokens/s');
    await expectAccessible(page);
    await button(page, 'Frame 1').click();
    await expect(page.locator('.frame').nth(1)).toContainText('stream-tokens-missing');
    await expectAccessible(page);

    await menu(page, 'Preset').selectOption({ label: 'Training metadata, surviving sets and experts (scripted)' });
    await send(page);
    await expect(page.locator('.survivors li')).toHaveCount(5);
    await expect(page.locator('.expert-grid .expert')).toHaveCount(4);
    await expectAccessible(page);
  });
}

test('on a static host, below a folder, the examples, dropped files and every preset work', async ({ page, own }) => {
  const types = { html: 'text/html', js: 'text/javascript', css: 'text/css', svg: 'image/svg+xml' };
  const host = await own(
    listen((request, response) => {
      const path = projectPath(`dist/web/${request.url.replace(/^\/tool\//, '') || 'index.html'}`);
      if (!request.url.startsWith('/tool/') || !existsSync(path)) return response.writeHead(404).end();
      response
        .writeHead(200, { 'content-type': types[path.split('.').at(-1)] ?? 'application/octet-stream' })
        .end(readFileSync(path));
    }),
  );
  await page.goto(`${host.url}/tool/`);
  await expect(tokenPane(page)).toContainText(/<\|im_start\|>system.*You.answer questions about travel/s);
  await page.reload();
  await expect(tokenPane(page)).toContainText(/<\|im_start\|>system.*You.answer questions about travel/s);
  await dropFiles(page, { 'one.jsonl': exampleLines()[0] });
  await expect(page.getByText('1 rollout ·')).toBeVisible();

  await page.getByRole('link', { name: 'Playground' }).click();
  for (const [position, { title }] of JSON.parse(
    readFileSync(projectPath('public/examples/recorded.json'), 'utf8'),
  ).entries()) {
    await menu(page, 'Preset').selectOption(String(position));
    await send(page);
    await expect(page.getByRole('region', { name: 'Details' }).getByRole('status')).toHaveText(
      title.includes('error') ? 'failed' : 'complete',
    );
  }
  const sent = Number(await tab(page, 'History').locator('small').textContent());
  await menu(page, 'Preset').selectOption('0');
  await button(page, 'Send').click();
  await expect(page.locator('.token-text .trained').nth(1)).toBeVisible();
  await page.reload();
  await expect(page.locator('.token-text .trained').first()).toBeVisible();
  await expect(tab(page, 'History').locator('small')).toHaveText(String(sent + 1));

  await field(page, 'temperature').fill('0.123');
  await send(page);
  await expect(page.getByRole('alert')).toContainText('only plays back its presets');
  expect(await page.evaluate(async () => (await navigator.serviceWorker.getRegistrations()).length)).toBe(0);
});
