import { expect, onTestFinished, test, vi } from 'vitest';
import { tempFolder } from '../../testing/processes';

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
