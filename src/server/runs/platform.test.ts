import { spawnSync } from 'node:child_process';
import { expect, onTestFinished, test, vi } from 'vitest';
import { PLANTED_RUN } from '../../testing/fixtures';
import { CLI, isolatedEnv, runCli, tempFolder } from '../../testing/processes';

test('a cached index is read only by the build that wrote it', async () => {
  onTestFinished(() => void vi.unstubAllEnvs());
  const folder = tempFolder();
  const cacheOf = async (build) => {
    vi.stubEnv('TOKENLOUPE_BUILD', build);
    vi.resetModules();
    return (await import('./platform')).nodePlatform(folder, '/a/run').cache;
  };
  await (await cacheOf('one')).write([Uint8Array.of(1, 2)]);
  expect([...(await (await cacheOf('one')).read())]).toEqual([1, 2]);
  expect(await (await cacheOf('two')).read()).toBeUndefined();
});

test('the checksum of a long line changes with any of its bytes, and with the lines before it', async () => {
  const { checksum } = (await import('./platform')).nodePlatform(tempFolder(), undefined);
  const line = new Uint8Array(2.5 * 2 ** 20);
  const edited = [0, 2 ** 20 - 1, 2 ** 20, line.length - 1].map((offset) => line.with(offset, 1));
  const sums = [checksum(line, 1), ...[line, ...edited].map((each) => checksum(each, 0))];
  expect(new Set(sums).size).toBe(6);
  expect(JSON.parse(JSON.stringify(sums))).toEqual(sums);
});

test.runIf(process.platform === 'linux')('a run is indexed under a limit on address space', () => {
  const args = ['index', PLANTED_RUN, '--json'];
  const limited = ['-c', 'ulimit -v 8000000 && exec "$@"', 'sh', process.execPath, CLI, ...args];
  const { stdout, status } = spawnSync('sh', limited, { env: isolatedEnv(), encoding: 'utf8' });
  expect([status, stdout]).toEqual([0, runCli(args).stdout]);
});
