import { execFile } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { beforeAll, expect, test } from 'vitest';
import { modelsFolder } from '../../../scripts/programs.js';
import { loadTrace } from '../../core/runs/load-trace';
import { totalReward } from '../../core/trace/trace';
import { openPath } from '../../server/runs/open-path';
import { projectPath } from '../fixtures';
import { column, outline } from '../inspection';
import { tempFolder } from '../processes';
import { installPeer, peerEnv } from './install';

let python;
beforeAll(async () => {
  python = await installPeer('trl');
});

function launch(mode, out, launcher = []) {
  const args = [...launcher, projectPath('src/testing/peers/trl_grpo.py'), `${modelsFolder}/smol`, out, mode];
  return promisify(execFile)(python, args, {
    env: peerEnv({ PYTHONPATH: projectPath('python'), GLOO_SOCKET_IFNAME: 'lo' }),
  });
}

const lossInputs = (out) =>
  readdirSync(out)
    .filter((name) => name.startsWith('loss-'))
    .map((name) => JSON.parse(readFileSync(`${out}/${name}`, 'utf8')));

async function tracesIn(path) {
  const run = await openPath({ id: 'trl', path }, tempFolder(), false);
  await run.verify();
  expect(await run.info()).toMatchObject({ skippedCount: 0, ignoredKeys: [] });
  const traces = await Promise.all((await run.matching('')).map(async (id) => loadTrace(await run.record(id), id)));
  expect(traces.flatMap(({ problems }) => problems)).toEqual([]);
  return traces;
}

async function train(mode, launcher) {
  const out = tempFolder();
  const { stderr } = await launch(mode, out, launcher);
  expect(stderr).not.toContain('Tokenloupe could not');
  return { out, traces: await tracesIn(`${out}/run/tokenloupe`), rows: lossInputs(out).flatMap(({ rows }) => rows) };
}

const flat = (trace, key) => trace.nodes.flatMap((node) => [...(node[key] ?? [])]);
const values = (trace, name) => column(trace, name).filter((value) => value !== null);
const closeTo = (numbers) => numbers.map((value) => expect.closeTo(value, 3));

/** Each rollout is one that the loss was given: the same ids, mask and advantage, and logprobs worked out apart from TRL. */
function expectAsTrained(traces, rows, name = 'logprobs') {
  for (const trace of traces)
    expect(rows).toContainEqual({
      ids: flat(trace, 'tokenIds'),
      mask: flat(trace, 'mask'),
      logprobs: closeTo(values(trace, name)),
      advantage: trace.advantage,
    });
}

test("three steps are logged as trained, agree with TRL's own log, and train the same when the log cannot be written", async () => {
  const { out, traces, rows } = await train('plain');
  expect(traces.map(({ episode }) => episode.step)).toEqual([1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 3, 3]);
  expectAsTrained(traces, rows);
  for (const trace of traces) {
    expect(totalReward(trace)).toBe(trace.metrics.parity + 0.5 * (trace.metrics.sometimes ?? 0));
    expect(values(trace, 'entropies')).toHaveLength(values(trace, 'logprobs').length);
  }
  const scores = (all) => all.map(({ episode, metrics }) => `${episode.step} ${metrics.parity}`).sort();
  expect(scores(await tracesIn(`${out}/run/completions`))).toEqual(scores(traces));

  const unlogged = tempFolder();
  await launch('unlogged', unlogged);
  expect(lossInputs(unlogged)).toEqual(lossInputs(out));

  const blocked = tempFolder({ 'run/keep': '' });
  writeFileSync(`${blocked}/run/tokenloupe`, 'a file where the folder should be');
  expect((await launch('plain', blocked)).stderr.match(/Tokenloupe could not/g)).toHaveLength(1);
  expect(lossInputs(blocked)).toEqual(lossInputs(out));
});

test('two processes, with gradient accumulation, a reference model and evaluation', async () => {
  const launcher = ['-m', 'torch.distributed.run', '--nproc-per-node=2', '--master-addr=127.0.0.1'];
  const { traces, rows } = await train('accumulated', launcher);
  expect(traces).toHaveLength(rows.length);
  expectAsTrained(traces, rows);
  const groups = new Map();
  for (const trace of traces) {
    const { split, step, group, task } = trace.episode;
    groups.set(`${group} ${task}`, [...(groups.get(`${group} ${task}`) ?? []), `${split} ${step}`]);
    expect(values(trace, 'referenceLogprobs')).toHaveLength(values(trace, 'logprobs').length);
    expect(trace.metrics.parity).toBe(trace.nodes.at(-1).tokenIds[0] % 2);
  }
  expect([...groups.values()].map((members) => `${members.length} ${members[0]}`).sort()).toEqual([
    ...Array(4).fill('2 eval 3'),
    ...['4 train 1', '4 train 2', '4 train 3'],
  ]);
});

test("a sampler's logprobs, an environment's mask, batches used twice, and a completion that is masked out", async () => {
  const { traces, rows } = await train('sampler');
  expect(traces).toHaveLength(8);
  for (const trace of traces)
    expect(column(trace, 'logprobs').slice(-6)).toEqual([-1.5, null, null, null, -0.25, -0.5]);
  const isMaskedOut = (trace) => trace.nodes.at(-1).lossWeights !== undefined;
  expect(traces.filter(isMaskedOut).map((trace) => values(trace, 'trainerLogprobs'))).toEqual([[], []]);
  expectAsTrained(
    traces.filter((trace) => !isMaskedOut(trace)),
    rows,
    'trainerLogprobs',
  );
});

test('tool calls', async () => {
  const { traces, rows } = await train('tools');
  expectAsTrained(traces, rows);
  expect(outline(traces[0]).map((line) => line.split(' ')[0])).toEqual(['user', 'assistant*', 'tool', 'assistant*']);
  expect(traces[0].tools).toMatchObject([{ name: 'add' }]);
});

test('the rollouts of a step that crashed are kept, and a second start is kept apart', async () => {
  const out = tempFolder();
  for (const _ of [1, 2]) await expect(launch('crash', out)).rejects.toThrow('MemoryError: scripted');
  const traces = await tracesIn(`${out}/run/tokenloupe`);
  expect([traces.length, new Set(traces.map(({ episode }) => episode.group)).size]).toEqual([8, 2]);
});
