import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { exampleLines, indexOf, memorySource } from '../../testing/fixtures';
import { indentJson } from '../support/indent-json';
import { loadTrace } from './load-trace';
import { chooseTraceFiles, readRunSettings } from './run-files';
import { RunIndex } from './run-index';

const lines = exampleLines();
const IN_ORDER = { column: 'order', descending: false, grouped: true };
const rowsOf = async (run, order = {}) => (await run.rows({ ...IN_ORDER, ...order }, 0, 1000)).rows;

test('unreadable lines are skipped with their place and cause, and the rest loads', async () => {
  const deep = `{"nodes":${'['.repeat(300)}${']'.repeat(300)}}`;
  const run = await indexOf(
    `\ufeff${lines[0]}\r\n\r\nINFO started\n{"a":,}\n{"reward":1}\n${deep}\n${lines[1]}\n${lines[2].slice(0, 500)}`,
  );
  const { rollouts, skipped } = await run.info();
  expect(rollouts).toBe(2);
  expect(skipped.map(({ line, cause }) => `${line} ${cause}`)).toEqual([
    '3 not JSON: it starts "INFO started"',
    expect.stringMatching(/^4 not valid JSON/),
    expect.stringMatching(/^5 not a rollout in any known format: found keys reward/),
    '6 JSON is nested more than 256 levels deep',
    expect.stringMatching(/^8 the last line is cut off after 500 B/),
  ]);
});

test('a trace is loaded by reading only its own bytes, even when ids repeat', async () => {
  const source = memorySource(`${[...lines, lines[4]].join('\n')}\n`);
  const reads = [];
  const run = new RunIndex('run', {
    name: 'run',
    configs: [],
    traces: [{ ...source, read: (...range) => reads.push(range) && source.read(...range) }],
  });
  await run.ready();
  const [first, again] = (await rowsOf(run)).filter((row) => row.kind === 'rollout' && row.task === 'bpe_drift');
  expect(again.id).toBe(`${first.id}~41`);
  reads.length = 0;
  const record = await run.record(again.id);
  expect([record.line, reads.map(([start, end]) => end - start)]).toEqual([40, [Buffer.byteLength(lines[4])]]);
  expect(loadTrace(record, again.id).nodes).toHaveLength(10);
  expect(() => loadTrace({ ...record, bytes: Buffer.from(lines[0]) }, again.id)).toThrow(
    'has changed since it was opened',
  );
});

describe('filters', async () => {
  const run = await indexOf(lines.join('\n'));
  const all = await rowsOf(run, { grouped: false });

  test.each([
    ['reward<0.5', (row) => row.reward !== null && row.reward < 0.5],
    ['reward >= 1 forks>0', (row) => row.reward >= 1 && row.forks > 0],
    ['reward:none', (row) => row.reward === null],
    ['turns:2..3 -truncated:true', (row) => row.turns >= 2 && row.turns <= 3 && !row.truncated],
    ['meanLogprob<-0.2', (row) => row.meanLogprob !== null && row.meanLogprob < -0.2],
    ['task:WORD', (row) => row.task.includes('word')],
    ['task="tool_calls"', (row) => row.task === 'tool_calls'],
    ['reasoning ok!=false', (row) => row.task.includes('reasoning')],
    ['correct=0', (row) => row.metrics.correct === 0],
    ['zeroAdvantage:true', (row) => row.zeroAdvantage],
  ])('%s', async (filter, passes) => {
    const expected = all.filter(passes).map(({ id }) => id);
    expect(expected.length).toBeGreaterThan(0);
    expect(expected.length).toBeLessThan(all.length);
    expect(await run.matching(filter)).toEqual(expected);
  });

  test('a term that cannot be read is named', async () => {
    await expect(run.matching('rewrd<1')).rejects.toThrow('There is no column "rewrd". There are: order');
    await expect(run.matching('reward<high')).rejects.toThrow('"reward<high" needs a number after <');
  });
});

describe('rows', () => {
  test('groups stay together, ranked by their mean', async () => {
    const rows = await rowsOf(await indexOf(lines.slice(22, 38).join('\n')), { column: 'reward', descending: true });
    expect(rows.map((row) => row.kind[0]).join('')).toBe('grrrr'.repeat(4));
    const means = rows.filter((row) => row.kind === 'group').map((row) => row.meanReward);
    expect(means).toEqual(means.toSorted((a, b) => b - a));
  });

  test.each([true, false])('unscored rollouts sort last (descending: %s)', async (descending) => {
    const rows = await rowsOf(await indexOf(lines.join('\n')), { column: 'reward', descending, grouped: false });
    expect(rows.slice(-3).map((row) => row.reward)).toEqual([null, null, null]);
  });
});

test('run folders of every layout give their traces and model', async () => {
  expect(
    chooseTraceFiles(['b/10/results.jsonl', 'b/9/traces.jsonl', 'logs/traces.jsonl', 'metrics.jsonl']).map(
      ({ path }) => path,
    ),
  ).toEqual(['b/9/traces.jsonl', 'b/10/results.jsonl']);
  const toml = memorySource('model = "alias"\n[client]\nrenderer_model_name = "org/model"\n', 'config.toml');
  expect((await readRunSettings([toml])).settings).toEqual({ model: 'alias', rendererModel: 'org/model' });
});

test('indenting keeps every value exactly as written', () => {
  expect(indentJson('{"seed":12345678901234567890,"a":[1.0,-0.0]}')).toBe(
    '{\n  "seed": 12345678901234567890,\n  "a": [1.0, -0.0]\n}',
  );
  const property = fc.property(
    fc.json(),
    (text) => void expect(JSON.parse(indentJson(text))).toEqual(JSON.parse(text)),
  );
  fc.assert(property, { seed: 9, numRuns: 500 });
});
