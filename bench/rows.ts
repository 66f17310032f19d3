import { rmSync } from 'node:fs';
import { timeCli, timeJsonParse } from './baselines';
import { withPage } from './browser';
import { runOfRows } from './generated-run';
import { median, report } from './report';
import { elapsed, peakMegabytes, serve, until } from './runs';
import { sized } from './size';

const ROWS = sized(1e6, 200);
const name = (text) => `${ROWS.toLocaleString('en')} rows: ${text}`;

/** No query is asked twice, since the server would answer from its cache. */
const QUERIES = {
  'sort by reward': [{ column: 'reward' }, { column: 'reward', descending: true }, { column: 'metrics.correct' }],
  'sort by reward, without groups': [
    { column: 'reward', grouped: false },
    { column: 'reward', grouped: false, descending: true },
    { column: 'metrics.correct', grouped: false },
  ],
  'sort by task': [{ column: 'task' }, { column: 'task', descending: true }, { column: 'group' }],
  'filter by number': [{ filter: 'reward<0.4' }, { filter: 'reward>0.3 step>0' }, { filter: 'reward>0.9' }],
  'filter by text': [{ filter: 'task:1' }, { filter: 'task:2' }, { filter: 'task:3' }],
};

async function inPage(url) {
  await withPage(async (page) => {
    await page.goto(`${url}/runs`);
    await page.getByRole('row').nth(5).waitFor();
    await page.evaluate(() => {
      globalThis.longest = 0;
      let last = performance.now();
      requestAnimationFrame(function tick(now) {
        globalThis.longest = Math.max(globalThis.longest, now - last);
        last = now;
        requestAnimationFrame(tick);
      });
    });
    const answered = (part, act) =>
      elapsed(() =>
        Promise.all([
          page.waitForResponse((response) => response.url().includes('/rows?') && response.url().includes(part)),
          act(),
        ]),
      );
    const sort = () => page.getByRole('columnheader', { name: 'Reward' }).getByRole('button').click();
    report(name('in the page, click to sorted rows'), await answered('column=reward', sort), ' ms');
    const filter = () => page.getByLabel('Filter', { exact: true }).fill('reward<0.5');
    report(name('in the page, filter, typing pause included'), await answered('filter=reward', filter), ' ms');
    report(name('longest gap between frames meanwhile'), await page.evaluate(() => globalThis.longest), ' ms');
  });
}

export async function rows() {
  const { path } = runOfRows(ROWS);
  const index = timeCli(['index', path]);
  report(name('tokenloupe index'), index, ' s', { atMost: 15 });
  report(name('the same, over JSON.parse line by line'), index / timeJsonParse(path), '×');

  await serve(path, async ({ app, ask, sinceLaunch }) => {
    await until(async () => (await ask('/rows')).total > 0);
    report(name('launch to the first rows'), sinceLaunch(), ' ms', { atMost: 1000 });
    await until(async () => (await ask()).indexed, sized(500, 10));
    report(name('launch to the last'), sinceLaunch() / 1000, ' s');
    for (const [title, queries] of Object.entries(QUERIES)) {
      const times = [];
      for (const query of queries) {
        const answer = async () => {
          const { error } = await ask('/rows', query);
          if (error) throw new Error(error.message);
        };
        times.push(await elapsed(answer));
      }
      report(name(title), median(times), ' ms', { atMost: 300 });
    }
    await inPage(app.url);
    report(name('peak resident memory of the server'), peakMegabytes(app), ' MB');
  });
  rmSync(path);
}
