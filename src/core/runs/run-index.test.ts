import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { exampleLines, indexOf, memorySource } from '../../testing/fixtures';
import { indentJson } from '../support/indent-json';
import { readLines } from './lines';
import { loadTrace } from './load-trace';
import { chooseTraceFiles, readRunSettings } from './run-files';
import { RunIndex } from './run-index';

const lines = exampleLines();
const IN_ORDER = { column: 'order', descending: false, grouped: true };
const rowsOf = async (run, order = {}) => (await run.rows({ ...IN_ORDER, ...order }, 0, 1000)).rows;

test('lines and their offsets are the same whatever the size of the reads', async () => {
  const line = fc.string({ unit: fc.constantFrom('a', 'é', '\u2028', '\r', ' ') });
  const property = fc.asyncProperty(fc.array(line), fc.integer({ min: 1, max: 9 }), async (written, step) => {
    const whole = memorySource(written.join('\n'));
    const found = [];
    for await (const { number, start, end, bytes } of readLines({
      ...whole,
      read: (start, end) => whole.read(start, Math.min(end, start + step)),
    })) {
      expect(Buffer.from(bytes)).toEqual(await whole.read(start, end));
      found.push([number, Buffer.from(bytes).toString()]);
    }
    expect(found).toEqual(written.map((text, i) => [i + 1, text]).filter(([, text]) => /[^ \r]/.test(text)));
  });
  await fc.assert(property, { seed: 8 });
});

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
    expect.stringMatching(/^5 not a verifiers v1 record.*found keys reward/),
    '6 JSON is nested more than 256 levels deep',
    expect.stringMatching(/^8 the last line is cut off after 500 B/),
  ]);
});

test('a record over 256 MiB is skipped, and the next one loads', async () => {
  const [huge, tail] = [257 * 2 ** 20, Buffer.from(`\n${lines[0]}\n`)];
  const filler = Buffer.alloc(2 ** 20, 'x');
  const read = async (start, end) =>
    start < huge ? filler.subarray(0, end - start) : tail.subarray(start - huge, end - huge);
  const run = new RunIndex('run', {
    name: 'run',
    traces: [{ name: 'big', size: huge + tail.length, read }],
    configs: [],
  });
  await run.done;
  expect(await run.info()).toMatchObject({
    rollouts: 1,
    skipped: [{ line: 1, cause: expect.stringContaining('over the limit of 256 MiB') }],
  });
});

test('a trace is loaded by reading only its own bytes, even when ids repeat', async () => {
  const source = memorySource(`${[...lines, lines[4]].join('\n')}\n`);
  const reads = [];
  const run = new RunIndex('run', {
    name: 'run',
    configs: [],
    traces: [{ ...source, read: (...range) => reads.push(range) && source.read(...range) }],
  });
  await run.done;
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
  expect(chooseTraceFiles(['b/10/results.jsonl', 'b/9/traces.jsonl', 'logs/traces.jsonl', 'metrics.jsonl'])).toEqual([
    'b/9/traces.jsonl',
    'b/10/results.jsonl',
  ]);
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
