import { text } from 'node:stream/consumers';
import { listen } from '../../src/testing/fake-upstream';
import { launchApp, launchLlama } from '../../src/testing/processes';
import { test as base, button, clipboard, expect, fact, field, menu, send, tab, tokenPane } from '../support/test';

const test = base.extend({
  llama: [
    async ({}, use) => {
      const llama = await launchLlama();
      await use(llama);
      await llama.stop();
    },
    { scope: 'worker' },
  ],
});

async function compose(page, own, url, message, protocol = 'chat') {
  const app = await own(launchApp(['--upstream', url]));
  await page.goto(`${app.url}/playground`);
  await expect(page.getByText('llama.cpp at')).toBeVisible();
  await field(page, 'Message 1').fill(message);
  await field(page, 'temperature').fill('0');
  if (protocol !== 'chat') await menu(page, 'Protocol').selectOption(protocol);
}

/** Sits between the app and the server and keeps each reply, so that the page is checked against bytes it did not report. */
function tap(url, replies) {
  return listen(async (request, response) => {
    const reply = await fetch(url + request.url, { method: request.method, body: (await text(request)) || undefined });
    response.writeHead(reply.status, { 'content-type': reply.headers.get('content-type') });
    const parts = [];
    for await (const part of reply.body) parts.push(part) && response.write(part);
    replies[request.url] = Buffer.concat(parts).toString();
    response.end();
  });
}

const isBusy = async (llama) => (await (await fetch(`${llama.url}/slots`)).json()).some((slot) => slot.is_processing);
// A flag, because its Messages route drops the request field of the same name.
const launchEndless = () => launchLlama(['--ignore-eos']);

test('the drawn tokens and logprobs are those on the wire', async ({ page, own, llama }) => {
  const replies = {};
  await compose(page, own, (await own(tap(llama.url, replies))).url, 'What is 2 + 3?');
  await send(page);
  const frames = [...replies['/v1/chat/completions'].matchAll(/^data: (\{.*)$/gm)].map(([, json]) => JSON.parse(json));
  const entries = frames.flatMap((frame) => frame.choices[0]?.logprobs?.content ?? []);
  const { usage } = frames.at(-1);
  const drawn = page.locator('.token-text .trained');
  expect(entries.length).toBeGreaterThan(10);
  await expect(drawn).toHaveCount(entries.length);
  for (const [position, { id, token, logprob }] of entries.entries()) {
    expect((await drawn.nth(position).textContent()).replaceAll('↵', '').replaceAll('·', ' ')).toBe(token);
    await drawn.nth(position).click({ position: { x: 2, y: 8 } });
    await expect(fact(page, 'Id')).toHaveText(new RegExp(`^${id}\\b`));
    await expect(fact(page, 'Logprob').locator('span')).toHaveAttribute('title', String(logprob));
  }
  await expect(page.locator('.token-text .masked')).toHaveCount(usage.prompt_tokens);
  await expect(tokenPane(page)).toContainText(`${usage.completion_tokens - entries.length} tokens not sent`);
});

test('exact mode recovers every id and logprob of split characters', async ({ page, own, llama }) => {
  const replies = {};
  await compose(page, own, (await own(tap(llama.url, replies))).url, 'Show rare characters.');
  await send(page);
  await button(page, 'Resend in exact mode').click();
  await expect(tokenPane(page)).toContainText('4 recovered');
  await expect(tokenPane(page)).toContainText('🦩');
  await expect(page.locator('.gap, .token-text .no-value')).toHaveCount(0);

  const prompt = JSON.parse(replies['/tokenize']).tokens.map(({ id }) => id);
  const direct = await fetch(`${llama.url}/completion`, {
    method: 'POST',
    body: JSON.stringify({ prompt, temperature: 0, return_tokens: true }),
  });
  const expected = `[${[...prompt, ...(await direct.json()).tokens].join(', ')}]`;
  await button(page, 'Copy tokens').click();
  await page.getByRole('menuitem', { name: 'Branch as ids' }).click();
  await expect.poll(() => clipboard(page)).toBe(expected);
});

for (const protocol of ['chat', 'messages']) {
  for (const stream of [true, false]) {
    test(`a tool round trip in ${protocol}, ${stream ? 'streamed' : 'not streamed'}`, async ({ page, own, llama }) => {
      await compose(page, own, llama.url, 'Weather in Paris?', protocol);
      await button(page, 'Add an example').click();
      await field(page, 'max_tokens').fill('40');
      await page.getByLabel('Stream', { exact: true }).setChecked(stream);
      await send(page);
      await button(page, 'Answer the tool call').click();
      await page.getByPlaceholder("The tool's result").fill('18 degrees');
      await send(page);
      await tab(page, 'Messages').click();
      const transcript = page.getByRole('region', { name: 'Messages' });
      await expect(transcript.locator('.message h2')).toHaveText(['user', 'assistant', 'tool', 'assistant']);
      await expect(transcript).toContainText(/Use the tool[\s\S]*get_weather[\s\S]*Paris[\s\S]*18 degrees/);
      await expect(fact(page, 'Status')).toHaveText('200');
    });
  }

  test(`Stop frees the server's slot in ${protocol}`, async ({ page, own }) => {
    const llama = await own(launchEndless());
    await compose(page, own, llama.url, 'Count to twenty.', protocol);
    await field(page, 'max_tokens').fill('8000');
    await button(page, 'Send').click();
    await expect(fact(page, 'Speed')).toContainText('tokens/s');
    await button(page, 'Stop').click();
    await expect(page.getByText('Stopped. What arrived is kept.')).toBeVisible();
    await expect.poll(() => isBusy(llama)).toBe(false);
  });

  test(`a server killed mid-stream leaves its partial output, marked, in ${protocol}`, async ({ page, own }) => {
    const doomed = await own(launchEndless());
    await compose(page, own, doomed.url, 'Count to twenty.', protocol);
    await field(page, 'max_tokens').fill('8000');
    await button(page, 'Send').click();
    await expect(fact(page, 'Speed')).toContainText('tokens/s');
    await doomed.stop('SIGKILL');
    await expect(page.getByRole('alert')).toContainText(
      /The reply was cut short.*connection was lost.*What arrived is kept/,
    );
    await tab(page, 'Messages').click();
    await expect(page.locator('.message').last()).toContainText('incomplete');
    await expect(page.locator('.message').last().locator('.prose').first()).not.toBeEmpty();
  });
}
