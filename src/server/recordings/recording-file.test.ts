import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { indexOf } from '../../testing/fixtures';
import { ASK, CHAT, completion, proxied } from '../../testing/proxy';
import { testServer } from '../../testing/servers';

/** A live recording with one call, and a second instance on its data folder. */
async function recording() {
  const { server, dataDir, ask, trace } = await proxied({ [CHAT]: () => completion({ content: 'Hello' }) });
  const call = async () => (await ask(CHAT, ASK)).text();
  await call();
  const [{ name }] = await server.json('/api/recordings');
  const folder = `${dataDir}/recordings`;
  async function rowsOnDisk() {
    const files = readdirSync(folder).filter((file) => file.endsWith('.jsonl'));
    const runs = await Promise.all(files.map((file) => indexOf(readFileSync(`${folder}/${file}`, 'utf8'))));
    return (await Promise.all(runs.map((run) => run.rows({ column: 'order' }, 0, 9)))).flatMap(({ rows }) => rows);
  }
  const other = await testServer({ dataDir });
  return { server, other, call, trace, name, dataDir, path: `${folder}/${name}.jsonl`, rowsOnDisk };
}

test.each([
  ['rm', ({ path }) => rmSync(path)],
  ['rm -r of the data folder', ({ dataDir }) => rmSync(dataDir, { recursive: true })],
  ['a second instance', ({ other, name }) => other.send('DELETE', `/api/recordings/${name}`)],
  ["a second instance's bin", ({ other, name }) => other.post(`/api/recordings/${name}/trash`, {})],
  [
    'a program that puts another file in its place',
    ({ path }) => {
      rmSync(path);
      writeFileSync(path, 'other\n');
    },
  ],
])('a live recording removed by %s is written again whole, and that is said once', async (_, remove) => {
  const live = await recording();
  const { server, call, trace, rowsOnDisk } = live;
  await remove(live);
  await call();
  await call();
  expect(await rowsOnDisk()).toMatchObject([{ id: 'test', turns: 3, problems: 0 }]);
  expect((await trace()).calls).toHaveLength(3);
  expect((await server.json('/api/recordings')).filter(({ live }) => live)).toHaveLength(1);
  expect(server.warnings).toEqual([expect.stringContaining('was removed while in use')]);
  expect((await server.json('/api/health')).recordingProblem).toBe(server.warnings[0]);
});

test('after a live recording is emptied, later calls go to a new one', async () => {
  const { server, call, path, rowsOnDisk } = await recording();
  writeFileSync(path, '');
  await call();
  await call();
  expect(await rowsOnDisk()).toMatchObject([{ id: 'test', turns: 2, problems: 0 }]);
  expect(server.warnings).toEqual([expect.stringContaining('the calls cut from it are lost')]);
});

test('a live recording goes on when a second instance renames it or adds a reward', async () => {
  const { server, other, call, trace, name, rowsOnDisk } = await recording();
  await other.send('PATCH', `/api/recordings/${name}`, { name: 'kept' });
  await other.send('PATCH', '/api/sessions/test', { reward: 1 });
  await call();
  expect(await server.json('/api/recordings')).toMatchObject([{ name: 'kept', live: true }]);
  expect(await rowsOnDisk()).toMatchObject([{ turns: 2, reward: 1, problems: 0 }]);
  expect([(await trace()).calls.length, server.warnings]).toEqual([2, []]);
});
