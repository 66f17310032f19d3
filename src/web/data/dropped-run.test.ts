import { expect, test } from 'vitest';
import { jsonLines, makeEpisode, makeNode } from '../../testing/generate';
import { runsOfDrop, runsOfFiles } from './dropped-files';
import { openDropped } from './dropped-run';

const rollout = (id) => jsonLines([makeEpisode(id, [makeNode(undefined, 'user', 6), makeNode(0, 'assistant', 8)])]);
const runTree = (id) => ({
  'traces.jsonl': rollout(id),
  wandb: { files: { 'traces.jsonl': rollout('logged') } },
  checkpoints: { step_1: { 'traces.jsonl': rollout('saved') } },
});

function entryOf(name, content, listed) {
  if (typeof content === 'string') return { name, isDirectory: false, file: (done) => done(new File([content], name)) };
  const children = Object.entries(content).map(([child, below]) => entryOf(child, below, listed));
  const createReader = () => {
    listed.push(name);
    // Like the browser's, it gives its entries in batches.
    return { readEntries: (done) => done(children.splice(0, 2)) };
  };
  return { name, isDirectory: true, createReader };
}

const picked = (path, content) =>
  typeof content === 'string'
    ? [Object.assign(new File([content], path.split('/').at(-1)), { webkitRelativePath: path })]
    : Object.entries(content).flatMap(([name, below]) => picked(`${path}/${name}`, below));

async function idsByRun(runs) {
  const opened = runs.map(async ({ folder, ...spec }) => {
    const run = await openDropped({ id: 'run', ...spec }, folder, {}, async () => undefined);
    return [spec.name, await run.matching('')];
  });
  return Object.fromEntries(await Promise.all(opened));
}

test('each dropped folder is a run, without wandb/ and checkpoints/, and loose files are one more', async () => {
  const listed = [];
  const items = Object.entries({
    one: runTree('a'),
    two: runTree('b'),
    'c.txt': rollout('c'),
    'd.txt': rollout('d'),
  }).map(([name, content]) => ({
    webkitGetAsEntry: () => entryOf(name, content, listed),
    getAsFile: () => new File([typeof content === 'string' ? content : ''], name),
  }));
  expect(await idsByRun(runsOfDrop({ items }))).toEqual({ one: ['a'], two: ['b'], 'c.txt and 1 more': ['c', 'd'] });
  expect(listed).toEqual(['one', 'two']);
});

test('picked folders are read the same way', async () => {
  const files = [...picked('one', runTree('a')), ...picked('two', { nested: runTree('b') })];
  expect(await idsByRun(runsOfFiles(files))).toEqual({ one: ['a'], two: ['b'] });
});

test('the same files get the same id when dropped again, and others of that name get another', async () => {
  const idOf = async (tree) => {
    const [spec] = runsOfFiles(picked('outputs', tree));
    return (await openDropped(spec, spec.folder, {}, async () => undefined)).id;
  };
  const tree = runTree('a');
  expect(await idOf(tree)).toBe(await idOf(tree));
  expect(await idOf(runTree('b'))).not.toBe(await idOf(tree));
});

test('a dropped folder with nothing in it says so', async () => {
  const items = [{ webkitGetAsEntry: () => entryOf('empty', {}, []), getAsFile: () => null }];
  await expect(idsByRun(runsOfDrop({ items }))).rejects.toThrow('this folder has no traces.jsonl');
});
