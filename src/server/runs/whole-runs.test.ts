import { appendFileSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { loadTrace } from '../../core/runs/load-trace';
import { findRunFiles } from '../../core/runs/open-run';
import { RunIndex } from '../../core/runs/run-index';
import { valueAt } from '../../core/trace/node';
import { exampleEpisode, exampleLines } from '../../testing/fixtures';
import { jsonLines, longEpisode, makeEpisode, makeNode } from '../../testing/generate';
import { launchApp, runCli, tempFolder } from '../../testing/processes';
import { framesOf, withSeekTable, zstdFrame, zstdRun } from '../../testing/zstd';
import { specOfPath } from './find-files';
import { openPath } from './open-path';
import { nodePlatform } from './platform';

const FLAT = { column: 'order', descending: false, grouped: false, filter: '' };
const rowsOf = async (run) => (await run.rows(FLAT, 0, 1000)).rows;
const idsOf = async (run) => (await rowsOf(run)).map(({ id }) => id);
const traceOf = async (run, id) => loadTrace(await run.record(id), id);
const small = (id, more = {}) => ({
  ...makeEpisode(id, [makeNode(undefined, 'user', 6), makeNode(0, 'assistant', 8)]),
  ...more,
});
const episodes = (...ids) => jsonLines(ids.map((id) => small(id)));

async function open(path, cache = tempFolder()) {
  const run = await openPath({ id: 'run', path }, cache, false);
  await run.measured();
  return run;
}

function write(path, content) {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
}

describe('prime-rl', () => {
  test('per-step folders are read in numeric order, and the copy that was trained on replaces the one that arrived', async () => {
    const scored = small('b');
    scored.traces[0].nodes[1].advantages = Array(5).fill(0.5);
    const steps = 'run_default/rollouts/step';
    const run = await open(
      tempFolder({
        [`${steps}_9/train/all/traces.jsonl`]: episodes('a', 'b'),
        [`${steps}_10/train/all/traces.jsonl`]: episodes('c'),
        [`${steps}_10/train/effective/traces.jsonl`]: jsonLines([scored]),
        [`${steps}_10/train_rollouts.bin`]: 'batch',
        'metrics.jsonl': '{"step":1}\n',
        'configs/attempt_1/resolved/orchestrator.json':
          '{"model":{"name":"org/model"},"client":{"headers":{"key":"secret"}}}',
      }),
    );
    expect((await rowsOf(run)).map(({ id, step, advantage }) => [id, step, advantage])).toEqual([
      ['a', 9, null],
      ['b', 10, 0.5],
      ['c', 10, null],
    ]);
    expect(await run.info()).toMatchObject({ skippedCount: 0, settings: { rendererModel: 'org/model' } });
    expect((await run.steps('')).steps).toMatchObject([
      { step: 9, rollouts: 1, reward: 1, sampled: 5, mismatch: null },
      { step: 10, rollouts: 2 },
    ]);
  });

  test('annotations fold onto the sampled tokens, and nulls over a shared node erase nothing', async () => {
    const nodes = [
      makeNode(undefined, 'user', 5),
      makeNode(0, 'assistant', 5),
      makeNode(1, 'assistant', 5),
      makeNode(1, 'assistant', 5),
    ];
    const over = (...values) => values.flatMap((value) => [null, null, null, value, value]);
    const root = 'monitors/file/traces';
    const run = await open(
      tempFolder({
        [`${root}/stream/00000.jsonl.zst`]: withSeekTable(
          framesOf(jsonLines([makeEpisode('t', nodes), small('plain')]), 300),
        ),
        [`${root}/stream.index.jsonl`]: '{"line":1,"chunk":0,"offset":0,"trace_ids":["t"]}\n',
        [`${root}/annotations/orchestrator/00000.jsonl`]: jsonLines([
          {
            version: 1,
            trace_id: 't',
            info: { advantage: 2, ship: { step: 7 }, dispatch: { step: 5 } },
            branches: [
              { index: 0, advantages: Array(15).fill(2) },
              { index: 9, advantages: [1] },
            ],
          },
        ]),
        [`${root}/annotations/trainer/00000.jsonl.zst`]: zstdFrame(
          Buffer.from(
            jsonLines([
              {
                trace_id: 't',
                branches: [
                  { index: 0, trainer_logprobs: over(null, -1, -2), entropies: over(null, 3, 3).slice(0, 12) },
                ],
              },
              { trace_id: 't', branches: [{ index: 1, trainer_logprobs: over(null, null, -4) }] },
            ]),
          ),
        ),
      }),
    );
    const trace = await traceOf(run, 't');
    const column = (name) => trace.nodes.map((node) => valueAt(node, name, 4));
    expect([column('trainerLogprobs'), column('entropies'), column('advantages')]).toEqual([
      [undefined, -1, -2, -4],
      [undefined, 3, undefined, undefined],
      [undefined, 2, 2, undefined],
    ]);
    expect(await rowsOf(run)).toMatchObject([
      { advantage: 2, mismatch: expect.any(Number), metrics: { staleness: 2 } },
      { advantage: null, mismatch: null },
    ]);
    expect((await run.info()).skippedCount).toBe(0);
  });

  test('a run is followed through a live trace, a torn line, a rollover and late annotations, and rows keep their place', async () => {
    const folder = tempFolder({ 'monitors/file/traces/stream/00000.jsonl': episodes('a') });
    const at = (path) => `${folder}/monitors/file/traces/${path}`;
    const run = await open(folder);
    const look = async () => {
      await run.refresh();
      await run.measured();
      return [await idsOf(run), (await run.info()).skippedCount];
    };
    const [user, reply] = small('b').traces[0].nodes;

    write(
      at('live/b.jsonl'),
      jsonLines([
        { trace: 'b', open: { id: 'b' }, dispatch: { step: 3, env: 'e' } },
        { trace: 'b', pending: [user.message] },
      ]),
    );
    expect(await look()).toEqual([['a', 'b'], 0]);
    expect((await traceOf(run, 'b')).nodes).toHaveLength(1);
    appendFileSync(at('live/b.jsonl'), `${jsonLines([{ trace: 'b', nodes: [user, reply] }])}{"trace":"b","no`);
    appendFileSync(at('stream/00000.jsonl'), episodes('c').slice(0, 50));
    expect(await look()).toEqual([['a', 'b'], 1]);
    expect((await rowsOf(run))[1]).toMatchObject({
      step: 3,
      turns: 1,
      tokens: 14,
      reward: null,
      outcome: 'in progress',
    });

    appendFileSync(at('stream/00000.jsonl'), episodes('c').slice(50) + episodes('b'));
    rmSync(at('live/b.jsonl'));
    expect(await look()).toEqual([['a', 'b', 'c'], 0]);
    const { version } = await run.findRow('a', FLAT);

    write(at('stream/00000.jsonl.zst'), withSeekTable(framesOf(readFileSync(at('stream/00000.jsonl')), 500)));
    rmSync(at('stream/00000.jsonl'));
    write(at('stream/00001.jsonl'), episodes('d'));
    expect((await traceOf(run, 'c')).id).toBe('c');
    write(
      at('annotations/o/00000.jsonl'),
      jsonLines([{ version: 1, trace_id: 'b', info: { advantage: -1 }, branches: [] }]),
    );
    expect(await look()).toEqual([['a', 'b', 'c', 'd'], 0]);
    expect([(await run.findRow('a', FLAT)).version, (await rowsOf(run))[1]]).toMatchObject([
      version,
      { reward: 1, advantage: -1 },
    ]);
  });
});

test('a replaced file loses the rows that are gone, and the rest keep their order', async () => {
  const folder = tempFolder({ 'traces.jsonl': episodes('a', 'b', 'c') });
  const run = await open(folder);
  write(`${folder}/traces.jsonl`, episodes('x', 'c', 'y', 'a'));
  await run.refresh();
  expect(await idsOf(run)).toEqual(['a', 'c', 'x', 'y']);
  expect((await traceOf(run, 'a')).id).toBe('a');
});

describe('a run too large to parse at once', () => {
  const bulk = jsonLines(Array.from({ length: 9 }, (_, each) => longEpisode(`long-${each}`, 120_000)));
  const broken = longEpisode('broken', 2000);
  broken.traces[0].nodes[1].token_ids[2] = 0.5;
  const content = `${bulk}${exampleLines().join('\n')}\n${jsonLines([broken])}`;

  /** How many bytes opening the run takes from its files. */
  async function reopen(folder, cache) {
    const files = await findRunFiles(await specOfPath('run', folder));
    let bytes = 0;
    const counted = files.traces.map((file) => ({
      ...file,
      read: (start, end, into) =>
        file.read(start, end, into).finally(() => {
          bytes += end - start;
        }),
    }));
    const run = new RunIndex('run', { ...files, traces: counted }, nodePlatform(cache, folder), false);
    await run.measured();
    return { bytes, rows: await rowsOf(run), run };
  }

  test('has its rows first and their token figures later, when a fault in an array is found too', async () => {
    const run = await openPath({ id: 'run', path: tempFolder({ 'traces.jsonl': content }) }, tempFolder(), false);
    await run.ready();
    expect([(await rowsOf(run))[0].tokens, await run.info()]).toMatchObject([
      null,
      { rollouts: 50, unmeasured: 26, skippedCount: 0 },
    ]);
    await run.measured();
    expect([(await rowsOf(run))[0].tokens, await run.info()]).toMatchObject([
      120_000,
      { rollouts: 49, unmeasured: 0, skipped: [{ line: 49, cause: expect.stringContaining('nodes[1].token_ids[2]') }] },
    ]);
  });

  test('reopens from its cache, reads only what was appended, and rebuilds a cache that is stale or damaged', async () => {
    const [folder, cache] = [tempFolder({ 'traces.jsonl': content }), tempFolder()];
    const { rows } = await reopen(folder, cache);
    expect(await reopen(folder, cache)).toMatchObject({ bytes: 0, rows });

    appendFileSync(`${folder}/traces.jsonl`, episodes('late'));
    const grown = await reopen(folder, cache);
    expect([grown.bytes < 100_000, grown.rows.length]).toEqual([true, rows.length + 1]);

    const index = `${cache}/indexes/${readdirSync(`${cache}/indexes`)[0]}`;
    writeFileSync(index, readFileSync(index).fill(7, 2000, 2010));
    expect((await reopen(folder, cache)).rows).toEqual(grown.rows);

    write(`${folder}/traces.jsonl`, readFileSync(`${folder}/traces.jsonl`, 'utf8').replaceAll('long-4', 'long-X'));
    expect((await reopen(folder, cache)).rows.map(({ id }) => id).filter((id) => /long-[4X]/.test(id))).toEqual([
      'long-X',
    ]);
  });

  test('shows the new reward after an edit of the same length and an append', () => {
    const folder = tempFolder({ 'traces.jsonl': `${episodes('a', 'b')}${bulk}` });
    const dataDir = tempFolder();
    const reward = () => runCli(['show', folder, '--filter', 'reward>5', '--json', '--data-dir', dataDir]);
    expect(reward().stderr).toContain('no rollout matches');
    write(
      `${folder}/traces.jsonl`,
      `${episodes('a')}${episodes('b').replace('"score":1', '"score":7')}${bulk}${episodes('c')}`,
    );
    expect(reward().json()).toMatchObject([{ id: 'b', reward: 7 }]);
  });

  test('is searched for text however it is escaped and for ids', async () => {
    const text = 'naïve "quote"\n';
    const said = (id) => {
      const episode = small(id);
      episode.traces[0].nodes[1].message.content = `a ${text} b ${text}`;
      episode.traces[0].nodes[1].token_ids.splice(4, 2, 70001, 70002);
      return JSON.stringify(episode);
    };
    const asPython = said('python').replaceAll('ï', '\\u00ef').replace('70001,', '70001, ');
    const run = await open(
      tempFolder({
        'traces.jsonl': `${said('first')}\n${bulk}${asPython}\n${JSON.stringify(small('only-in-name', { note: text }))}\n`,
      }),
    );
    const search = async (query, filter = '') => {
      const hits = [];
      for (let page = { next: 0 }; page.next !== null; hits.push(...page.hits))
        page = await run.search(query, filter, page.next);
      return hits;
    };
    expect(await search(text)).toMatchObject(
      ['first', 'python'].map((trace) => ({ trace, node: 1, count: 2, before: 'a ', match: text })),
    );
    expect(await search('#70001 70002', 'id:python')).toMatchObject([{ trace: 'python', node: 1, offset: 4 }]);
    expect(await search('#151645')).toHaveLength(9 * 60 + 6);
  });

  test('in gzip, is opened from a decoded copy, or without one if that has been deleted', async () => {
    const cache = tempFolder();
    const folder = tempFolder({ 'traces.jsonl.gz': gzipSync(content, { level: 1 }) });
    const { id } = exampleEpisode('bpe_drift').traces[0];
    const run = await open(folder, cache);
    expect(readdirSync(`${cache}/decoded`).map((file) => statSync(`${cache}/decoded/${file}`).size)).toEqual([
      Buffer.byteLength(content),
    ]);
    rmSync(`${cache}/decoded`, { recursive: true });
    expect((await traceOf(run, id)).nodes).toHaveLength(10);
  });
});

test('bombs and records past the limits are refused within a memory cap, and the rest of the run loads', async () => {
  const line = (text) => zstdFrame(Buffer.from(text));
  const gibibyte = Buffer.concat(Array(64).fill(gzipSync(Buffer.alloc(2 ** 24, 'x'))));
  const folder = tempFolder({
    'bomb.jsonl.gz': Buffer.concat([gzipSync(episodes('before-bomb')), ...Array(10).fill(gibibyte)]),
    'bomb-2.jsonl.zst': zstdRun(10_000),
    'bomb-3.jsonl.zst': withSeekTable(Array(2500).fill([zstdRun(4), 2 ** 22])),
    'large.jsonl.zst': Buffer.concat([zstdRun(257), line(`\n${episodes('after-large')}`)]),
    'deep.jsonl': `{"nodes":${'['.repeat(100_000)}${']'.repeat(100_000)}}\n${episodes('after-deep')}`,
  });
  const probe = `${tempFolder({ 'peak.cjs': 'process.on("exit", () => console.error("peak", process.resourceUsage().maxRSS))' })}/peak.cjs`;
  const { json, stderr } = runCli(['show', folder, '--json'], {
    NODE_OPTIONS: `--max-old-space-size=128 --require ${probe}`,
  });
  expect(
    json()
      .map(({ id }) => id)
      .sort(),
  ).toEqual(['after-deep', 'after-large', 'before-bomb']);
  expect(stderr.match(/decompression bomb/g)).toHaveLength(3);
  expect(stderr).toMatch(/nested more than 256 levels[\s\S]*over the limit of 256 MiB/);
  expect(Number(/peak (\d+)/.exec(stderr)[1])).toBeLessThan(700 * 1024);
});

test('index prints its counts', () => {
  const { json } = runCli(['index', tempFolder({ 'traces.jsonl': `${exampleLines().join('\n')}\noops\n` }), '--json']);
  expect(json()).toEqual([{ episodes: 39, traces: 39, skipped: 1 }]);
});

test('the served app follows a run that has written nothing yet, and names a bad filter', async () => {
  const folder = tempFolder({ 'configs/eval.json': '{}' });
  const app = await launchApp([folder]);
  const get = async (path) => (await fetch(`${app.url}/api/runs${path}`)).json();
  try {
    const [{ id }] = await get('');
    write(`${folder}/traces.jsonl`, episodes('a'));
    await expect.poll(async () => (await get(`/${id}`)).rollouts).toBe(1);
    expect((await get(`/${id}/rows?filter=nope%3E1`)).error).toMatchObject({
      code: 400,
      message: expect.stringContaining('no column "nope"'),
    });
  } finally {
    await app.stop();
  }
});
