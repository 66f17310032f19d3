import { parquetMetadata, parquetReadObjects } from 'hyparquet';
import { describe, expect, test } from 'vitest';
import { capture, commitResponse } from '../../testing/captures';
import { exampleEpisode, exampleLines, exampleTrace, indexOf, qwen3, read } from '../../testing/fixtures';
import { jsonLines, longEpisode } from '../../testing/generate';
import { jsonLinesIn } from '../../testing/processes';
import { sum } from '../support/lists';
import { countBranches } from '../trace/graph';
import { EXPORTERS, exportSelection } from '.';
import { exportFileName } from './formats';
import { ROWS_PER_GROUP } from './parquet';
import { emptyReport } from './report';
import { writeEpisode } from './verifiers';

const episodes = () => exampleLines().map((line) => JSON.parse(line));
const rolloutsIn = (records) => records.map(read).flatMap(({ traces, emptyEpisode }) => emptyEpisode ?? traces);
const plain = () => exampleEpisode('linear_multi_turn');

async function gather(chunks) {
  const parts = [];
  for await (const chunk of chunks) parts.push(chunk);
  const bytes = Buffer.concat(parts);
  return {
    text: bytes.toString(),
    lines: () => jsonLinesIn(bytes.toString()),
    file: new Uint8Array(bytes).buffer,
  };
}

async function exportFile(format, records, vocabulary) {
  const run = await indexOf(typeof records === 'string' ? records : jsonLines(records));
  const report = emptyReport();
  const job = { run, format, report, ids: await run.matching(''), findModel: async () => ({ vocabulary }) };
  return { ...(await gather(exportSelection(job))), report };
}

async function exportTraces(format, traces, metrics = []) {
  const remarks = [];
  const remark = (_id, text) => remarks.push(text);
  const context = { metrics, leaveOut: remark, note: remark };
  const rollouts = traces.map((trace) => ({ trace }));
  return { ...(await gather(EXPORTERS[format](rollouts, context))), remarks };
}

describe('verifiers', () => {
  test('every example comes back as the same trace, with its record or without', async () => {
    const before = rolloutsIn(episodes());
    const { lines, report } = await exportFile('verifiers', episodes());
    expect(rolloutsIn(lines())).toEqual(before);
    expect(lines().map(({ traces }) => traces.length)).toEqual(episodes().map(({ traces }) => traces.length));
    expect(report).toMatchObject({ done: true, read: before.length, leftOut: 0 });
    const alone = before.map((trace) => JSON.parse(JSON.stringify(writeEpisode([trace]))));
    expect(rolloutsIn(alone)).toEqual(before);
  });

  test('leaves the failure of a whole episode on the episode', async () => {
    const failed = { ...plain(), ok: false, errors: [{ type: 'EnvError', message: 'finalize() raised' }] };
    const [written] = (await exportFile('verifiers', [failed])).lines();
    expect(written).toMatchObject({ ok: false, errors: failed.errors, traces: [{ ok: true }] });
  });

  test('keeps an episode without traces, and does not merge one that was written twice', async () => {
    const failed = { id: 'failed', ok: false, errors: [{ type: 'SandboxError', message: 'no boot' }], traces: [] };
    const { lines } = await exportFile('verifiers', [failed, plain(), plain()]);
    expect(lines()[0]).toMatchObject(failed);
    expect(lines().map(({ traces }) => traces.length)).toEqual([0, 1, 1]);
  });

  test('keeps task data and info exactly, and nothing private from the config', async () => {
    const episode = plain();
    const [trace] = episode.traces;
    trace.task.data.seed = 'BIG';
    trace.info = { verdict: 'fine' };
    trace.agent.runtime = { env: { TOKEN: 'hush' } };
    trace.agent.config.client = { base_url: 'http://u:hush@h', headers: { a: 'hush' }, renderer_model_name: 'Q' };
    trace.agent.config.harness.env = { KEY: 'hush' };
    trace.agent.config.sampling.extra_headers = { a: 'hush' };
    trace.calls[0].sampling.extra_body = { api_key: 'hush', top_k: 5 };
    const { text, lines } = await exportFile('verifiers', jsonLines([episode]).replace('"BIG"', '9007199254740993'));
    expect(text).not.toContain('hush');
    expect(text).toContain('"seed":9007199254740993');
    expect(lines()[0].traces[0]).toMatchObject({
      info: { verdict: 'fine' },
      agent: { config: { client: { renderer_model_name: 'Q' } } },
      calls: [{ sampling: { extra_body: { top_k: 5 } } }, {}, {}],
    });
  });

  test('never writes zero for an absent value', async () => {
    const episode = plain();
    const reply = episode.traces[0].nodes[2];
    reply.advantages = reply.logprobs.map((_, position) => (position ? 1 : null));
    reply.logprobs.splice(0, 2, null, 0);
    const { lines, report } = await exportFile('verifiers', [episode]);
    const written = lines()[0].traces[0].nodes[2];
    expect(written.logprobs.slice(0, 2)).toEqual([-9999, 0]);
    expect(written).not.toHaveProperty('advantages');
    expect(report.remarkCount).toBe(2);
  });
});

