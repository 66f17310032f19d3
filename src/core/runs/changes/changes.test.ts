import { expect, test } from 'vitest';
import { memorySource, qwen3 } from '../../../testing/fixtures';
import { jsonLines, random } from '../../../testing/generate';
import { Checker } from '../checker';
import { RunIndex } from '../run-index';
import type { ChangesQuery } from './result';

const WORDS = 'the a of is it this and to in that sum line ball red thistle was on for with as'.split(' ');

interface Place {
  step: number;
  task: number;
  next(): number;
  /** A reply of random words, with `extra` in its middle. */
  say(extra?: string, length?: number): object[];
}

/** 12 steps, each with a group of 6 for each of 4 tasks. */
function records(own: (place: Place) => object, seed = 1) {
  const next = random(seed);
  const words = (length: number) => Array.from({ length }, () => WORDS[Math.floor(next() * WORDS.length)]).join(' ');
  const say = (extra = '', length = 5) => [
    { role: 'user', content: 'Go.' },
    { role: 'assistant', content: `${words(length)} ${extra} ${words(length)}` },
  ];
  return Array.from({ length: 288 }, (_, each) => {
    const [step, task] = [1 + Math.floor(each / 24), Math.floor(each / 6) % 4];
    return {
      id: `r${each}`,
      step,
      task: `t${task}`,
      messages: say(),
      reward: next(),
      ...own({ step, task, next, say }),
    };
  });
}

async function scan(lines: object[], query: Partial<ChangesQuery> = {}, hasTokenizer = false) {
  const vocabularyOf = async () => (hasTokenizer ? qwen3() : undefined);
  const checker = new Checker({}, { vocabularyOf, defaultsOf: async () => undefined });
  const run = new RunIndex('run', { name: 'run', traces: [memorySource(jsonLines(lines))], configs: [] }, { checker });
  for (;;) {
    const answer = await run.changes({ filter: '', ...query });
    if (answer.progress === 1) return { ...answer, index: run };
  }
}

const planted = (phrase: string) =>
  records(({ step, next, say }) => {
    const has = next() < (step >= 8 ? 0.7 : 0.05);
    return { messages: say(has ? phrase : ''), reward: Number(has) };
  });

test.each([
  ['Wait', 'wait', 'text:"wait"'],
  ['his', 'his', String.raw`text~/\bhis\b/i`],
  ['Let me double-check my work', 'let me double-check my work', 'text:"let me double-check my work"'],
  ['</answer>', '</answer>', 'text:"</answer>"'],
  ['print("a\\b")', 'print("a\\b")', String.raw`text:"print(\"a\\b\")"`],
  ['```py\nimport os', '```py import os', 'text~/```\\s*py\\s+import\\s+os\\b/i'],
  ['等一下', '等一下', 'text:"等一下"'],
])('%s is one row, whose filter selects the rollouts that were counted', async (phrase, feature, filter) => {
  const { changes, reinforced, index } = await scan(planted(phrase));
  const [row, ...others] = changes.rows.filter(({ kind }) => kind === 'phrase');
  expect(others).toEqual([]);
  expect(row).toMatchObject({ feature, filter, onset: 8, isUp: true, rewardWith: 1, rewardWithout: 0 });
  expect(row?.before).toBe((await index.matching(`${filter} step<8`)).length / 168);
  expect(row?.after).toBe((await index.matching(`${filter} step>=8`)).length / 120);
  expect(row?.examples[0]).toMatchObject({ step: 8, node: 1, match: phrase });
  expect(reinforced).toMatchObject({ basis: 'reward', rows: [{ feature, low: 0, high: 1 }] });
});

test('what is paid for shows before it has become common', async () => {
  const { changes, reinforced } = await scan(
    records(({ next, say }) => {
      const has = next() < 0.3;
      return { messages: say(has ? 'please' : ''), advantage: has ? 1 : -0.4 };
    }),
  );
  expect(changes).toEqual({ rows: [], more: 0 });
  expect(reinforced).toMatchObject({ basis: 'advantage', from: 10, to: 12, rows: [{ feature: 'please', isUp: true }] });
});

