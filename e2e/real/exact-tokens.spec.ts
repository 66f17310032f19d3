import { launchApp, launchLlama, runCliAsync, tempFolder } from '../../src/testing/processes';
import { button, expect, expectAccessible, fact, test } from '../support/test';

const ASK = { messages: [{ role: 'user', content: 'Name a colour.' }], stream: true, temperature: 1, seed: 3 };
const GREEN = '19576';

test("a streamed reply's exact tokens are fetched in one click, and then all are scored", async ({ page, own }) => {
  const llama = await own(launchLlama());
  const dataDir = tempFolder();
  const app = await own(launchApp(['--upstream', `gpu=${llama.url}`, '--data-dir', dataDir]));
  const headers = { 'x-tokenloupe-capture': '{"mode": "tokens"}' };
  await page.request.post(`${app.url}/proxy/gpu/s/streamed/v1/chat/completions`, { data: ASK, headers });
  const flags = ['--mode', 'score', '--upstream', llama.url, '--data-dir', tempFolder()];
  const { stdout } = await runCliAsync(['replay', `${dataDir}/recordings`, ...flags]);
  expect(stdout).toMatch(/^streamed node \d: 1 of 17 tokens scored, sent as ids/);

  const dialog = page.getByRole('dialog');
  const results = page.getByRole('region', { name: 'Replay results' });
  await page.goto(`${app.url}/trace/streamed`);
  await button(page, 'Get logprobs').click();
  await expect(dialog).toContainText('Only 1 of 17 tokens can get a logprob.');
  await button(dialog, 'Get logprobs').click();
  await expect(results).toContainText(/^1 of 17 tokens scored/);
  await expect(results).not.toContainText('0.000');
  await expectAccessible(page);

  await page.goto(`${app.url}/trace/streamed`);
  await page.getByText('Green', { exact: true }).first().click();
  await expect(fact(page, 'Id')).toHaveText(GREEN);
  await expect(button(page, 'Branch here')).toBeDisabled();
  await button(page, 'Fetch the exact tokens').click();
  await expect(results).toContainText('agree with the recorded reply');
  await expect(fact(page, 'Id')).toHaveText(GREEN);
  await expect(button(page, 'Branch here')).toBeEnabled();
  await button(page, 'Get logprobs').click();
  await button(dialog, 'Get logprobs').click();
  await expect(results).toContainText(/^17 of 17 tokens scored/);
  await button(page, 'Branch here').click();
  await button(dialog, 'Continue').click();
  await expect(dialog).toBeHidden();

  // With no seed and this much heat, a second draw does not repeat the first.
  const hot = {
    ...ASK,
    seed: undefined,
    temperature: 5,
    top_k: 20,
    top_p: 1,
    min_p: 0,
    max_tokens: 24,
    grammar: 'root ::= "<think>\\n" [a-z ]{40} "\\n</think>\\n\\nHi"',
  };
  await page.request.post(`${app.url}/proxy/gpu/s/hot/v1/chat/completions`, { data: hot, headers });
  await page.goto(`${app.url}/trace/hot`);
  await button(page, 'Fetch the exact tokens').click();
  await expect(results).toContainText("The fetched tokens are not the recorded reply's");
});
