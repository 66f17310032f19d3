import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { findPython } from '../../scripts/programs.js';
import { freePort } from '../../src/testing/fake-upstream';
import { isolatedEnv, launchApp, launchLlama, runCliAsync, tempFolder } from '../../src/testing/processes';
import { cell, runAll } from '../support/compare';
import { test as base, button, expect, fact, field, menu, send, tab } from '../support/test';

async function launchSmg(workers) {
  const [port, metricsPort] = await Promise.all([freePort(), freePort()]);
  const flags = `--policy round_robin --host 127.0.0.1 --port ${port} --prometheus-host 127.0.0.1 --prometheus-port ${metricsPort}`;
  const args = ['-m', 'smg', 'launch', '--worker-urls', ...workers.map(({ url }) => url), ...flags.split(' ')];
  const child = spawn(findPython(), args, { env: isolatedEnv(), stdio: 'ignore' });
  const exited = once(child, 'exit');
  // It would otherwise wait for idle connections to drain.
  const stop = () => child.kill('SIGKILL') && exited;
  const url = `http://127.0.0.1:${port}`;
  for (let attempt = 0; attempt < 300 && child.exitCode === null; attempt++) {
    const readiness = await fetch(`${url}/readiness`).then(
      (response) => response.json(),
      () => undefined,
    );
    if (readiness?.healthy_workers === workers.length) return { url, stop };
    await new Promise((resolve) => setTimeout(resolve, 100));
  }
  await stop();
  throw new Error('SMG did not start. Does this Python have the packages in src/testing/python/requirements.txt?');
}

const test = base.extend({
  /** SMG in front of two llama-servers whose defaults differ. */
  fleet: [
    async ({}, use) => {
      const workers = await Promise.all([launchLlama(), launchLlama(['--temp', '1.3', '--top-k', '7'])]);
      let gateway;
      try {
        gateway = await launchSmg(workers);
        await use({ url: gateway.url, workers });
      } finally {
        await Promise.all([gateway, ...workers].map((each) => each?.stop()));
      }
    },
    { scope: 'worker' },
  ],
});

test('the playground gets a tool call in each protocol, streamed and not, and ids in Chat', async ({
  page,
  own,
  fleet,
}) => {
  const app = await own(launchApp(['--upstream', fleet.url]));
  await page.goto(`${app.url}/playground`);
  await expect(page.getByText(`llama.cpp at ${fleet.url}`)).toBeVisible();
  await field(page, 'Message 1').fill('Weather in Paris?');
  await button(page, 'Add an example').click();
  await field(page, 'temperature').fill('0');
  await field(page, 'max_tokens').fill('40');
  for (const protocol of ['chat', 'messages']) {
    if (protocol !== 'chat') await menu(page, 'Protocol').selectOption(protocol);
    for (const stream of [true, false]) {
      await page.getByLabel('Stream', { exact: true }).setChecked(stream);
      await send(page);
      await expect(fact(page, 'Status')).toHaveText('200');
      await expect(button(page, 'Answer the tool call')).toBeVisible();
      if (protocol !== 'chat') continue;
      await tab(page, 'Tokens').click();
      await page.locator('.token-text .trained', { hasText: 'Use' }).click();
      await expect(fact(page, 'Id')).toHaveText(/^10253\b/);
    }
  }
});

test("Compare claims no defaults for the gateway, and Pin reaches both workers in SMG's spelling", async ({
  page,
  own,
  fleet,
}) => {
  const direct = await own(launchLlama(['--top-k', '0', '--repeat-penalty', '1.05', '-n', '6']));
  const app = await own(launchApp(['--upstream', `direct=${direct.url}`, '--upstream', `fleet=${fleet.url}`]));
  await page.goto(`${app.url}/compare`);
  await button(page, 'Compare my servers').click();
  await field(page, 'Message 1').fill('Say hello.');
  await expect(cell(page, 'temperature', 'B')).toContainText('unknown');
  await expect(page.getByText(/SMG relays to 2 workers.*which worker is picked/)).toBeVisible();

  await button(page, 'Pin the values of A').click();
  await button(page, 'Apply to every column').click();
  await expect(page.getByText('no known difference')).toBeVisible();
  await menu(page, 'Samples for each column').selectOption('4');
  await runAll(page);
  for (const { url } of fleet.workers) {
    const slots = await (await fetch(`${url}/slots`)).json();
    const used = slots.map(({ params }) => [params?.top_k, params?.temperature, params?.repeat_penalty]);
    expect(used).toContainEqual([-1, expect.closeTo(0.6), expect.closeTo(1.05)]);
  }
});

test('calls are recorded with their worker, re-sent as messages, and not scored', async ({ own, fleet }) => {
  const data = tempFolder();
  const app = await own(launchApp(['--upstream', fleet.url, '--data-dir', data]));
  const served = [];
  for (const stream of [true, false]) {
    const response = await fetch(`${app.url}/proxy/default/v1/chat/completions`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({
        model: 'tiny-qwen3',
        messages: [{ role: 'user', content: stream ? 'Say hello.' : 'What is 2 + 3?' }],
        ...{ stream, temperature: 0, max_tokens: 24, logprobs: true, top_logprobs: 1 },
      }),
    });
    await response.text();
    served.push(response.headers.get('x-smg-routed-worker-id'));
  }
  expect(served.sort()).toEqual(fleet.workers.map(({ url }) => url).sort());

  const replay = async (...flags) =>
    (await runCliAsync(['replay', `${data}/recordings`, '--upstream', fleet.url, '--json', ...flags])).json();
  expect(await replay()).toMatchObject(Array(2).fill({ same: true, sent: 'messages', error: null }));
  expect(await replay('--mode', 'score')).toMatchObject(
    Array(2).fill({ error: expect.stringContaining('llama.cpp behind SMG has no route that scores') }),
  );
});
