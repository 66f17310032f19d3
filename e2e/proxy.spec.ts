import { chunk, sse } from '../src/testing/captures';
import { fakeUpstream, startStream } from '../src/testing/fake-upstream';
import { launchApp, tempFolder } from '../src/testing/processes';
import { assistant, CHAT, completion, DONE, finishing, user } from '../src/testing/proxy';
import { button, expect, expectAccessible, field, tab, test, tokenPane } from './support/test';

const post = (url, body) =>
  fetch(url, { method: 'POST', body: JSON.stringify({ model: 'fake-qwen3', ...body }) }).then((response) =>
    response.text(),
  );

test("a client's trace grows live in the page, with twenty other calls in flight", async ({ page, own }) => {
  const streams = [];
  const token = (text, id) =>
    chunk({ content: text }, { token_ids: [id], logprobs: { content: [{ token: text, logprob: -1 }] } });
  const hold = ({ body }, response) => {
    const prompt_token_ids = [151644, 872, 198, 13048, 151645, 198, 151644, 77091, 198];
    startStream(response).write(sse(chunk({ role: 'assistant' }, {}, { prompt_token_ids }), token('Hello', 9707)));
    streams.push({ response, mine: body.messages[0].content === 'Hi' });
  };
  const upstream = await own(fakeUpstream({ [CHAT]: hold }));
  const app = await own(launchApp(['--upstream', `gpu=${upstream.url}`]));
  await page.goto(`${app.url}/runs`);
  await expect(page.getByRole('grid')).toBeVisible();

  const ask = (content) => post(`${app.url}/proxy/gpu${CHAT}`, { stream: true, messages: [user(content)] });
  const calls = [...Array.from({ length: 20 }, (_, i) => ask(`Other ${i}`)), ask('Hi')];
  await page.getByRole('link', { name: '21 traces recorded, 21 in flight' }).click();
  await page.getByRole('link', { name: 'Hi', exact: true }).click();
  await expect(page.locator('.token-text .trained')).toHaveText(['Hello']);
  streams.find(({ mine }) => mine).response.write(sse(token('!', 0)));
  await expect(page.locator('.token-text .trained')).toHaveText(['Hello', '!']);
  await expect(page.locator('.span-heading').first()).toContainText(/user0–5derived/);

  calls.push(ask('Hi'));
  await expect(page.locator('.lane-label')).toHaveText([/first path/, /retry/]);
  for (const { response } of streams) response.end(sse(finishing()) + DONE);
  await Promise.all(calls);
  await expect(page.getByRole('link', { name: '21 traces recorded', exact: true })).toBeVisible();
  await expect(tokenPane(page)).toContainText('Hello');
});

test('an exchange shows what the proxy added, and a recording reopens, is renamed and is deleted', async ({
  page,
  own,
}) => {
  const upstream = await own(fakeUpstream({ [CHAT]: () => completion({ content: 'Hello' }) }));
  const gpu = {
    url: upstream.url,
    messages: 'bridge',
    samplingDefaults: { temperature: 0.6 },
    chatTemplateKwargs: { enable_thinking: false },
  };
  const folder = tempFolder({ 'tokenloupe.json': JSON.stringify({ upstreams: { gpu } }) });
  const args = ['--config', `${folder}/tokenloupe.json`, '--data-dir', folder];
  const first = await own(launchApp(args));
  for (const messages of [[user('Hi')], [user('Hi'), assistant('Hello'), user('More')]])
    await post(`${first.url}/proxy/gpu/s/agent/v1/messages`, { max_tokens: 9, messages });
  await first.stop();

  const app = await own(launchApp(args));
  await page.goto(`${app.url}/trace/agent`);
  await expect(page.locator('.message h2')).toHaveText(['user', 'assistant', 'user', 'assistant']);
  await tab(page, 'Wire').click();
  await tab(page, 'Proxy').click();
  await expect(page.getByRole('region', { name: 'What the proxy did' }).locator('tbody tr')).toHaveText([
    /temperature0.6samplingDefaults/,
    /enable_thinkingfalsechatTemplateKwargs/,
  ]);

  await page.getByRole('link', { name: 'Runs' }).click();
  await button(page, 'Recordings').click();
  await expect(page.getByRole('dialog')).toContainText(`${app.url}/proxy/gpu/v1`);
  await page.getByRole('button', { name: /^Rename / }).click();
  await field(page, 'New name').fill('first try');
  await button(page, 'Rename').click();
  await expect(button(page, 'first try')).toBeVisible();
  await expectAccessible(page);
  await button(page, 'first try').click();
  await expect(page.getByRole('link', { name: 'Hi', exact: true })).toBeVisible();
  await button(page, 'Recordings').click();
  await button(page, 'Delete first try').click();
  await button(page, 'Undo').click();
  await button(page, 'Delete first try').click();
  await expect(page.getByText('Nothing has been recorded yet.')).toBeVisible();
});