describe('samples', () => {
  test('train each sampled token once, as the branch counts say', async () => {
    const of = async (split) =>
      (
        await exportFile(
          'samples',
          episodes().filter(({ run }) => run.type === split),
        )
      ).lines();
    const samples = [...(await of('eval')), ...(await of('train'))];
    const inOrder = rolloutsIn(episodes()).toSorted((a, b) => a.episode.split.localeCompare(b.episode.split));
    const expected = inOrder.flatMap((trace) =>
      countBranches(trace).flatMap(({ tokens, trained }, branch) =>
        trained ? [[`${trace.id}/${branch}`, tokens, tokens, tokens, trained]] : [],
      ),
    );
    const lengths = (sample) => [sample.token_ids.length, sample.mask.length, sample.logprobs.length];
    expect(samples.map((sample) => [sample.id, ...lengths(sample), sum(sample.mask, Number)])).toEqual(expected);
  });

  test('leave evaluation out, and say so once', async () => {
    const { lines, report } = await exportFile('samples', episodes());
    const training = rolloutsIn(episodes()).filter(({ episode }) => episode.split === 'train');
    expect([...new Set(lines().map(({ trace }) => trace))]).toEqual(training.map(({ id }) => id));
    expect(report).toMatchObject({
      leftOut: 24,
      remarks: ['Left out of the training samples: 24 evaluation rollouts.'],
    });
  });

  test('mask a shared reply and its loss weights out of the later branch', async () => {
    const node = (parent, id, more) => ({ parent, message: { role: 'user' }, token_ids: [id], mask: [false], ...more });
    const reply = (parent, id) =>
      node(parent, id, { mask: [true], logprobs: [-id], advantages: [0], loss_weights: { rl: [2] } });
    const nodes = [node(undefined, 1), reply(0, 2), reply(1, 3), reply(1, 4), node(1, 5)];
    const common = { reward: null, advantages: [null, 0, 0] };
    expect((await exportFile('samples', [{ id: 't', nodes }])).lines()).toMatchObject([
      { ...common, token_ids: [1, 2, 3], mask: [false, true, true], loss_weights: { rl: [null, 2, 2] } },
      { ...common, logprobs: [null, -2, -4], mask: [false, false, true], loss_weights: { rl: [null, 0, 2] } },
    ]);
  });

  test('say when the prompt ids were derived', async () => {
    const trace = exampleTrace('linear_multi_turn');
    trace.nodes[2].provenance = { promptIds: 'derived' };
    expect((await exportTraces('samples', [trace])).lines()).toMatchObject([{ prompt_ids: 'derived' }]);
  });

  test('refuse to be an empty file', async () => {
    const episode = plain();
    episode.traces[0].ok = false;
    await expect(exportFile('samples', [episode])).rejects.toThrow('every rollout was left out');
  });
});

