import { readdirSync, utimesSync } from 'node:fs';
import { expect, test } from 'vitest';
import { tempFolder } from '../../testing/processes';
import { Upstreams } from './registry';

const url = 'http://127.0.0.1:1';

test('a removed upstream comes back with its key and settings, but never over another', async () => {
  const folder = tempFolder();
  const upstreams = await Upstreams.open({ flag: { url, chatTemplateKwargs: { thinking: false } } }, folder, {});
  await upstreams.put('typed', { url, apiKey: 'secret' });
  const before = upstreams.list();
  for (const { name } of before) await upstreams.remove(name);
  for (const { name } of before) await upstreams.restore(name);
  expect(upstreams.list()).toEqual(before);
  expect((await Upstreams.open({}, folder, {})).list()).toMatchObject([{ name: 'typed', key: 'none' }]);

  await upstreams.remove('typed');
  await upstreams.put('typed', { url: `${url}/other` });
  await expect(upstreams.restore('typed')).rejects.toThrow('Another upstream is now named "typed".');
  await expect(upstreams.restore('flag')).rejects.toThrow('was removed');
});

const namesSavedIn = async (folder) =>
  (await Upstreams.open({}, folder, {}))
    .list()
    .map(({ name }) => name)
    .sort();

test("two instances on one data folder keep each other's upstreams", async () => {
  const folder = tempFolder({ 'upstreams.json': JSON.stringify({ version: 1, upstreams: { old: { url } } }) });
  const [first, second] = [await Upstreams.open({}, folder, {}), await Upstreams.open({}, folder, {})];
  await first.remove('old');
  await Promise.all([1, 2, 3].flatMap((n) => [first.put(`a${n}`, { url }), second.put(`b${n}`, { url })]));
  await second.remove('b3');
  expect(await namesSavedIn(folder)).toEqual(['a1', 'a2', 'a3', 'b1', 'b2']);

  await expect(second.put('a1', { url: `${url}/other` })).rejects.toThrow(`has saved "a1" as ${url}`);
  await first.put('old', { url: `${url}/new` });
  await second.remove('old');
  expect(await namesSavedIn(folder)).toContain('old');
  expect(readdirSync(folder)).toEqual(['upstreams.json']);
});

test('a lock left by an instance that died does not stop saving', async () => {
  const folder = tempFolder({ 'upstreams.json.lock': '' });
  utimesSync(`${folder}/upstreams.json.lock`, 1, 1);
  await (await Upstreams.open({}, folder, {})).put('gpu', { url });
  expect(await namesSavedIn(folder)).toEqual(['gpu']);
});

test('a capture for all reaches upstreams of the config, of the page and added later, and is not saved', async () => {
  const folder = tempFolder();
  await (await Upstreams.open({}, folder, {})).put('saved', { url });
  const upstreams = await Upstreams.open({ configured: { url, capture: 'passive' } }, folder, {});
  upstreams.overrideCapture('tokens');
  await upstreams.put('typed', { url });
  upstreams.attach('local', { url });
  expect(upstreams.list().map(({ name }) => upstreams.get(name).capture)).toEqual(Array(4).fill('tokens'));
  expect((await Upstreams.open({}, folder, {})).get('typed').capture).toBeUndefined();
});
