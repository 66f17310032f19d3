import AxeBuilder from '@axe-core/playwright';
import { test as base, expect } from '@playwright/test';
import { fakeUpstream } from '../../src/testing/fake-upstream';
import { exampleEpisode } from '../../src/testing/fixtures';
import { launchApp } from '../../src/testing/processes';

export { expect };

export const test = base.extend({
  /** The app on its examples, shared by the tests that change nothing on the server. */
  example: [
    async ({}, use) => {
      const app = await launchApp();
      await use(app.url);
      await app.stop();
    },
    { scope: 'worker' },
  ],

  /** Starts things that have a `stop`, and stops them after the test. */
  own: async ({}, use) => {
    const started = [];
    await use(async (starting) => {
      started.unshift(await starting);
      return started[0];
    });
    for (const each of started) await each.stop();
  },

  /** Opens the playground of a new app whose one upstream, `gpu`, is a fake with these routes. */
  playground: async ({ page, own }, use) => {
    await use(async (routes, ownedBy = 'vllm') => {
      const upstream = await own(fakeUpstream(routes, ownedBy));
      const app = await own(launchApp(['--upstream', `gpu=${upstream.url}`]));
      await page.goto(`${app.url}/playground`);
      await expect(page.getByText(`at ${upstream.url}`)).toBeVisible();
      return { upstream, app };
    });
  },

  // Every test also checks that the page throws nothing, logs no error and makes no outside request.
  page: async ({ page }, use) => {
    const complaints = [];
    page.on('pageerror', (error) => complaints.push(error.message));
    page.on('console', (message) => {
      if (message.type() === 'error' && !message.text().startsWith('Failed to load resource'))
        complaints.push(message.text());
    });
    page.on('request', (request) => {
      if (!/^(http:\/\/127\.0\.0\.1:|data:|blob:|file:)/.test(request.url()))
        complaints.push(`Outside request: ${request.url()}`);
    });
    // After a run of quick changes the address bar is up to 150 ms behind. The page's timers fire in order.
    const reload = page.reload.bind(page);
    page.reload = () => page.evaluate(() => new Promise((done) => setTimeout(done, 150))).then(() => reload());
    await use(page);
    expect(complaints).toEqual([]);
  },
});

export const traceIdOf = (scenario) => exampleEpisode(scenario).traces[0].id;

export const tokenAt = (page, position) => page.locator(`.token-text [data-position="${position}"]`);
export const tokenPane = (page) => page.getByRole('application');
export const tab = (page, name) => page.getByRole('tab', { name });
export const button = (page, name) => page.getByRole('button', { name, exact: true });
export const field = (page, name) => page.getByRole('textbox', { name, exact: true });
export const menu = (page, name) => page.getByRole('combobox', { name, exact: true });
export const fact = (page, name) =>
  page
    .getByRole('region', { name: 'Details' })
    .locator(`dt:is(:text-is("${name}"), :has(> :text-is("${name}"))) + dd`)
    .first();
export const clipboard = (page) => page.evaluate(() => navigator.clipboard.readText());

/** Sends, and waits until the call is in the history. */
export async function send(page) {
  const sent = Number(await tab(page, 'History').locator('small').textContent());
  await button(page, 'Send').click();
  await expect(tab(page, 'History').locator('small')).toHaveText(String(sent + 1));
  await expect(button(page, 'Send')).toBeEnabled();
}

export async function expectAccessible(page, within = 'html') {
  // The app has no frames, so axe needs no second page in which to join their results.
  const axe = new AxeBuilder({ page }).setLegacyMode().options({ resultTypes: ['violations'] });
  const { violations } = await axe.include(within).analyze();
  const serious = violations.filter(({ impact }) => impact === 'serious' || impact === 'critical');
  expect(
    serious.map(
      ({ id, nodes }) =>
        `${id}: ${nodes
          .slice(0, 3)
          .map((node) => `${node.html.slice(0, 160)} ${node.failureSummary}`)
          .join(' | ')}`,
    ),
  ).toEqual([]);
}

export async function dropFiles(page, files) {
  const dataTransfer = await page.evaluateHandle((entries) => {
    const transfer = new DataTransfer();
    for (const [name, content] of entries) transfer.items.add(new File([content], name));
    return transfer;
  }, Object.entries(files));
  await page.dispatchEvent('main', 'drop', { dataTransfer });
}
