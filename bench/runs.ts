import { readFileSync, rmSync, statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { findPython } from '../scripts/programs.js';
import { openPath } from '../src/server/runs/open-path';
import { projectPath } from '../src/testing/fixtures';
import { launchApp, tempFolder } from '../src/testing/processes';
import { timeCli, timed, timeJsonParse, timeOrjson } from './baselines';
import { runOfRows, runOfSize } from './generated-run';
import { medianOf, report } from './report';
import { isTiny } from './size';

const ABSENT_TEXT = 'Traceback (most recent call last)!';
/** Token statistics use the same memory for every record, so at 10 GB their first minute stands for the rest. */
const LONGEST_WATCH_MS = 60_000;

export async function elapsed(work) {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export async function until(isDone, pause = 10) {
  while (!(await isDone())) await sleep(pause);
}

export const peakMegabytes = ({ pid }) =>
  (Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]) * 1024) / 1e6;

export async function serve(path, work) {
  const start = performance.now();
  const app = await launchApp([path]);
  try {
    const [{ id }] = await (await fetch(`${app.url}/api/runs`)).json();
    const ask = async (route = '', query = {}) =>
      (await fetch(`${app.url}/api/runs/${id}${route}?${new URLSearchParams(query)}`)).json();
    await work({ app, ask, sinceLaunch: () => performance.now() - start });
  } finally {
    await app.stop();
  }
}

async function ofSize(gigabytes, mostMegabytes) {
  const { path, episodes } = runOfSize(gigabytes);
  const name = (text) => `${gigabytes} GB: ${text}`;
  console.log(name(`${episodes} episodes, in the page cache as far as memory allows`));
  const index = await medianOf(3, () => timeCli(['index', path]));
  report(name('tokenloupe index'), index, ' s');
  if (!isTiny) report(name('orjson line by line, over index'), timeOrjson(path) / index, '×', { atLeast: 3 });
  const parse = timeJsonParse(path);
  report(name('JSON.parse line by line, over index'), parse / index, '×', { atLeast: 8 });

  if (gigabytes === 1) {
    const check = await medianOf(3, () => timeCli(['check', path, '--fail-on', 'never']));
    report(name('tokenloupe check, over JSON.parse'), check / parse, '×', { atMost: 2 });
  }

  const cache = tempFolder();
  const open = () => elapsed(async () => (await openPath({ id: 'run', path }, cache, false)).ready());
  report(
    name('indexing over reopening from the cache, in one process'),
    (await open()) / (await medianOf(3, open)),
    '×',
    { atLeast: 20 },
  );

  await serve(path, async ({ app, ask, sinceLaunch }) => {
    await until(async () => (await ask('/rows')).total > 0);
    report(name('launch to the first rows'), sinceLaunch(), ' ms', { atMost: 1000 });
    let slowest = 0;
    await until(async () => {
      slowest = Math.max(slowest, await elapsed(() => fetch(`${app.url}/api/health`)));
      return (await ask()).indexed;
    });
    report(name('slowest answer of the serving thread while indexing'), slowest, ' ms');
    await until(async () => !(await ask()).unmeasured || sinceLaunch() > LONGEST_WATCH_MS, 250);
    const { unmeasured } = await ask();
    report(
      name('token statistics, in the background'),
      ((1 - unmeasured / episodes) * gigabytes * 1e6) / sinceLaunch(),
      ' MB/s',
    );

    const search = async () => {
      for (let page = { next: 0 }; page.next !== null; )
        page = await ask('/search', { query: ABSENT_TEXT, from: page.next });
    };
    const grep = await medianOf(3, () => 1000 * timed('grep', ['-cF', ABSENT_TEXT, path], [1]));
    report(name('literal search over grep -F'), (await medianOf(3, () => elapsed(search))) / grep, '×', { atMost: 2 });
    report(name('peak resident memory of the server'), peakMegabytes(app), ' MB', { atMost: mostMegabytes });
  });
  rmSync(path);
  return index;
}

/** One row group for the whole file is what pandas and pyarrow write by default, and the hardest case. */
export async function parquet() {
  const gigabytes = process.env.PARQUET_GIGABYTES ?? '1';
  const path = `${tempFolder()}/run.parquet`;
  timed(findPython(), [projectPath('bench/parquet-run.py'), path, gigabytes]);
  const name = (text) => `${(statSync(path).size / 1e9).toFixed(2)} GB of Parquet: ${text}`;
  const firstRows = async (file) => {
    let time;
    await serve(file, async ({ ask, sinceLaunch }) => {
      await until(async () => (await ask('/rows')).total > 0);
      time = sinceLaunch();
    });
    return time;
  };
  try {
    const first = await medianOf(3, () => firstRows(path));
    report(name('launch to the first rows'), first, ' ms', { atMost: 1000 });
    const small = runOfRows(100).path;
    report(name('the same, over that of 100 JSON lines'), first / (await medianOf(3, () => firstRows(small))), '×');
    await serve(path, async ({ app, ask, sinceLaunch }) => {
      await until(async () => (await ask()).indexed || sinceLaunch() > 4 * LONGEST_WATCH_MS, 500);
      const { indexed, rollouts } = await ask();
      report(name(`${rollouts} rollouts indexed, ${indexed ? 'which is all' : 'so far'}`), sinceLaunch() / 1000, ' s');
      report(name('peak resident memory of the server'), peakMegabytes(app), ' MB', { atMost: 400 });
    });
  } finally {
    rmSync(path);
  }
}

export const runs = () => ofSize(1, 300);

export async function largeRuns() {
  const { path } = runOfSize(1);
  const small = await medianOf(3, () => timeCli(['index', path]));
  rmSync(path);
  report('Indexing 10 GB over indexing 1 GB', (await ofSize(10, 600)) / small, '×', { atMost: 12 });
}
