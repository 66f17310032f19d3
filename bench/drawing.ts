import { gzipSync } from 'node:zlib';
import { qwen3 } from '../src/testing/fixtures';
import { bushyEpisode, jsonLines, longEpisode } from '../src/testing/generate';
import { launchApp, tempFolder } from '../src/testing/processes';
import { withPage } from './browser';
import { medianOf, report } from './report';
import { sized } from './size';

const SIZES = sized({ '32k': 32_000, '128k': 128_000, '1M': 1_000_000 }, { '32k': 320, '128k': 1280, '1M': 10_000 });

/** From a click on a rollout's row to the end of the first frame that has its decoded tokens. */
function clickToPaint(page, id) {
  return page.evaluate(async (wanted) => {
    const painted = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    await new Promise((resolve) => setTimeout(resolve, 400));
    await painted();
    const start = performance.now();
    document.querySelector(`a[href^="/trace/${wanted}?"]:not(.tab)`).click();
    const isShown = () =>
      [...document.querySelectorAll('dd')].some((fact) => fact.textContent === wanted) &&
      document.querySelector('.token-text .token.special');
    do {
      await painted();
      if (performance.now() - start > 60_000) throw new Error(`No tokens are drawn at ${location.href}`);
    } while (!isShown());
    return performance.now() - start;
  }, id);
}

/** With the trace loaded: from showing the token view to the end of its first frame, layout of all its rows included. */
function firstPaint(page) {
  return page.evaluate(async () => {
    const painted = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    const press = (key) => document.body.dispatchEvent(new KeyboardEvent('keydown', { key, bubbles: true }));
    press('4');
    await new Promise((resolve) => setTimeout(resolve, 300));
    await painted();
    const start = performance.now();
    press('1');
    do await painted();
    while (!document.querySelector('.token-text .token.selected'));
    return performance.now() - start;
  });
}

/** The baseline: plain DOM with the app's own styles, a span for every token, already decoded. */
function mountEverySpan(page, texts) {
  return page.evaluate(async (tokens) => {
    const painted = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    await painted();
    const start = performance.now();
    const pane = Object.assign(document.createElement('div'), {
      className: 'token-text',
      style: 'position:fixed;inset:0;overflow:auto',
    });
    tokens.forEach(
      (textContent, i) =>
        void pane.append(
          Object.assign(document.createElement('span'), { textContent, className: `token trained surprise-${i % 5}` }),
        ),
    );
    document.body.append(pane);
    await painted();
    const took = performance.now() - start;
    pane.remove();
    return took;
  }, texts);
}

async function scroll(page, busyTime, label) {
  const frames = sized(300, 5);
  const before = await busyTime();
  const elapsed = await page.evaluate(async (count) => {
    const start = performance.now();
    for (let frame = 0; frame < count; frame++) {
      document.querySelector('.token-scroller').scrollTop += 120;
      await new Promise(requestAnimationFrame);
    }
    return performance.now() - start;
  }, frames);
  report(`Scrolling ${label}: mean work per frame`, ((await busyTime()) - before) / frames, ' ms', { atMost: 16 });
  report(`Scrolling ${label}: mean time between frames (16.7 is 60 Hz)`, elapsed / frames, ' ms');
}

export async function drawing() {
  const long = Object.entries(SIZES).map(([id, tokens]) => longEpisode(id, tokens));
  const app = await launchApp([
    tempFolder({
      'traces.jsonl': jsonLines([longEpisode('small', 80, 80), ...long, bushyEpisode('bushy', sized(200, 3), 5)]),
    }),
  ]);
  await withPage(async (page, busyTime) => {
    await page.goto(`${app.url}/trace/small`);
    await page.locator('.token.special').first().waitFor();
    await page.getByRole('link', { name: 'bushy' }).waitFor();
    const whole = {};
    const loaded = {};
    for (const id of [...Object.keys(SIZES), 'bushy']) {
      const name = id === 'bushy' ? '200 branches, 2,001 nodes' : `${id} tokens`;
      report(`Click to paint, ${name}, fetched and parsed`, await clickToPaint(page, id), ' ms');
      whole[id] = await medianOf(7, async () => (await clickToPaint(page, 'small')) && clickToPaint(page, id));
      report(`Click to paint, ${name}, once loaded`, whole[id], ' ms');
      loaded[id] = await medianOf(7, () => firstPaint(page));
      report(`First paint of the tokens, ${name}`, loaded[id], ' ms');
    }
    report('First paint, 1M against 32k', loaded['1M'] / loaded['32k'], '×', { atMost: 2 });
    await clickToPaint(page, '1M');
    await scroll(page, busyTime, '1M tokens');

    await clickToPaint(page, 'small');
    const texts = long[1].traces[0].nodes.flatMap((node) =>
      node.token_ids.map((id) => Buffer.from(qwen3().bytesOf(id)).toString()),
    );
    const baseline = await medianOf(3, () => mountEverySpan(page, texts));
    report('Baseline: a span for each of 128k tokens', baseline, ' ms');
    report('First paint at 128k, against that baseline', baseline / loaded['128k'], '×', { atLeast: 40 });
    report('Click to paint of the whole screen at 128k, against it', baseline / whole['128k'], '×');
  }).finally(app.stop);
}

export async function firstPage() {
  const app = await launchApp();
  await withPage(async (page) => {
    const urls = new Set();
    page.context().on('request', (request) => request.method() === 'GET' && urls.add(request.url()));
    await page.goto(app.url);
    await page.locator('.token.special').first().waitFor();
    // The tab has its count once the rules have run, which is the last thing that the page waits for.
    await page.getByRole('tab', { name: /^Findings.*\d/ }).waitFor();
    await page.waitForTimeout(sized(1000, 0));
    const sizes = { page: 0, data: 0 };
    for (const url of [...urls].filter((each) => !each.endsWith('/api/live'))) {
      const body = Buffer.from(await (await fetch(url)).arrayBuffer());
      const size = Math.min(body.length, gzipSync(body).length) / 1000;
      sizes[/\/(api|examples|vocabularies)\//.test(url) ? 'data' : 'page'] += size;
    }
    report('First page, gzip: HTML, scripts, styles, font', sizes.page, ' kB', { atMost: 250 });
    report("The example's data and vocabulary, gzip", sizes.data, ' kB');
  }).finally(app.stop);
}
