import { readFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { parquetMetadata } from 'hyparquet';
import { parquetWriteBuffer } from 'hyparquet-writer';
import { expect, test } from 'vitest';
import { exampleLines, projectPath, qwen3, read } from '../../../testing/fixtures';
import { openFile, testParquetFiles } from '../../../testing/parquet-files';
import { RECORDS } from '../../../testing/records';
import { exportParquet, ROWS_PER_GROUP } from '../../export/parquet';
import { concatBytes } from '../../support/bytes';
import { graphOf, pathTo } from '../../trace/graph';
import { valueAt } from '../../trace/node';
import { describeTrace } from '../../trace/summary';
import { hasTokens, totalReward } from '../../trace/trace';

const FOLDER = projectPath('src/testing/fixtures/parquet');
const fixture = (name) => new Uint8Array(readFileSync(`${FOLDER}/${name}.parquet`));
const tableOf = (columns) =>
  new Uint8Array(parquetWriteBuffer({ columnData: Object.entries(columns).map(([name, data]) => ({ name, data })) }));

testParquetFiles(() => FOLDER);

test('lists that are cut by the end of a page are joined, also after a skip', async () => {
  // The same table from pyarrow 17, with `write_batch_size=5`. Later versions end each page with a row.
  const shuffled = (ids) => ids.map((_, place) => ids[(place * 13 + 5) % ids.length]);
  const open = (name) => openFile(fixture(name), 'file', shuffled);
  expect(await open('pyarrow-17')).toEqual(await open('snappy'));
});

test("TRL's log has metrics and advantages, groups by prompt, and has no reward", async () => {
  const { traces, skipped } = await openFile(fixture('completions_00022'));
  expect([traces.length, skipped]).toEqual([32, []]);
  expect(new Set(traces.map(({ episode }) => episode.group)).size).toBe(4);
  expect(traces[0]).toMatchObject({ episode: { step: 22 }, advantage: expect.any(Number) });
  expect(Object.keys(traces[0].metrics)).toEqual(['correct', 'style']);
  expect(traces[0].nodes.map(({ message }) => message.role)).toEqual(['system', 'user', 'assistant']);
  expect(traces.map(totalReward)).toEqual(Array(32).fill(null));
});

test('a reward function named "reward" is not taken for the total', async () => {
  const file = tableOf({ step: [1n], prompt: ['Q'], completion: ['A'], reward: [1], style: [2], advantage: [0] });
  const [trace] = (await openFile(file)).traces;
  expect([trace.rewards, trace.metrics]).toEqual([{}, { reward: 1, style: 2 }]);
});

test("version 1 of ART's log is read from its columns", () => {
  const messages = [
    { role: 'user', content: 'Q', trainable: false },
    { role: 'assistant', tool_calls: '[{"id": "c", "function": {"name": "add"}}]', trainable: true },
  ];
  const [trace] = read({ group_index: 0, reward: 1, metrics: '{"a": 2}', logs: null, messages }).traces;
  expect(trace.metrics).toEqual({ a: 2 });
  expect(describeTrace(trace)).toMatchObject({ reward: 1, turns: 1, reply: { toolCalls: [{ name: 'add' }] } });
});

async function exported(traces) {
  const parts = [];
  const rollouts = traces.map((trace) => ({ trace, vocabulary: qwen3() }));
  for await (const part of exportParquet(rollouts, { leaveOut() {} })) parts.push(part);
  return concatBytes(parts);
}

const tokensOf = (trace) => ({
  id: trace.id,
  episode: { ...trace.episode, split: undefined, errors: [] },
  reward: totalReward(trace),
  counts: describeTrace(trace).branches,
  branches: graphOf(trace).leaves.map((leaf) =>
    pathTo(trace, leaf)
      .map((id) => trace.nodes[id])
      .flatMap((node) => Array.from(node.tokenIds, (id, at) => [id, node.mask[at], valueAt(node, 'logprobs', at)]))
      .join(),
  ),
});

test('our own export opens with the same branches, tokens and labels, across row groups', async () => {
  const length = ROWS_PER_GROUP - 9000;
  const long = { id: 'long', token_ids: Array(length).fill(7), mask: Array(length).fill(1) };
  const records = [RECORDS.minimal, long, ...exampleLines().map((line) => JSON.parse(line))];
  const written = records.flatMap((record) => read(record).traces).filter(hasTokens);
  const { traces, skipped } = await openFile(await exported(written));
  expect(skipped).toEqual([]);
  expect(traces.map(tokensOf)).toEqual(written.map(tokensOf));
});

test('an export that has lost rows is refused, not joined up', async () => {
  const columns = { trace: ['t', 't'], node: [0, 0], parent: [null, null], role: ['user', 'user'], token_id: [5, 6] };
  const { traces, skipped } = await openFile(tableOf({ ...columns, node_offset: [0, 2], branch_position: [0, 2] }));
  expect([traces, skipped]).toEqual([[], [expect.stringContaining('the rows of node 0 are incomplete')]]);
});

test.each([
  ['cut', fixture('snappy').subarray(0, 900), 'it may be cut off or still being written'],
  ['only begun', 'PAR1', 'it may be cut off or still being written'],
  ['in gzip', gzipSync(fixture('snappy')), 'compressed again; decompress it first'],
  ['empty', tableOf({ id: [] }), 'has no rows'],
  ['of something else', tableOf({ city: ['Oslo'] }), 'not a rollout in any known format: found keys city'],
])('a file that is %s names the cause', async (_name, file, cause) => {
  expect(await openFile(file)).toEqual({ traces: [], skipped: [expect.stringContaining(cause)] });
});

test('a corrupt row group costs only its own rows', async () => {
  const file = fixture('zstd');
  const start = Number(parquetMetadata(file.buffer).row_groups[1].columns[0].meta_data.dictionary_page_offset);
  const { traces, skipped } = await openFile(file.fill(255, start, start + 40));
  expect([traces.length, traces.at(-1).id]).toEqual([14, 'r23']);
  expect(skipped).toEqual([expect.stringContaining('rows 11 to 20 are corrupt')]);
});

test('a damaged file gives every row or says why not', async () => {
  const damage = fc.tuple(fc.constantFrom('snappy', 'zstd', 'gzip'), fc.nat(2000), fc.nat(255));
  const property = fc.asyncProperty(damage, async ([codec, place, byte]) => {
    const { traces, skipped } = await openFile(fixture(codec).fill(byte, place + 4, place + 5));
    expect(traces.length === 24 || skipped.length > 0).toBe(true);
  });
  await fc.assert(property, { seed: 3, numRuns: 60 });
});
