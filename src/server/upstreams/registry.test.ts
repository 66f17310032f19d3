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
