import { createReadStream, readFileSync, rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { linesOfChunks } from '../src/core/runs/files/lines';
import { joinLines } from '../src/core/runs/files/source';
import { fakeBucket } from '../src/testing/fake-bucket';
import { keysOf, launchSeaweed } from '../src/testing/peers/seaweedfs';
import { launchApp, runCliAsync } from '../src/testing/processes';
import { awsEnv, startRelay } from '../src/testing/remote';
import { runOfSize } from './generated-run';
import { medianOf, report } from './report';
import { sized } from './size';

const DELAY_MS = 50;

async function firstRows(path, env) {
  const start = performance.now();
  const app = await launchApp([path], env);
  try {
    const [{ id }] = await (await fetch(`${app.url}/api/runs`)).json();
    while (!(await (await fetch(`${app.url}/api/runs/${id}/rows`)).json()).total) await sleep(10);
    return performance.now() - start;
  } finally {
    await app.stop();
  }
}

async function indexSeconds(path, env, episodes) {
  const start = performance.now();
  const { stdout, stderr } = await runCliAsync(['index', path, '--json'], env);
  if (JSON.parse(stdout).episodes !== episodes) throw new Error(`${path} was not read whole: ${stderr}`);
  return (performance.now() - start) / 1000;
}

/** A 1 GB run in SeaweedFS on this machine, as one object and as a thousand, with a delay added to each request. */
export async function remoteRuns() {
  const { path, episodes } = runOfSize(sized(1, 0.002));
  const bucket = await sized(launchSeaweed, fakeBucket)();
  const near = await startRelay(bucket.port);
  const far = await startRelay(bucket.port, DELAY_MS);
  const envOf = ({ url }) => ({ ...awsEnv(url), ...keysOf('viewer') });
  try {
    await bucket.put('one/traces.jsonl', readFileSync(path));
    let step = 0;
    for await (const lines of linesOfChunks(createReadStream(path, { highWaterMark: 1e6 })))
      await bucket.put(`many/step_${step++}/traces.jsonl`, joinLines(lines.map(({ bytes }) => bytes)));

    const fromDisk = await medianOf(3, () => firstRows(path));
    report('1 GB on disk: launch to the first rows', fromDisk, ' ms');
    for (const [prefix, objects] of [
      ['one', 1],
      ['many', step],
    ]) {
      const name = (text) => `S3 at ${DELAY_MS} ms, ${objects} file${objects > 1 ? 's' : ''}: ${text}`;
      const address = `s3://runs/${prefix}`;
      const first = await medianOf(3, () => firstRows(address, envOf(far)));
      report(name('launch to the first rows'), first, ' ms', { atMost: 3000 });
      report(name('the same, over from disk'), first / fromDisk, '×');
      far.requests.length = 0;
      const index = await indexSeconds(address, envOf(far), episodes);
      report(name('tokenloupe index'), index, ' s');
      report(name('the same, over no delay'), index / (await indexSeconds(address, envOf(near), episodes)), '×');
      report(name('requests'), far.requests.length, '');
    }
  } finally {
    await Promise.all([near.stop(), far.stop(), bucket.stop()]);
    rmSync(path);
  }
}
