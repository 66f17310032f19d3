import { launchApp, launchLlama, runCliAsync, tempFolder } from '../../src/testing/processes';
import { runAll } from '../support/compare';
import { button, expect, fact, field, menu, tab, test } from '../support/test';

const RED = '6033';
/** After `<think>`, its four words and newline, `</think>` and a blank line. A stream leaves three of those out. */
const TOKEN = 'token 8 of the reply';
const ASK = { messages: [{ role: 'user', content: 'Name a colour.' }], temperature: 1, seed: 3, logprobs: true };
const RECORDINGS = {
  // As the playground sends it: the prompt is rendered, and the stream has gaps.
  streamed: { body: { ...ASK, stream: true }, capture: 'tokens' },
  default: { body: ASK },
  exact: { body: ASK, capture: 'exact' },
};

test('every view names the token at which a re-sent reply parts, and none where it is the same', async ({
  page,
  own,
}) => {
  const llama = await own(launchLlama());
  const dataDir = tempFolder();
  const app = await own(launchApp(['--upstream', `gpu=${llama.url}`, '--data-dir', dataDir]));
  const post = async (path, body, headers) => {
    const response = await page.request.post(app.url + path, { data: body, headers });
    expect(response.status()).toBe(200);
    return response.text();
  };
  for (const [name, { body, capture }] of Object.entries(RECORDINGS)) {
    const headers = capture && { 'x-tokenloupe-capture': JSON.stringify({ mode: capture }) };
    await post(`/proxy/gpu/s/${name}/v1/chat/completions`, body, headers);
  }

  async function fromTerminal(seed) {
    const flags = ['--upstream', llama.url, '--sampling', `{"seed": ${seed}}`, '--data-dir', tempFolder(), '--json'];
    const { json, stderr } = await runCliAsync(['replay', `${dataDir}/recordings`, '--concurrency', '1', ...flags]);
    const shown = await runCliAsync(['show', /The results are in (.*)/.exec(stderr)[1]]);
    return [json().map(({ same, firstDifference }) => [same, firstDifference]), shown.stdout.match(/fork at .*/g)];
  }
  expect(await fromTerminal(3)).toEqual([Array(3).fill([true, null]), null]);
  expect(await fromTerminal(1)).toEqual([Array(3).fill([false, 8]), Array(3).fill(expect.stringContaining(TOKEN))]);

  const [run] = (await (await page.request.get(`${app.url}/api/runs`)).json()).filter(({ recording }) => recording);
  async function openResent(id, seed) {
    const options = { mode: 'resend', sampling: { seed } };
    const lines = await post('/api/replay', {
      upstream: 'gpu',
      options,
      concurrency: 1,
      run: run.id,
      traces: [{ id }],
    });
    await page.goto(`${app.url}/trace/${/"result":"(\w+)"/.exec(lines)[1]}?view=replay`);
  }
  async function selectsRed(target) {
    await page.mouse.move(0, 0);
    await page.keyboard.press('Escape');
    await expect(fact(page, 'Id')).not.toHaveText(RED);
    await target.click();
    await expect(fact(page, 'Id')).toHaveText(RED);
  }

  for (const name of Object.keys(RECORDINGS)) {
    await test.step(name, async () => {
      await openResent(name, 3);
      await expect(button(page, 'same')).toBeVisible();
      await expect(page.locator('.lane-label')).toHaveText([/one branch/]);

      await button(page, 'Show the wire').click();
      await expect(page.getByRole('region', { name: 'Frames' })).toContainText('Green, like');

      await openResent(name, 1);
      await expect(page.getByRole('table', { name: 'Replayed calls' })).toContainText(TOKEN);
      await selectsRed(button(page, 'differs at token 8'));
      await expect(page.locator('.fork-mark title')).toContainText(TOKEN);
      await selectsRed(page.locator('.fork-mark'));
      await expect(page.locator('.differing-run button:first-child bdi')).toHaveText(['Green', 'Red']);
      await selectsRed(page.getByRole('button', { name: TOKEN }));
      await tab(page, 'Diff').click();
      await expect(page.locator('.diff-row').getByText(TOKEN)).toHaveCount(2);
      await selectsRed(page.locator('.diff-row .matched').first());
    });
  }

  // Compare streams its own samples, so they have gaps that the recorded reply lacks.
  for (const [seed, verdict, branches] of [
    ['3', 'the same 17 tokens', 1],
    ['1', `first differ at ${TOKEN}`, 3],
  ]) {
    await page.goto(`${app.url}/trace/default`);
    await button(page, 'More for this call').click();
    await page.getByRole('menuitem', { name: 'Open in Compare servers' }).click();
    await menu(page, 'Samples for each column').selectOption('1');
    await tab(page, 'B').click();
    await field(page, 'seed').fill(seed);
    await runAll(page);
    await expect(page.getByText(verdict)).toBeVisible();
    await expect(page.getByRole('list', { name: 'Prefix tree' }).getByRole('button')).toHaveCount(branches);
  }
});
