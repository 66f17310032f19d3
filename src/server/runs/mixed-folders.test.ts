import { appendFileSync, mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { checkSteps, checkTrace } from '../../core/checks/check';
import { importRecord } from '../../core/formats';
import { loadTrace } from '../../core/runs/load-trace';
import { openRun } from '../../core/runs/open-run';
import { runOf } from '../../core/runs/run-names';
import { describeSkipped } from '../../core/runs/run-source';
import { jsonLines, makeEpisode, makeNode } from '../../testing/generate';
import { runCli, tempFolder } from '../../testing/processes';
import { zstdFrame } from '../../testing/zstd';
import { specOfPath } from './find-files';
import { openPath } from './open-path';

const FLAT = { column: 'order', descending: false, grouped: false, filter: '' };
const STREAM = 'monitors/file/traces/stream/00000.jsonl';
const rowsOf = async (run, filter = '') => (await run.rows({ ...FLAT, filter }, 0, 1000)).rows;
const plain = (reward, more = {}) => ({
  token_ids: [1, 2],
  mask: [0, 1],
  logprobs: [-1],
  task: 't',
  step: 1,
  reward,
  ...more,
});
const pair = jsonLines([plain(0), plain(1)]);
const episode = (id, reward) => {
  const made = makeEpisode(id, [makeNode(undefined, 'user', 6), makeNode(0, 'assistant', 8)]);
  made.traces[0].rewards = { score: reward };
  return { ...made, run: undefined, group: { id: 'g' }, task: { data: { name: 't' } } };
};

async function open(path) {
  const run = await openPath({ id: 'run', path }, tempFolder(), false);
  await run.measured();
  return run;
}
const skippedIn = async (run) =>
  (await run.info()).skipped.map((each) => describeSkipped(each).replace(/^.*\/run-\w+\//, ''));

test.each([
  ['rollouts.jsonl', '.'],
  ['train_data_step12.jsonl', '.'],
  ['a/rollouts-00001-of-00004.jsonl', 'a'],
  ['a/baseline_rank0.jsonl', 'a/baseline'],
  ['seed_1.jsonl', 'seed_1'],
  ['qwen2.5_kl_0.001_step_3.jsonl', 'qwen2.5_kl_0.001'],
  ['run-01/rollouts.jsonl', 'run-01'],
  ['5_0.jsonl', '.'],
  ['a/validation/5.jsonl', 'a'],
  ['a/eval-rollout/3/17.jsonl', 'a'],
  ['seeds/1/rollouts.jsonl', 'seeds/1'],
  ['2026-01-02/rollouts.jsonl', '2026-01-02'],
  ['evals/0a1b2c3d/results.jsonl', 'evals/0a1b2c3d'],
  [`a/${STREAM}`, 'a'],
  ['a/monitors/file/traces/annotations/trainer/00000.jsonl', 'a'],
  ['a/run_default/rollouts/step_3/eval/all/traces.jsonl', 'a'],
  ['a/run_default/token_exports/step_3/rank_0.jsonl', 'a'],
  ['tokenloupe/attempt-1/process-1.jsonl', 'tokenloupe/attempt-1'],
  ['a/rollouts_node1_replica2.jsonl', 'a'],
])('%s belongs to the run %s', (path, name) => expect(runOf(path).name).toBe(name));

describe('several runs under one parent', () => {
  test('are all read, each with its own rollouts, annotations and groups', async () => {
    const annotation = (step) =>
      jsonLines([
        {
          version: 1,
          trace_id: 'x',
          info: { ship: { step } },
          branches: [{ index: 0, advantages: Array(14).fill(step) }],
        },
      ]);
    const run = await open(
      tempFolder({
        [`a/${STREAM}`]: jsonLines([episode('x', 0), episode('y', 0)]),
        'a/monitors/file/traces/annotations/trainer/00000.jsonl': annotation(2),
        'a/notes.jsonl': '{"loss":1}\n',
        'a/token_exports/step_1/rank_0.jsonl': pair,
        [`b/${STREAM}`]: jsonLines([episode('x', 1), episode('y', 1)]),
        'b/monitors/file/traces/annotations/trainer/00000.jsonl': annotation(3),
        'c/rollouts.jsonl': pair,
        'baseline.jsonl': pair,
        'tuned.jsonl': pair,
      }),
    );
    expect(await run.info()).toMatchObject({
      rollouts: 10,
      groups: 5,
      runs: ['a', 'b', 'baseline', 'c', 'tuned'],
      skipped: [],
    });
    expect(await rowsOf(run, 'id:x -id:line')).toMatchObject([
      { id: 'x', run: 'a', group: 'a/g', reward: 0, advantage: 2 },
      { id: 'x~b', run: 'b', group: 'b/g', reward: 1, advantage: 3 },
    ]);
    expect(await run.matching('run=b')).toEqual(['x~b', 'y~b']);
    expect(loadTrace(await run.record('y~b'), 'y~b').episode).toMatchObject({ run: 'b', group: 'b/g' });
  });

  test('a log inside a prime-rl folder is read too', async () => {
    const run = await open(tempFolder({ [STREAM]: jsonLines([episode('x', 0)]), 'mine/rollouts.jsonl': pair }));
    expect((await rowsOf(run)).map((row) => row.run).sort()).toEqual(['.', 'mine', 'mine']);
  });

  test('a run that appears later parts the groups that were already read', async () => {
    const folder = tempFolder({ 'a/rollouts.jsonl': pair });
    const run = await open(folder);
    expect((await rowsOf(run))[0].group).toBe('1/t');
    mkdirSync(`${folder}/b`);
    writeFileSync(`${folder}/b/rollouts.jsonl`, pair);
    await run.refresh();
    expect((await rowsOf(run)).map(({ group }) => group)).toEqual(['a/1/t', 'a/1/t', 'b/1/t', 'b/1/t']);
  });

  test("one run's config does not name another's tokenizer", async () => {
    const config = (name) => `[model]\nname = "${name}"\n`;
    const settingsWith = async (second) => {
      const files = {
        'a/rollouts.jsonl': pair,
        'a/config.toml': config('org/a'),
        'b/rollouts.jsonl': pair,
        'b/config.toml': config(second),
      };
      return (await (await open(tempFolder(files))).info()).settings.rendererModel;
    };
    expect([await settingsWith('org/a'), await settingsWith('org/b')]).toEqual(['org/a', undefined]);
  });
});

test('evaluation has its own groups, steps and line in the charts', async () => {
  const run = await open(
    tempFolder({
      'rollouts/step_1/train/all/traces.jsonl': jsonLines([episode('a', 0), episode('b', 0.5)]),
      'rollouts/step_1/eval/all/traces.jsonl': jsonLines([episode('c', 1), episode('d', 1)]),
      'rollouts/step_2/train/all/traces.jsonl': jsonLines([episode('e', 0.5)]),
    }),
  );
  expect(await run.matching('split=eval')).toEqual(['c', 'd']);
  expect((await run.info()).groups).toBe(3);
  expect(await run.steps('')).toMatchObject({
    steps: [
      { step: 1, reward: 0.25 },
      { step: 2, reward: 0.5 },
    ],
    evaluation: { steps: [{ step: 1, reward: 1 }] },
  });
  expect((await run.tasks('')).map(({ split, rollouts }) => [split, rollouts]).sort()).toEqual([
    ['eval', 2],
    ['train', 3],
  ]);
});

test("AReaL's folders say which rollouts are evaluation", async () => {
  const run = await open(tempFolder({ 'rollout/1/0.jsonl': pair, 'eval-rollout/1/0.jsonl': pair }));
  expect(await run.info()).toMatchObject({ runs: ['.'], splits: ['eval', 'train'], groups: 2 });
});

test("a step's checks count only the groups of its own run", () => {
  const [trace] = importRecord(Buffer.from(JSON.stringify(plain(1))), 'x').traces;
  const rollouts = ['a', 'a', 'b', 'b'].map((run) =>
    checkTrace({ ...trace, episode: { ...trace.episode, run, group: run } }),
  );
  const tied = checkSteps(rollouts).findings.filter(({ rule }) => rule === 'zero-advantage');
  expect(tied.map(({ message }) => /\d+ of \d+ groups?/.exec(message)[0])).toEqual(['1 of 1 group', '1 of 1 group']);
});

describe('what is not read', () => {
  test('a folder or file that cannot be opened is listed, until it can be', async () => {
    const spec = await specOfPath(
      'run',
      tempFolder({ 'a/rollouts.jsonl': pair, 'b/rollouts.jsonl': pair, 'c/rollouts.jsonl': pair }),
    );
    let denied = ['b', 'c/rollouts.jsonl'];
    const guarded = (act) => async (path) => {
      if (denied.includes(path)) throw new Error('permission denied');
      return act(path);
    };
    const folder = { ...spec.folder, list: guarded(spec.folder.list), open: guarded(spec.folder.open) };
    const run = await openRun({ ...spec, folder }, {}, false);
    await run.ready();
    expect(await skippedIn(run)).toEqual([
      'c/rollouts.jsonl: not read: permission denied',
      'b: not read: permission denied',
    ]);
    denied = [];
    await run.refresh();
    expect(await run.info()).toMatchObject({ rollouts: 6, skipped: [] });
  });

  test('a dangling link is named, and the check does not pass', () => {
    const folder = tempFolder({ 'rollouts.jsonl': pair });
    symlinkSync('gone', `${folder}/more`);
    symlinkSync('gone', `${folder}/debug.log`);
    const { status, stderr, stdout } = runCli(['check', folder]);
    expect(stderr.trim()).toBe(`${folder}/more: not read: this link cannot be followed (no such file or folder)`);
    expect([status, stdout]).toEqual([2, expect.stringContaining('Not checked: 1 file or folder not read in full.')]);
  });

  test.runIf(process.platform === 'linux')('names that are not UTF-8 are read', async () => {
    const folder = tempFolder();
    mkdirSync(Buffer.from(`${folder}/caf\xe9`, 'latin1'));
    writeFileSync(Buffer.from(`${folder}/caf\xe9/\xff.jsonl`, 'latin1'), pair);
    expect(await (await open(folder)).info()).toMatchObject({ rollouts: 2, runs: ['caf%E9/%FF'], skipped: [] });
  });

  test('each cause is said once with its count, and giving up is said after any number of them', async () => {
    const junk = Array.from({ length: 700 }, (_, line) => `INFO step ${line}\n{"loss":${line}}\n`).join('');
    const varied = Array.from({ length: 26 }, (_, key) => `{"${String.fromCharCode(97 + key)}":1}\n`).join('');
    const run = await open(tempFolder({ 'rollouts.jsonl': pair + junk + varied + '\n'.repeat(100_000) }));
    const said = await skippedIn(run);
    expect([said[0], said[1], said.at(-1), said.length]).toEqual([
      'rollouts.jsonl, line 3: not JSON: it starts "INFO step 0" (and 699 more like it)',
      expect.stringMatching(/line 4: not a rollout .* \(and 699 more like it\)$/),
      expect.stringContaining('the rest of this file is not read'),
      21,
    ]);
    expect((await run.info()).skippedCount).toBe(1427);
  });

  test('a log with no samples says so, until it has some', async () => {
    const inspect = JSON.stringify(
      { version: 2, status: 'started', eval: { task: 't', model: 'm' }, samples: [] },
      null,
      1,
    );
    const folder = tempFolder({ 'log.json': inspect, 'rollouts.jsonl': '\n' });
    const run = await open(folder);
    expect(await skippedIn(run)).toEqual([
      'log.json: this log has no samples',
      'rollouts.jsonl: this log has no samples',
    ]);
    appendFileSync(`${folder}/rollouts.jsonl`, pair);
    await run.refresh();
    expect(await skippedIn(run)).toEqual(['log.json: this log has no samples']);
  });

  test.each([
    ['a window', [0, 0xa8]],
    ['a window just over the limit', [0, 0x89]],
    ['a single segment', [0xa0, 0, 0, 0, 0x70]],
  ])(
    'a later zstd frame that asks for too much by %s is refused, and the earlier ones are kept',
    async (_name, header) => {
      const skippable = Buffer.of(0x50, 0x2a, 0x4d, 0x18, 2, 0, 0, 0, 9, 9);
      const frames = [
        skippable,
        zstdFrame(Buffer.from(pair.repeat(20))),
        skippable,
        Buffer.of(0x28, 0xb5, 0x2f, 0xfd, ...header),
        Buffer.alloc(30),
      ];
      const run = await open(tempFolder({ 'rollouts.jsonl.zst': Buffer.concat(frames) }));
      expect(await run.info()).toMatchObject({
        rollouts: 40,
        skipped: [{ isUnread: true, cause: expect.stringContaining('over 128 MiB') }],
      });
    },
  );
});

test.each([
  ['NaN', ['The reward is NaN.'], ['The reward "score" is NaN.']],
  ['-Infinity', ['The reward is -Infinity.'], ['The reward "score" is -Infinity.']],
  ['null', [], []],
])('a reward of %s', (written, ...expected) => {
  const found = [plain('?'), episode('x', '?')].map((record) => {
    const [trace] = importRecord(Buffer.from(JSON.stringify(record).replace('"?"', written)), 'x').traces;
    return checkTrace(trace).findings.flatMap(({ rule, message }) => (rule.startsWith('re') ? message : []));
  });
  expect(found).toEqual(expected);
});
