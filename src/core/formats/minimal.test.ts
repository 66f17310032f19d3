import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import * as z from 'zod/mini';
import { indexOf, projectPath } from '../../testing/fixtures';
import { column, imported, outline, problemPaths, traceOf } from '../../testing/inspection';
import { RECORDS } from '../../testing/records';
import { loadTrace } from '../runs/load-trace';
import { messageText } from '../trace/message';
import { summarise } from '../trace/summary';
import { MINIMAL_FIELDS, minimalJsonSchema } from './minimal-schema';

const { minimal } = RECORDS;

test('each sampled run is a turn, and filler outside the mask is no logprob', () => {
  const trace = traceOf(minimal);
  expect(outline(trace)).toEqual(['system S', 'user Q 1,2', 'assistant* One 3,4', 'user Again 5', 'assistant* Two 6']);
  expect(column(trace, 'logprobs')).toEqual([null, null, -1, 0, null, -2]);
  expect(trace.nodes[1].provenance).toEqual({ promptIds: 'recorded', spans: 'derived' });
  expect(summarise(trace)).toMatchObject({ id: 'line-1', reward: null, advantage: null, problems: 0 });
});

test('the other spellings, with a logprob for each masked token, give the same tokens', () => {
  const trace = traceOf({ input_ids: minimal.token_ids, loss_mask: minimal.mask.map(Boolean), logprobs: [-1, 0, -2] });
  expect(outline(trace)).toEqual(['prompt 1,2', 'assistant* 3,4', 'prompt 5', 'assistant* 6']);
  expect(column(trace, 'logprobs')).toEqual(column(traceOf(minimal), 'logprobs'));
});

test('the optional fields reach the table', () => {
  const place = { id: 'r1', reward: 0, advantage: -1, group: 'g', task: 't', step: 3, metrics: { tools: 2 } };
  const call = { model: 'm', sampling: { temperature: 0 } };
  const trace = traceOf({ ...minimal, ...place, ...call, finish_reason: 'length', trainer_logprobs: [-1, 0, -2] });
  expect(summarise(trace)).toMatchObject({ ...place, truncated: true, mismatch: 0 });
  expect(trace.calls).toMatchObject([{ finishReason: undefined }, { ...call, finishReason: 'length' }]);
});

test.each([
  [{ logprobs: [-1, -2] }, ['logprobs']],
  [{ mask: [0, 1] }, ['mask', 'logprobs', 'messages']],
  [{ messages: minimal.messages.slice(0, 3) }, ['messages']],
  [{ reward: 'high' }, ['reward']],
])('%j is left out and reported, and every id stays', (change, paths) => {
  const trace = traceOf({ ...minimal, ...change });
  expect(problemPaths(trace)).toEqual(paths);
  expect(trace.nodes.flatMap((node) => [...node.tokenIds])).toEqual(minimal.token_ids);
});

test('an assistant message in the prompt of a single reply is not a turn', () => {
  const trace = traceOf({ ids: [1, 2], mask: [0, 1], messages: minimal.messages.slice(1) });
  expect(outline(trace)).toEqual(['user Q', 'assistant One', 'user Again 1', 'assistant* Two 2']);
});

test('rollouts group by their prompt ids unless told otherwise', () => {
  const groupOf = (ids) => traceOf({ ids, mask: [0, 0, 1] }).episode.group;
  expect(groupOf([1, 2, 3])).toBe(groupOf([1, 2, 4]));
  expect(groupOf([1, 2, 3])).not.toBe(groupOf([2, 1, 3]));
});

test('text in place of ids is refused with its place', () => {
  expect(() => traceOf({ ...minimal, token_ids: [1, 'the'] })).toThrow('token_ids[1]: expected a token id');
});

test.each([
  ['each sampled token', (sampled) => sampled],
  ['each token', ([a, b, c]) => [null, null, a, b, null, c]],
])('every column and the alternatives can be given for %s', (_, laidOut) => {
  const trace = traceOf({
    ...minimal,
    entropies: laidOut([0.5, 0, 2]),
    reference_logprobs: laidOut([-3, null, -4]),
    advantages: laidOut([1, 1, -0.5]),
    weight_versions: laidOut([7, '8', null]),
    loss_weights: { rl: laidOut([1, 0, 2]) },
    top_logprobs: laidOut([
      [
        [9, -2],
        [3, -1],
      ],
      null,
      [[6, -2]],
    ]),
  });
  expect(column(trace, 'entropies')).toEqual([null, null, 0.5, 0, null, 2]);
  expect(column(trace, 'referenceLogprobs')).toEqual([null, null, -3, null, null, -4]);
  expect(column(trace, 'advantages')).toEqual([null, null, 1, 1, null, -0.5]);
  const [first, second] = trace.nodes.filter((node) => node.sampled);
  expect(first.alternatives).toMatchObject([
    [
      { tokenId: 3, logprob: -1 },
      { tokenId: 9, logprob: -2 },
    ],
    undefined,
  ]);
  expect(second.alternatives).toMatchObject([[{ tokenId: 6 }]]);
  expect([...first.lossWeights.rl, ...second.lossWeights.rl]).toEqual([1, 0, 2]);
  expect(first.weightVersions.map(({ version }) => version)).toEqual(['7', '8']);
  expect(second.weightVersions).toEqual([]);
  expect(summarise(trace)).toMatchObject({ advantage: 0.5, problems: 0 });
});