test('a change in the mix of tasks is not a change in the policy', async () => {
  const isNew = ({ step, task }: Place) => task < (step > 6 ? 3 : 1);
  const recurring = records((place) => ({
    task: isNew(place) ? 'sea' : 'land',
    group: `${place.step}/${place.task}`,
    messages: place.say(isNew(place) ? 'whale' : 'horse'),
  }));
  expect((await scan(recurring)).changes).toEqual({ rows: [], more: 0 });

  const seenOnce = records(({ step, task, say }) => ({
    task: `${step}/${task}`,
    messages: say(step > 6 ? 'whale' : 'horse').with(0, { role: 'user', content: step > 6 ? 'Sea' : 'Land' }),
  }));
  const { changes, notes } = await scan(seenOnce);
  expect(changes).toEqual({ rows: [], more: 0 });
  expect(notes.join()).toContain('The prompts changed too');
});

test('a phrase is found where no task comes twice', async () => {
  const lines = planted('wait').map((line) => ({ ...line, task: `${line.step}/${line.task}` }));
  expect((await scan(lines)).changes.rows).toContainEqual(expect.objectContaining({ feature: 'wait', onset: 8 }));
});

test('longer replies do not make every word a row', async () => {
  const { changes, notes } = await scan(records(({ step, say }) => ({ messages: say('', step > 6 ? 12 : 4) })));
  expect(changes.rows).toHaveLength(1);
  expect(notes.join()).toContain('The replies became longer');
});

test('tools, metrics and findings are ranked too, and their filters select them', async () => {
  const call = { id: 'c', type: 'function', function: { name: 'run tests', arguments: '{' } };
  const { changes, index } = await scan(
    records(({ step, say }) => ({
      tools: [{ type: 'function', function: { name: 'ls' } }],
      metrics: { 'judge:score': step > 4 ? 1 : 3 },
      ...(step > 9 && { messages: say().with(1, { role: 'assistant', content: 'it', tool_calls: [call] }) }),
    })),
  );
  for (const [kind, feature, before, after, onset, selected] of [
    ['metric', 'judge:score', 3, 1, 5, 192],
    ['tool', 'run tests', 0, 1, 10, 72],
    ['finding', 'tool-name-unknown', 0, 1, 10, 72],
  ]) {
    const row = changes.rows.find((each) => each.kind === kind && each.feature === feature);
    expect(row).toMatchObject({ before, after, onset });
    expect(await index.matching(row?.filter ?? '')).toHaveLength(Number(selected));
  }
});

test('two filters are compared, and evaluation stays apart', async () => {
  const evaluation = records(({ say }) => ({ split: 'eval', messages: say('wait') })).slice(0, 48);
  const lines = [...planted('wait'), ...evaluation.map((line) => ({ ...line, id: `e${line.id}` }))];
  const { changes, rollouts, index } = await scan(lines, { filter: 'task=t0 or step>0', before: 'step<8' });
  const row = changes.rows.find(({ feature }) => feature === 'wait');
  expect(rollouts).toBe(288);
  expect(row).toMatchObject({ onset: null, filter: '(task=t0 or step>0) split!=eval text:"wait"' });
  expect(row?.before).toBe((await index.matching(`${row?.filter} step<8`)).length / 168);
});

test('ids are decoded, and an example opens at its token', async () => {
  const [THE, CAT, WAIT] = [785, 8251, 3783];
  const lines = records(({ step }) => ({
    messages: undefined,
    token_ids: [THE, THE, CAT, step > 6 ? WAIT : CAT],
    mask: [0, 1, 1, 1],
  }));
  const row = (await scan(lines, {}, true)).changes.rows.find(({ isUp, kind }) => isUp && kind === 'phrase');
  expect(row).toMatchObject({ onset: 7, before: 0, after: 1, feature: 'the cat wait' });
  expect(row?.examples[0]).toMatchObject({ match: 'The cat wait', offset: expect.any(Number) });
  expect((await scan(lines)).changes.cannotTell).toContain('only ids');
});

test.each([
  ['no steps', records(() => ({ step: undefined })), {}],
  ['only one step', records(() => ({})), { filter: 'step=3' }],
  ['Too few groups', planted('wait'), { filter: 'step:7..8 task=t0' }],
  ['side "after"', planted('wait'), { before: 'step<3', after: 'step>99' }],
])('it cannot tell: %s', async (why, lines, query) => {
  expect((await scan(lines, query)).changes).toMatchObject({ rows: [], cannotTell: expect.stringContaining(why) });
});
