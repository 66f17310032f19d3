import { readFileSync } from 'node:fs';
import { sharedPath } from '../../src/testing/fixtures';
import { launchApp } from '../../src/testing/processes';
import { button, clipboard, expect, fact, test, tokenPane } from '../support/test';

test('a real verifiers run opens and decodes', async ({ page, own }) => {
  const path = sharedPath('samples/public/verifiers-v1/traces.jsonl');
  const [trace] = JSON.parse(readFileSync(path, 'utf8')).traces;
  const app = await own(launchApp([path]));
  await page.goto(`${app.url}/trace/${trace.id}?node=16&offset=3`);
  await expect(page.locator('.lane-label')).toHaveText([/first path/, ...Array(4).fill(/sub-agent/)]);
  await expect(tokenPane(page)).toContainText(trace.nodes[16].message.content);
  await expect(fact(page, 'Id')).toHaveText(String(trace.nodes[16].token_ids[3]));
  await expect(page.getByText('does not match')).toBeHidden();
  await button(page, 'Copy tokens').click();
  await page.getByRole('menuitem', { name: 'Branch as text' }).click();
  await expect.poll(() => clipboard(page)).toContain(trace.nodes[1].message.content);
});
