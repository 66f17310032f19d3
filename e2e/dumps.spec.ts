import { projectPath } from '../src/testing/fixtures';
import { button, dropFiles, expect, test, tokenAt } from './support/test';

test('the page reads a torch.save dump, and a tiktoken file that is dropped on it', async ({ page, example }) => {
  await page.goto(`${example}/runs`);
  const [chooser] = await Promise.all([page.waitForEvent('filechooser'), button(page, 'Open files').click()]);
  await chooser.setFiles(projectPath('src/testing/fixtures/torch/slime/rollout_data/7.pt'));
  await page.locator('a[href*="/trace/line-2"]').first().click();
  await expect(page.getByText('This trace names no model')).toBeVisible();
  const words = { 872: 'user', 198: '\n', 3838: 'What', 374: ' is', 11613: 'Two', 13: '.', 77091: 'assistant' };
  await dropFiles(page, {
    'tiktoken.model': Object.entries(words)
      .map(([rank, word]) => `${btoa(word)} ${rank}\n`)
      .join(''),
    'tokenizer_config.json': JSON.stringify({ added_tokens_decoder: { 151644: { content: '[BOS]', special: true } } }),
  });
  await expect(tokenAt(page, 0)).toHaveText('[BOS]');
  await expect(page.getByText('does not match this trace')).toBeHidden();
});
