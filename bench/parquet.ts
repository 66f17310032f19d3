import { rmSync, statSync } from 'node:fs';
import { findPython } from '../scripts/programs.js';
import { projectPath } from '../src/testing/fixtures';
import { tempFolder } from '../src/testing/processes';
import { timed } from './baselines';
import { runOfRows } from './generated-run';
import { medianOf, report } from './report';
import { peakMegabytes, serve, until } from './runs';
import { sized } from './size';

const LONGEST_WATCH_MS = sized(240_000, 0);

/** One row group for the whole file is what pandas and pyarrow write by default, and the hardest case. */
export async function parquet() {
  const gigabytes = process.env.PARQUET_GIGABYTES ?? sized('1', '0');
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
      await until(async () => (await ask()).indexed || sinceLaunch() > LONGEST_WATCH_MS, 500);
      const { indexed, rollouts } = await ask();
      report(name(`${rollouts} rollouts indexed, ${indexed ? 'which is all' : 'so far'}`), sinceLaunch() / 1000, ' s');
      report(name('peak resident memory of the server'), peakMegabytes(app), ' MB', { atMost: 400 });
    });
  } finally {
    rmSync(path);
  }
}
