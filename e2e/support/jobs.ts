// Steps of the guides in docs/guides, shared by their journeys and by scripts/pictures.ts.
import { button, expect, field, menu, tab } from './test';

/** For steps that wait on a model, which may be a real one on the CPU. */
export const patiently = expect.configure({ timeout: 80_000 });

export const details = (page) => page.getByRole('region', { name: 'Details' });
export const chart = (page, name) => page.getByRole('slider', { name: `${name} by step` });
export const trainedToken = (page, text) => page.locator('.token-text .trained', { hasText: text }).first();

export async function openExample(page, url, label) {
  await page.goto(`${url}/runs`);
  await menu(page, 'Run').selectOption({ label });
  await patiently(page.getByRole('banner')).toContainText(label);
}

/** Filters the planted run to one step, and opens the first rollout that has a finding of `rule`. */
export async function openFinding(page, step, rule) {
  await field(page, 'Filter').fill(`step:${step}`);
  await tab(page, 'Findings').click();
  await page.getByRole('button', { name: new RegExp(`^Show the .* with ${rule}$`) }).click();
  await patiently(field(page, 'Filter')).toHaveValue(`step:${step} finding:${rule}`);
  await page.getByRole('link', { name: 'rollout 1', exact: true }).click();
}

export async function openForks(page, url, task) {
  await openExample(page, url, 'Kinds of fork');
  await field(page, 'Filter').fill('forks>0');
  await page.getByRole('link', { name: task, exact: true }).click();
  await tab(page, 'Forks').click();
}

/** Sends the playground's `turn`th question, counting from 0, and waits for the answer. */
export async function ask(page, turn, question) {
  if (turn) await button(page, 'Continue').click();
  await field(page, `Message ${1 + 2 * turn}`).fill(question);
  await button(page, 'Send').click();
  await patiently(tab(page, 'History').locator('small')).toHaveText(String(turn + 1));
  await patiently(button(page, 'Send')).toBeEnabled();
}

/** Runs Compare's columns, and waits for them all. */
export async function sample(page, each) {
  await menu(page, 'Samples for each column').selectOption(String(each));
  await button(page, 'Run all').click();
  await patiently(page.getByText(/first differ at token/)).toBeVisible();
  await patiently(button(page, 'Run all')).toBeEnabled();
}

export async function sendToCompare(page) {
  await button(page, 'More for this call').click();
  await page.getByRole('menuitem', { name: 'Open in Compare servers' }).click();
}
