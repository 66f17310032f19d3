import { readdirSync, readFileSync, statSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from 'vitest';
import { EXAMPLE_RUN, projectPath } from '../../testing/fixtures';
import { jsonLines, longEpisode } from '../../testing/generate';
import { keysOf, launchSeaweed } from '../../testing/peers/seaweedfs';
import { launchApp, runCliAsync, tempFolder } from '../../testing/processes';
import { awsEnv, startRelay } from '../../testing/remote';

let seaweed;
let relay;
const envOf = (user = 'viewer') => ({ ...awsEnv(relay.url), ...keysOf(user) });
const filesIn = (folder) =>
  readdirSync(folder, { recursive: true }).filter((path) => statSync(`${folder}/${path}`).isFile());
const episodes = (name, count, tokens = 20) =>
  jsonLines(Array.from({ length: count }, (_, i) => longEpisode(`${name}-${i}`, tokens)));

async function upload(prefix, folder) {
  for (const path of filesIn(folder)) await seaweed.put(`${prefix}/${path}`, readFileSync(`${folder}/${path}`));
}

async function requestsOf(work) {
  const before = relay.requests.length;
  await work();
  return relay.requests.slice(before);
}

async function serve(path, dataDir = tempFolder()) {
  const app = await launchApp([path, '--data-dir', dataDir], envOf());
  onTestFinished(() => app.stop());
  const [{ id }] = await (await fetch(`${app.url}/api/runs`)).json();
  const get = (route = '', init?) => fetch(`${app.url}/api/runs/${id}${route}`, init);
  const info = async () => (await get()).json();
  await expect.poll(info, { timeout: 120_000 }).toMatchObject({ indexed: true, unmeasured: 0 });
  return { ...app, id, get, info };
}

beforeAll(async () => {
  seaweed = await launchSeaweed();
  relay = await startRelay(seaweed.port);
  await upload('example', EXAMPLE_RUN);
  // 70 MB, which is more than is kept in memory.
  for (const part of [1, 2]) await seaweed.put(`large/part-${part}.jsonl`, episodes(`part${part}`, 100, 20_000));
});
afterAll(() => Promise.all([relay?.stop(), seaweed?.stop()]));

describe('a run in SeaweedFS', () => {
  it.each([['index', '--json'], ['stats', '--json'], ['show'], ['search', 'the'], ['check', '--json'], ['export']])(
    'gives what its folder gives to %s',
    async (command, ...rest) => {
      const local = await runCliAsync([command, EXAMPLE_RUN, ...rest]);
      const remote = await runCliAsync([command, 's3://runs/example', ...rest], envOf());
      expect(local.stdout).not.toBe('');
      expect(remote.stdout.replaceAll('s3://runs/example', EXAMPLE_RUN)).toBe(local.stdout);
      expect(remote.stderr.replaceAll('s3://runs/example', EXAMPLE_RUN)).toBe(local.stderr);
    },
  );

  it("reads every trainer's folder and every Parquet file as on disk", async () => {
    for (const name of ['trainers', 'parquet']) {
      const folder = projectPath(`src/testing/fixtures/${name}`);
      await upload(name, folder);
      const local = await runCliAsync(['stats', folder, '--json']);
      expect(local.status).toBe(0);
      expect((await runCliAsync(['stats', `s3://runs/${name}/`, '--json'], envOf())).stdout).toBe(local.stdout);
    }
  });

  it('opens one object, with an awkward name, for a user who may not list', async () => {
    const key = "one/a b+c(1)'é%20?.jsonl.gz";
    await seaweed.put(key, gzipSync(episodes('one', 3)));
    for (const [path, user] of [
      [key, 'getter'],
      ['one', 'viewer'],
    ])
      expect((await runCliAsync(['index', `s3://runs/${path}`], envOf(user))).stdout).toMatch(/^3 episodes/);
  });

  it('takes the keys and the endpoint from a profile, and needs neither for a public bucket', async () => {
    const files = {
      config: `[profile lab]\nendpoint_url = ${relay.url}\nregion = eu-west-1\n`,
      credentials: '[lab]\naws_access_key_id = viewer-key-id\naws_secret_access_key = viewer/secret-key\n',
    };
    // Should the profile's endpoint be missed, the call to AWS itself ends at the relay.
    const env = { ...awsEnv(undefined, files), AWS_PROFILE: 'lab', HTTPS_PROXY: relay.url };
    expect((await runCliAsync(['index', 's3://runs/example'], env)).status).toBe(0);
    await seaweed.put('traces.jsonl', episodes('open', 2), 'open');
    expect((await runCliAsync(['index', 's3://open'], awsEnv(relay.url))).stdout).toMatch(/^2 episodes/);
  });

  it('names the cause of a refusal, and no key', async () => {
    const failure = async (path, env) => {
      const { status, stderr } = await runCliAsync(['index', path], env);
      expect(status).toBe(2);
      return stderr.trim();
    };
    const run = 's3://runs/example';
    expect(await failure(run, envOf('stranger'))).toBe(`${run}: access is denied (HTTP 403 AccessDenied)`);
    expect(await failure(run, envOf('nobody'))).toBe(`${run}: access is denied (HTTP 403 InvalidAccessKeyId)`);
    expect(await failure(run, awsEnv(relay.url))).toMatch(/denied .*; no AWS credentials were found$/);
    expect(await failure(run, { ...awsEnv(relay.url), AWS_PROFILE: 'lab' })).toMatch(/"lab" gives no credentials/);
    expect(await failure('s3://absent/run', envOf())).toBe('s3://absent/run: there is no such bucket');
    expect(await failure('s3://runs/exam', envOf())).toBe('s3://runs/exam: no such file or folder');
    expect(await failure('s3://id:se/cret@runs/example', envOf())).toMatch(/^s3:\/\/runs\/example: write it as/);
  });

  it('reads a run about once, reopens it without bodies, and gets a rollout in three requests', async () => {
    const dataDir = tempFolder();
    const index = () => runCliAsync(['index', 's3://runs/large', '--data-dir', dataDir], envOf());
    const scan = await requestsOf(index);
    const first = await serve('s3://runs/large', dataDir);
    const { bytesTotal } = await first.info();
    expect(scan.reduce((sum, { bytes }) => sum + bytes, 0) / bytesTotal).toBeLessThan(1.1);
    expect(scan.length).toBeLessThan(bytesTotal / 2 ** 21);
    const note = { trace: 'part1-0', labels: ['odd'] };
    const headers = { 'content-type': 'application/json' };
    await first.get('/notes', {
      method: 'PATCH',
      headers,
      body: JSON.stringify({ trace: note.trace, add: { labels: note.labels } }),
    });
    const notes = await (await first.get('/notes')).json();
    expect(notes).toMatchObject([note]);
    // The index is written once the tokens have been measured.
    await sleep(1000);
    await first.stop();

    let again;
    const reopening = await requestsOf(async () => {
      await index();
      again = await serve('s3://runs/large/', dataDir);
    });
    expect(reopening.filter(({ range }) => range)).toEqual([]);
    expect(again.id).toBe(first.id);
    expect(await (await again.get('/notes')).json()).toEqual(notes);
    for (const trace of ['part2-50', 'part1-99', 'part1-20']) {
      const reading = await requestsOf(async () =>
        expect((await (await again.get(`/record?trace=${trace}`)).json()).traces[0].id).toBe(trace),
      );
      expect(reading.length).toBeLessThanOrEqual(3);
    }
    for (const path of filesIn(dataDir))
      expect(readFileSync(`${dataDir}/${path}`, 'latin1')).not.toMatch(/viewer.(key|secret)/);
  });

  it('retries a cut connection, names one that stays cut, and keeps nothing wrong', async () => {
    const index = (dataDir) => runCliAsync(['index', 's3://runs/large', '--data-dir', dataDir], envOf());
    onTestFinished(() => {
      relay.cuts = () => false;
    });
    let count = 0;
    relay.cuts = () => count++ % 7 === 0;
    expect((await index(tempFolder())).stdout).toMatch(/^200 episodes.* 0 records skipped/);

    const dataDir = tempFolder();
    relay.cuts = ({ url, range }) => url.includes('part-2') && Number(/\d+/.exec(range)) > 2 ** 23;
    expect((await index(dataDir)).stderr).toContain('s3://runs/large/part-2.jsonl: not read: the connection was cut');
    relay.cuts = () => false;
    expect((await index(dataDir)).stdout).toMatch(/^200 episodes.* 0 records skipped/);
  });

  it('pages through a listing, leaps over checkpoints, and follows the end of a growing prefix', async () => {
    const inBatches = async (count, put) => {
      for (let at = 0; at < count; at += 20) await Promise.all(Array.from({ length: 20 }, (_, i) => put(at + i)));
    };
    await inBatches(3100, (i) => seaweed.put(`growing/checkpoints/shard-${i}.json`, '{}'));
    const putStep = (step, count = 1) => seaweed.put(`growing/rollouts/${1000 + step}.jsonl`, episodes(step, count));
    await inBatches(1100, putStep);
    const indexing = await requestsOf(() => runCliAsync(['index', 's3://runs/growing'], envOf()));
    expect(indexing.filter(({ isListing }) => isListing)).toHaveLength(3);
    expect(indexing.filter(({ range }) => range)).toHaveLength(1100);

    const { info } = await serve('s3://runs/growing');
    expect((await info()).rollouts).toBe(1100);
    // Only a whole listing shows this, and the next is then half a minute away.
    await seaweed.remove('growing/rollouts/1000.jsonl');
    await expect.poll(info, { timeout: 90_000 }).toMatchObject({ rollouts: 1099, skippedCount: 0 });
    const following = await requestsOf(async () => {
      await putStep(1099, 3);
      await putStep(1100);
      await expect.poll(info).toMatchObject({ rollouts: 1102 });
    });
    const listings = following.filter(({ isListing }) => isListing);
    expect(listings.filter(({ url }) => !url.includes('max-keys=100'))).toEqual([]);
    expect(listings.length).toBeLessThanOrEqual(2);
  });
});