test('tools, split and info are kept', () => {
  const tools = [{ type: 'function', function: { name: 'add' } }];
  const trace = traceOf({ ...minimal, tools, split: 'validation', info: { answer: [4] } });
  expect(trace).toMatchObject({ tools: [{ name: 'add' }], episode: { split: 'eval' }, info: { answer: [4] } });
  expect(traceOf({ ...minimal, info: 'a note' }).info).toEqual({ info: 'a note' });
});

test.each([
  [{ split: 'holdout' }, 'split'],
  [{ top_logprobs: [[], []] }, 'top_logprobs'],
  [{ alternatives: [[['the', -1]], [], []] }, 'alternatives[0][0][0]'],
  [{ loss_weights: { rl: [1] } }, 'loss_weights.rl'],
  [{ tools: ['add'] }, 'tools[0]'],
])('%j is reported', (change, path) => {
  expect(problemPaths(traceOf({ ...minimal, ...change }))).toEqual([path]);
});

test('a task is named by the text of its prompt, and never by a reply', () => {
  const taskOf = (record) => traceOf({ ids: [1, 2], mask: [0, 1], ...record }).episode.task;
  const [system, question, reply, again] = minimal.messages;
  expect(taskOf({ messages: [system, question, reply] })).toMatch(/^Q #\w+$/);
  expect(taskOf({ messages: [system, question, reply] })).toBe(taskOf({ prompt: [system, question] }));
  expect(taskOf({ messages: [question, reply, again, reply] })).toMatch(/^Again #/);
  expect(taskOf({ prompt: 'What is 2 + 2?' })).toMatch(/^What is 2 \+ 2\? #/);
  for (const messages of [undefined, [system], [reply]]) expect(taskOf({ messages })).toMatch(/^prompt #/);
});

test('keys that were not read are listed', () => {
  expect(imported(minimal).ignoredKeys).toEqual([]);
  const extra = { rewards: 1, loss_mask: minimal.mask, task: { id: 1 }, prompt: 'Q', empty: null };
  expect(imported({ ...minimal, ...extra }).ignoredKeys).toEqual(['rewards', 'loss_mask', 'task', 'prompt']);
});

test('a run names each ignored key once', async () => {
  const lines = [{ rewards: 1 }, { rewards: 0, seed: 3 }, {}].map((extra) => JSON.stringify({ ...minimal, ...extra }));
  expect(await (await indexOf(lines.join('\n'))).info()).toMatchObject({
    rollouts: 3,
    skippedCount: 0,
    ignoredKeys: ['rewards', 'seed'],
  });
});

test("the logger's output from three steps of TRL, with a random model, opens and fits the schema", async () => {
  const text = readFileSync(projectPath('src/testing/fixtures/trainers/trl/process-0.jsonl'), 'utf8');
  expect(await (await indexOf(text)).info()).toMatchObject({ rollouts: 12, groups: 3, ignoredKeys: [] });
  const records = text
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
  for (const record of records) {
    expect(z.strictObject(MINIMAL_FIELDS).safeParse(record).error).toBeUndefined();
    expect(problemPaths(traceOf(record))).toEqual([]);
  }
  expect(traceOf(records[0])).toMatchObject({
    episode: { step: 1, split: 'train', task: expect.stringMatching(/^Why does ice float\? #/) },
    info: { answer: 19 },
  });
});

test("TRL's own log of those steps holds the same replies", async () => {
  const replies = async (file) => {
    const run = await indexOf(readFileSync(projectPath(`src/testing/fixtures/trainers/trl/${file}`)));
    const traces = await Promise.all(
      (await run.matching('step:1')).map(async (id) => loadTrace(await run.record(id), id)),
    );
    return traces.map(({ nodes, metrics }) => [messageText(nodes.at(-1).message), metrics.parity]).sort();
  };
  expect(await replies('completions_00001.parquet')).toEqual(await replies('process-0.jsonl'));
});

test('the published JSON Schema matches the reader (update it with `npx vitest run -u`)', async () => {
  await expect(`${JSON.stringify(minimalJsonSchema(), null, 2)}\n`).toMatchFileSnapshot(
    projectPath('rollout.schema.json'),
  );
});

const CHECKED = Object.keys(MINIMAL_FIELDS).filter((key) => !['token_ids', 'info'].includes(key));

test.each(CHECKED)('%s is documented, and a value that the schema refuses is never dropped in silence', (key) => {
  expect(MINIMAL_FIELDS[key].safeParse([[1]]).success).toBe(false);
  const { traces, ignoredKeys } = imported({ token_ids: [1, 2], mask: [0, 1], [key]: [[1]] });
  expect([...problemPaths(traces[0]), ...ignoredKeys]).toEqual([expect.stringContaining(key)]);
  expect(readFileSync(projectPath('docs/formats.md'), 'utf8')).toContain(`\`${key}\``);
});
