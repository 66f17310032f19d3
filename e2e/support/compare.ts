import { button, expect } from './test';

export const cell = (page, field, letter) =>
  page
    .getByRole('table', { name: 'Effective values' })
    .locator('tbody tr', { has: page.getByText(field, { exact: true }) })
    .locator('td')
    .nth(letter.charCodeAt(0) - 65);

export async function runAll(page) {
  await button(page, 'Run all').click();
  await expect(page.getByRole('heading', { name: 'Finished samples' })).toBeVisible({ timeout: 60_000 });
  await expect(button(page, 'Run all')).toBeEnabled({ timeout: 60_000 });
}
