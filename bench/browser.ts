import { chromium } from 'playwright';
import { launchOptions } from '../e2e/support/browser';

export async function withPage(work) {
  const browser = await chromium.launch(launchOptions);
  try {
    const page = await browser.newPage({ viewport: { width: 1920, height: 1080 } });
    page.setDefaultTimeout(120_000);
    // tsx names the functions it compiles with a helper that the page does not have.
    await page.addInitScript('globalThis.__name = (f) => f');
    const cdp = await page.context().newCDPSession(page);
    await cdp.send('Performance.enable');
    /** Milliseconds that the page's main thread has spent on script, style, layout and paint. */
    const busyTime = async () =>
      1000 * (await cdp.send('Performance.getMetrics')).metrics.find(({ name }) => name === 'TaskDuration').value;
    await work(page, busyTime);
  } finally {
    await browser.close();
  }
}