test.each([
  ['ids are unknown', (trace) => trace.nodes[2].tokenIds.fill(-1, 4, 5)],
  ['never sent', (trace) => Object.assign(trace.nodes[2], { missing: { count: 1, gaps: [] } })],
  ['no mask', (trace) => Object.assign(trace.nodes[2], { mask: undefined })],
  ['parent could not be read', (trace) => trace.problems.push({ path: 'nodes[2].parent', message: '' })],
  ['prompt ids were not recorded', (trace) => Object.assign(trace, recordedWithoutPrompt())],
])('a trace is kept from trainers for "%s"', async (cause, damage) => {
  const trace = exampleTrace('linear_multi_turn');
  damage(trace);
  expect(await exportTraces('samples', [trace])).toMatchObject({ text: '', remarks: [expect.stringContaining(cause)] });
  expect(writeEpisode([trace]).traces[0].agent.trainable).toBe(false);
  const [row] = await parquetReadObjects(await exportTraces('parquet', [trace]));
  expect(row.exact).toBe(false);
});

const recordedWithoutPrompt = () => commitResponse(undefined, capture('llama/chat-logprobs')).trace;

describe('CSV', () => {
  test('has a row for each rollout, with empty cells for absent values', async () => {
    const [scored, bare] = [plain(), { id: 'bare', nodes: [{ message: { role: 'user', content: 'Hi' } }] }];
    scored.traces[0].metrics = { loss: -0.5 };
    const { text } = await exportTraces('csv', rolloutsIn([scored, bare]), ['loss', 'correct']);
    const [header, ...rows] = text
      .trimEnd()
      .split('\r\n')
      .map((line) => line.replaceAll('"', '').split(','));
    expect(rows.map((row) => Object.fromEntries(row.map((cell, column) => [header[column], cell])))).toMatchObject([
      { reward: '1', tokens: '105', trained: '34', 'metrics.loss': '-0.5', 'metrics.correct': '1' },
      { id: 'bare', reward: '', tokens: '', trained: '', 'metrics.loss': '' },
    ]);
  });

  test.each([
    ['=1+1', `"'=1+1"`],
    ['  @SUM(A1)', `"'  @SUM(A1)"`],
    ['-2+3', `"'-2+3"`],
    ['＝1', `"'＝1"`],
    ['\tx', `"'\tx"`],
    ['a;=1\n+2', `"a;'=1\n'+2"`],
    ['a",=1', '"a"",=1"'],
    ['a-b = c', '"a-b = c"'],
  ])('keeps %j as text', async (id, cell) => {
    const { text } = await exportTraces('csv', [{ ...exampleTrace('linear_multi_turn'), id }]);
    expect(text).toContain(`\r\n${cell},`);
  });
});

describe('Parquet', () => {
  test('has each stored token once, and bytes that spell the text', async () => {
    const { file } = await exportFile('parquet', episodes(), qwen3());
    const rows = await parquetReadObjects({ file, utf8: false });
    const traces = rolloutsIn(episodes());
    const ids = traces.flatMap(({ nodes }) => nodes.flatMap((node) => [...node.tokenIds]));
    expect(rows.map((row) => row.token_id)).toEqual(ids);
    expect(Buffer.concat(rows.map((row) => row.token_bytes)).equals(qwen3().decode(ids))).toBe(true);
    expect(sum(rows, (row) => Number(row.trained))).toBe(sum(traces.flatMap(countBranches), ({ trained }) => trained));
    expect(rows[0]).toMatchObject({ token_text: '<|im_start|>', parent: null, logprob: null, sampled: false });
    expect(rows.some((row) => row.token_text === null)).toBe(true);
  });

  test('writes a row group before it reads further', async () => {
    const [trace] = read(longEpisode('long', 40_000)).traces;
    let taken = 0;
    async function* rollouts() {
      while (taken < 4) yield { trace: { ...trace, id: `${++taken}` } };
    }
    const takenAt = [];
    const chunks = [];
    for await (const chunk of EXPORTERS.parquet(rollouts(), {})) {
      takenAt.push(taken);
      chunks.push(chunk);
    }
    expect(takenAt).toEqual([2, 4, 4, 4]);
    const sizes = parquetMetadata((await gather(chunks)).file).row_groups.map((group) => Number(group.num_rows));
    expect(sizes).toEqual([ROWS_PER_GROUP, ROWS_PER_GROUP, 160_000 - 2 * ROWS_PER_GROUP]);
  });
});

test("a run's name cannot break out of the file name", () => {
  expect(exportFileName('../a"\r\nb.jsonl.zst', 'csv')).toBe('a-b-export.csv');
});
