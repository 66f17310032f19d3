import { expect, test } from 'vitest';
import { exampleLines, indexOf, memorySource } from '../../testing/fixtures';
import { jsonLines } from '../../testing/generate';
import { trainingRun } from '../../testing/training-run';
import { idShortener } from '../support/ids';
import { finalBranch } from '../trace/graph';
import { readGroup } from './group';
import { RunIndex } from './run-index';
import { countUnfinished } from './run-source';

const groupOf = (rewards) =>
  indexOf(jsonLines(rewards.map((score, i) => ({ id: `t${i}`, nodes: [], task: { idx: 0 }, rewards: { score } }))));
const FLAT = { column: 'order', descending: false, grouped: false, filter: '' };
const onlyGroup = async (run) => readGroup(run, (await run.rows(FLAT, 0, 1)).rows[0].group);

test.each([256, 1500])('the best, worst and mean of a group of %i are of all of it', async (size) => {
  const rewards = Array(size).fill(1);
  rewards.splice(-2, 2, -size, 3);
  const group = await onlyGroup(await groupOf(rewards));
  expect(group).toMatchObject({ size, best: { id: `t${size - 1}` }, worst: { id: `t${size - 2}` } });
  expect(group.meanReward).toBeCloseTo(1 / size, 9);
  expect(group.members).toHaveLength(Math.min(size, 1002));
  expect(group.members.slice(-2).map(({ order }) => order)).toEqual([size - 1, size]);
});

test.each([[[1]], [[1, 1]], [[null, 1]]])('with rewards %j, none is best or worst', async (rewards) => {
  const { best, worst, members, meanReward } = await onlyGroup(await groupOf(rewards));
  expect([best, worst, members.length, meanReward]).toEqual([undefined, undefined, rewards.length, 1]);
});

test('the final answer is the last reply of the rollout itself', () => {
  const reply = (parent, more) => ({ parent, sampled: true, tokenIds: [], ...more });
  const prompt = (parent) => reply(parent, { sampled: false });
  const nodes = [prompt(null), reply(0), prompt(0), reply(2)];
  const after = (...more) => finalBranch({ nodes: [...nodes, ...more] });
  expect(after()).toBe(1);
  expect(after(prompt(0))).toBe(1);
  expect(after(reply(0, { hypothetical: 'edited' }))).toBe(1);
  expect(after(reply(0, { links: [{ type: 'compaction_attempt', node: 3 }] }))).toBe(1);
});

test('shortened ids differ wherever the ids do', () => {
  const ids = ['01', '02'].flatMap((part) => [`${'a'.repeat(30)}${part}`, `${'b'.repeat(15)}${part}${'b'.repeat(15)}`]);
  const shown = [...ids, ids[0]].map(idShortener([...ids, ids[0]]));
  expect(shown).toEqual(['aaaaaaaa…aaaa01', ids[1], 'aaaaaaaa…aaaa02', ids[3], 'aaaaaaaa…aaaa01']);
});

test("the charts' overall figures are of every rollout that the filter leaves", async () => {
  const run = await indexOf(jsonLines(trainingRun()));
  for (const filter of ['', 'step:3..9', 'reward>0 step<12']) {
    const { rows } = await run.rows({ ...FLAT, filter }, 0, 1000);
    const rewards = rows.flatMap(({ reward }) => reward ?? []);
    expect((await run.steps(filter)).overall).toMatchObject({
      rollouts: rows.length,
      truncated: rows.filter(({ truncated }) => truncated).length / rows.length,
      reward: expect.closeTo(rewards.reduce((total, reward) => total + reward) / rewards.length, 9),
    });
  }
});

test.each([
  ['a followed file that was just written', 0, true, 1],
  ['a file from an hour ago', 3_600_000, true, 0],
  ['a file that is not followed', 0, false, 0],
])(
  'the cut last line of %s is always reported, and counted as unfinished or not',
  async (_, age, follows, expected) => {
    const [first, second] = exampleLines();
    const traces = [{ ...memorySource(`${first}\nINFO\n${second.slice(0, 99)}`), modified: Date.now() - age }];
    const run = new RunIndex('run', { name: 'run', traces, configs: [], relist: async () => traces }, {}, follows);
    await run.ready();
    const info = await run.info();
    expect([info.skippedCount, countUnfinished(info)]).toEqual([2, expected]);
  },
);

test('a rollout keeps its number under any sort, filter or grouping', async () => {
  const run = await groupOf([1, 3, 0, 2]);
  for (const order of [
    {},
    { column: 'reward', grouped: true },
    { filter: 'reward>1', grouped: true },
    { filter: 'reward=2' },
  ]) {
    const rows = (await run.rows({ ...FLAT, ...order }, 0, 10)).rows.filter(({ kind }) => kind === 'rollout');
    expect(rows.at(-1)).toBeDefined();
    expect(rows.map(({ member }) => `t${member - 1}`)).toEqual(rows.map(({ id }) => id));
  }
});
