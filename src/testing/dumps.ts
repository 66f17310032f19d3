import { readdirSync, readFileSync } from 'node:fs';
import { expect } from 'vitest';
import { openRecords } from '../core/runs/files/containers';
import { loadTrace } from '../core/runs/load-trace';
import { openRun } from '../core/runs/open-run';
import { fromUtf8 } from '../core/support/bytes';
import { parseJson } from '../core/support/json';
import { countBranches } from '../core/trace/graph';
import { summarise } from '../core/trace/summary';
import { memorySource } from './fixtures';

/** Each record's JSON, or its fault. */
export async function recordsIn(bytes) {
  const texts = [];
  for await (const batch of (await openRecords(memorySource(bytes), {})).records(0))
    for (const { bytes, fault } of batch) texts.push(bytes ? fromUtf8(bytes) : new Error(fault));
  return texts;
}

export async function tracesIn(root, keeps = (_name) => true) {
  const folder = {
    list: async (path) =>
      readdirSync(`${root}/${path}`, { withFileTypes: true })
        .filter(({ name }) => keeps(name))
        .map((entry) => ({ name: entry.name, isFolder: entry.isDirectory() })),
    open: async (path) => memorySource(readFileSync(`${root}/${path}`), `${root}/${path}`),
  };
  const run = await openRun({ id: 'dump', name: 'dump', folder }, {}, false);
  await run.ready();
  expect((await run.info()).skipped).toEqual([]);
  return Promise.all((await run.matching('')).map(async (id) => loadTrace(await run.record(id), id)));
}

const outlineOf = (trace) => ({
  id: trace.id,
  ...summarise(trace),
  split: trace.episode.split,
  trained: countBranches(trace)[0].trained,
  question: trace.nodes[0].message.content,
  trainer: [...(trace.nodes.at(-1).values.trainerLogprobs ?? [])],
  problems: trace.problems,
});

/** Checks of what `peers/torch_dumps.py` writes, for its stored output and for a fresh one. */
export const DUMP_CHECKS = {
  async "values are those of Python's own tolist()"(root) {
    const expected = parseJson(readFileSync(`${root}/values.txt`, 'utf8'));
    const objects = [
      { $class: expect.stringMatching(/\.print$/), $args: ['this must never run'] },
      { $class: '__main__.Adapter', name: 'a', slot: 0 },
    ];
    for (const protocol of [2, 5]) {
      const records = await recordsIn(readFileSync(`${root}/values-${protocol}.pt`));
      expect(records.map((text) => parseJson(text))).toEqual([...expected, objects]);
    }
    const [bare] = await recordsIn(readFileSync(`${root}/samples.pkl`));
    expect(JSON.parse(bare).tokens).toEqual([...Array(1001).keys()]);
  },

  async "slime's samples have their step, split and trainer's values, and a removed one is not trained"(root) {
    const common = { step: 7, tokens: 16, sampled: 3, problems: [] };
    expect((await tracesIn(`${root}/slime`)).map(outlineOf)).toMatchObject([
      { ...common, id: '7:sample-0', split: 'train', reward: 0, trained: 0, trainer: [-0.5, -0.25, -0.125] },
      { ...common, id: '7:sample-1', reward: 1, trained: 3, truncated: true, trainer: [-1.5, -1.25, -1.125] },
      { ...common, id: 'eval_7:sample-0', split: 'eval', trainer: [] },
    ]);
  },

  async "Miles' files of one step are one rollout for each sample"(root) {
    const common = {
      step: 7,
      group: '7/0',
      tokens: 16,
      question: 'What is 2?',
      task: expect.stringContaining('What is 2?'),
      problems: [],
    };
    expect((await tracesIn(`${root}/miles`)).map(outlineOf)).toMatchObject([
      { ...common, reward: 0, trainer: [-0.5, -0.25, -0.125] },
      { ...common, reward: 1, trainer: [-1.5, -1.25, -1.125] },
    ]);
  },

  async 'the other files stand in for a dump that is not there'(root) {
    const only = async (trainer, kept) =>
      (await tracesIn(`${root}/${trainer}`, (name) => name === kept || name.includes('.'))).map(outlineOf);
    expect(await only('slime', 'train_data')).toMatchObject([0, 1].map((reward) => ({ step: 7, reward, trained: 3 })));
    expect(await only('miles', 'trajectory')).toMatchObject(
      [0, 1].map((reward) => ({ step: 7, reward, group: '7/0' })),
    );
  },
};
