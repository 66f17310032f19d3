import { readFileSync, rmSync, statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { openPath } from '../src/server/runs/open-path';
import { launchApp, tempFolder } from '../src/testing/processes';
import { timeCli, timed, timeJsonParse } from './baselines';
import { runOfSize } from './generated-run';
import { medianOf, report } from './report';
import { sized } from './size';

const ABSENT_TEXT = 'Traceback (most recent call last)!';
/** Token statistics use the same memory for every record, so at 10 GB their first minute stands for the rest. */
const LONGEST_WATCH_MS = 60_000;
/** Search decodes every rollout, so at 10 GB it would only take ten times as long. */
const MOST_SEARCHED = 5000;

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

async function serving(path, episodes, mostMegabytes) {
  const megabytes = statSync(path).size / 1e6;
  const name = (text) => `${Math.round(megabytes)} MB: ${text}`;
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
      ((1 - unmeasured / episodes) * megabytes * 1000) / sinceLaunch(),
      ' MB/s',
    );

    report(name('peak resident memory of the server'), peakMegabytes(app), ' MB', { atMost: mostMegabytes });

    if (episodes > MOST_SEARCHED) return;
    const search = async () => {
      for (let page = { next: 0 }; page.next !== null; )
        page = await ask('/search', { query: ABSENT_TEXT, from: page.next });
    };
    const grep = await medianOf(3, () => 1000 * timed('grep', ['-cF', ABSENT_TEXT, path], [1]));
    report(name('literal search over grep -F'), (await medianOf(3, () => elapsed(search))) / grep, '×', { atMost: 2 });
  });
}

export async function runs() {
  const { path, episodes } = runOfSize(sized(1, 0.001));
  await serving(path, episodes, 300);
  rmSync(path);
}

const gigabytesFromDisk = () => Number(/^pgpgin (\d+)/m.exec(readFileSync('/proc/vmstat', 'utf8'))[1]) / 2 ** 20;

function timeIndex(path) {
  const before = gigabytesFromDisk();
  return { seconds: timeCli(['index', path]), fromDisk: gigabytesFromDisk() - before };
}

/** A small file stays in the page cache once it is written, and a large one may not. So each is also timed just after a read. */
async function indexTimes(path) {
  const first = timeIndex(path);
  timed('sync', [path]);
  const cached = await medianOf(3, () => {
    timed('wc', ['-l', path]);
    return timeIndex(path).seconds;
  });
  return { first, cached };
}

export async function largeRuns() {
  const small = runOfSize(sized(1, 0.001)).path;
  const ofSmall = await indexTimes(small);
  const parse = timeJsonParse(small);
  rmSync(small);
  const { path, episodes } = runOfSize(sized(10, 0.002));
  const { first, cached } = await indexTimes(path);
  report('Indexing 10 GB from the page cache', cached, ' s');
  report('For each byte, times as fast as JSON.parse on 1 GB', (parse * sized(10, 2)) / cached, '×');
  report('Its time, over that of indexing 1 GB', cached / ofSmall.cached, '×', { atMost: 11 });
  report('The same just after both were written', first.seconds / ofSmall.first.seconds, '×');
  report('Read from the disk then, for 1 GB', ofSmall.first.fromDisk, ' GB');
  report('Read from the disk then, for 10 GB', first.fromDisk, ' GB');
  await serving(path, episodes, 600);
  rmSync(path);
}
