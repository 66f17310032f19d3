import { createHash } from 'node:crypto';
import { appendFileSync, cpSync, mkdirSync, renameSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { expect, test } from 'vitest';
import { projectPath } from '../../testing/fixtures';
import { jsonLines, makeEpisode, makeNode } from '../../testing/generate';
import { tempFolder } from '../../testing/processes';
import { ASK, CHAT, completion, proxied } from '../../testing/proxy';
import { testServer } from '../../testing/servers';

const rollout = (id) => jsonLines([makeEpisode(id, [makeNode(undefined, 'user', 6), makeNode(0, 'assistant', 8)])]);

function workspace() {
  const root = tempFolder({});
  const dataDir = `${root}/data`;
  return {
    root,
    dataDir,
    write(path, content) {
      mkdirSync(dirname(`${root}/${path}`), { recursive: true });
      writeFileSync(`${root}/${path}`, content);
    },
    move: (from, to) => renameSync(`${root}/${from}`, `${root}/${to}`),
    async launch(paths, meanwhile) {
      const server = await testServer({ dataDir, paths: paths.map((path) => `${root}/${path}`) });
      const runs = await server.json('/api/runs');
      meanwhile?.();
      await server.close();
      return runs;
    },
  };
}
const idsOf = (runs) => runs.map(({ id }) => id);

test('a run keeps its released id as it grows and moves, and neither a copy nor its successor gets it', async () => {
  const { root, write, move, launch } = workspace();
  write('outputs/traces.jsonl', rollout('a'));
  const released = createHash('sha256').update(`${root}/outputs`).digest('hex').slice(0, 8);
  expect(idsOf(await launch(['outputs']))).toEqual([released]);

  appendFileSync(`${root}/outputs/traces.jsonl`, rollout('b'));
  cpSync(`${root}/outputs`, `${root}/copy`, { recursive: true });
  const [copy, original] = idsOf(await launch(['copy', 'outputs']));
  expect(original).toBe(released);
  expect(copy).not.toBe(released);

  move('outputs', 'kept');
  write('outputs/traces.jsonl', rollout('c'));
  const ids = idsOf(await launch(['outputs', 'copy', 'kept']));
  expect(ids).toEqual([`${released}-2`, copy, released]);
  expect(idsOf(await launch(['kept', 'copy', 'outputs']))).toEqual(ids.toReversed());
});

test('a run that was empty at launch is known by what it wrote, and a damaged list of ids is passed over', async () => {
  const { write, move, launch } = workspace();
  write('data/run-ids.jsonl', 'null\n{"id": 1\n');
  write('new/traces.jsonl', '');
  const ids = idsOf(await launch(['new'], () => write('new/traces.jsonl', rollout('a'))));
  move('new', 'done');
  expect(idsOf(await launch(['done']))).toEqual(ids);
});

test('runs of one name are told apart by the folders above them', async () => {
  const { write, launch } = workspace();
  for (const path of ['a/outputs', 'b/outputs', 'c/x/eval', 'd/x/eval', 'e/alone'])
    write(`${path}/traces.jsonl`, rollout(path));
  const runs = await launch(['a/outputs', 'b/outputs/traces.jsonl', 'c/x/eval', 'd/x/eval', 'e/alone']);
  expect(runs.map(({ name }) => name)).toEqual(['a/outputs', 'b/outputs', 'c/x/eval', 'd/x/eval', 'alone']);
});

test('a recording keeps its id when renamed, live or not, and another that takes its name does not get it', async () => {
  const { ask, server, dataDir } = await proxied({ [CHAT]: () => completion({ content: 'Hello' }) });
  await (await ask(CHAT, ASK)).text();
  const [{ name, run: live }] = await server.json('/api/recordings');
  await server.send('PATCH', `/api/recordings/${name}`, { name: 'mine' });
  await server.close();

  const folder = `${dataDir}/recordings`;
  cpSync(projectPath('src/testing/fixtures/recording-v1.jsonl'), `${folder}/old.jsonl`);
  const idsByName = async (of) =>
    Object.fromEntries((await of.json('/api/runs')).filter((run) => run.recording).map((run) => [run.name, run.id]));
  const second = await testServer({ dataDir });
  expect(await idsByName(second)).toEqual({ mine: live, old: 'recording-old' });
  await second.send('PATCH', '/api/recordings/old', { name: 'older' });
  await second.send('PATCH', '/api/recordings/mine', { name: 'old' });
  expect(await idsByName(second)).toEqual({ old: live, older: 'recording-old' });
  expect((await second.send('GET', '/api/runs/recording-old/record?trace=streamed')).status).toBe(200);

  renameSync(`${folder}/older.jsonl`, `${folder}/by hand.jsonl`);
  expect(await idsByName(await testServer({ dataDir }))).toEqual({ old: live, 'by hand': 'recording-old' });
});
