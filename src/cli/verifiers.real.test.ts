import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { findPython, modelsFolder } from '../../scripts/programs.js';
import { findForks } from '../core/trace/forks';
import { graphOf, pathTo } from '../core/trace/graph';
import { messageKey } from '../core/trace/message';
import { describeTrace, summarise } from '../core/trace/summary';
import { projectPath, read } from '../testing/fixtures';
import {
  isolatedEnv,
  jsonLinesIn,
  launchApp,
  launchLlama,
  launchLocal,
  runCli,
  tempFolder,
} from '../testing/processes';
import { fetchTrace } from '../testing/proxy';

const MODEL = 'tiny-qwen3';
/** The local model is the slower server, so it plays only these. */
const TOKEN_TASKS = ['think', 'tool', 'edit', 'refused'];
const apps = [];
afterAll(() => Promise.all(apps.map((app) => app.stop())));

/** Every default that points at a hosted service is replaced: the endpoint, the runtime and the upload. */
const configOf = (name, client) => ({
  select: { include: { names: name === 'passive' ? [] : TOKEN_TASKS } },
  env: { taskset: { id: 'loupe-trial' }, agent: { runtime: { type: 'subprocess' } } },
  client: { ...client, api_key_var: 'NO_KEY' },
  push: false,
  model: MODEL,
  sampling: { temperature: 0, max_tokens: 32 },
  run: { name },
  rich: null,
});

/** By run and then by task: the episode as written, the trace read from it, and the proxy's recording of it. */
const runs = {};
let outputs;

beforeAll(async () => {
  const [local, llama] = await Promise.all([launchLocal(MODEL), launchLlama()]);
  apps.push(local, llama);
  const tokenizer = join(modelsFolder, MODEL);
  const upstreams = { llama: { url: llama.url }, tokens: { url: local.base, capture: 'tokens', tokenizer } };
  const settings = tempFolder({ 'tokenloupe.json': JSON.stringify({ upstreams }) });
  const proxy = await launchApp(['--config', `${settings}/tokenloupe.json`]);
  apps.push(proxy);

  const clients = {
    passive: { base_url: `${proxy.url}/proxy/llama/v1` },
    captured: { base_url: `${proxy.url}/proxy/tokens/v1` },
    train: {
      base_url: `${proxy.url}/proxy/tokens/v1`,
      type: 'train',
      renderer: { name: 'qwen3' },
      renderer_model_name: tokenizer,
    },
  };
  const files = Object.entries(clients).map(([name, client]) => [
    `${name}.json`,
    JSON.stringify(configOf(name, client)),
  ]);
  const cwd = tempFolder(Object.fromEntries(files));
  const script = projectPath('src/testing/python/loupe_trial.py');
  const options = { cwd, env: isolatedEnv({ HOME: cwd }), maxBuffer: 2 ** 26 };
  await promisify(execFile)(findPython(), [script, ...files.map(([file]) => file)], options);

  outputs = `${cwd}/outputs`;
  for (const name of Object.keys(clients)) {
    runs[name] = {};
    for (const written of jsonLinesIn(readFileSync(`${outputs}/${name}/traces.jsonl`, 'utf8'))) {
      const [own] = read(written).traces;
      const recorded = await fetchTrace(proxy.url, own.id);
      runs[name][own.episode.task] = { written, own, recorded };
    }
  }
}, 300_000);

const messageGraph = ({ nodes }) =>
  nodes.map(({ parent, sampled, message, tools }) => ({
    parent,
    sampled,
    message: messageKey(message),
    tools: tools ?? [],
  }));

const callsOf = ({ calls }) =>
  calls.map(({ node, finishReason, usage, error }) => ({
    ...{ node, finishReason, status: error?.statusCode },
    tokens: [usage?.promptTokens, usage?.completionTokens],
  }));

/** Without the text, which the training client and the server each parse from the ids in their own way. */
const tokenGraph = ({ nodes }) =>
  nodes.map(({ parent, sampled, message: { role }, tokenIds, mask, isContent }) => ({
    ...{ parent, sampled, role },
    ...{ ids: tokenIds.join(), mask: mask.join(''), isContent: isContent.join('') },
  }));

const logprobs = ({ nodes }) =>
  nodes.flatMap(({ values, mask }) => [...(values.logprobs ?? [])].filter((_, offset) => mask[offset]));

const causesOf = (trace) => describeTrace(trace).forks.map(({ cause }) => cause);

describe('the evaluation client', () => {
  test.each([
    ['chat', [null, 0, 1, 2], []],
    ['parts', [null, 0, 1, 2], []],
    ['streamed', [null, 0, 1, 2], []],
    ['think', [null, 0, 1, 2], []],
    ['tool', [null, 0, 1, 2], []],
    ['retry', [null, 0, 0], ['retry']],
    ['edit', [null, 0, 0, 2, 3], ['history_edited']],
    ['strip', [null, 0, 0, 2, 3], ['reasoning_stripped_by_client']],
    ['subagent', [null, 0, null, 2, 3], ['subagent']],
    ['tools_withdrawn', [null, 0, null, 2], ['tools_changed']],
    ['refused', [null, 0], []],
    ['finalize_fails', [null, 0], []],
  ])('and the recording have the same graph for %s', (task, parents, causes) => {
    const { own, recorded } = runs.passive[task];
    expect(own.nodes.map(({ parent }) => parent)).toEqual(parents);
    expect(messageGraph(recorded)).toEqual(messageGraph(own));
    expect(callsOf(recorded)).toEqual(callsOf(own));
    expect([causesOf(own), causesOf(recorded)]).toEqual([causes, causes]);
  });

  test('has no ids, so only token capture shows a fork that the template makes', () => {
    const { think, ...others } = runs.captured;
    expect([causesOf(think.own), causesOf(think.recorded)]).toEqual([[], ['reasoning_dropped']]);
    for (const [task, { own, recorded }] of Object.entries(others)) {
      expect(messageGraph(recorded), task).toEqual(messageGraph(own));
      expect(callsOf(recorded), task).toEqual(callsOf(own));
    }
  });

  test('fails a rollout whose call was refused, as the recording does, and one whose environment raised', () => {
    const { refused, finalize_fails } = runs.passive;
    expect(callsOf(refused.recorded).at(-1).status).toBe(400);
    expect(refused.recorded.ok).toBe(false);
    expect(summarise(refused.own)).toMatchObject({ ok: false, outcome: 'ProviderError', reward: null });
    expect(summarise(finalize_fails.own)).toMatchObject({ ok: false, outcome: 'EnvError' });
  });
});

describe('the training client', () => {
  // Its calls hold ids alone, so the recording cannot cut a prompt into messages. All else must agree.
  const branchesOf = (trace) =>
    graphOf(trace).leaves.map((leaf) => {
      const path = pathTo(trace, leaf).map((node) => trace.nodes[node]);
      return { ids: path.flatMap(({ tokenIds }) => [...tokenIds]), mask: path.flatMap(({ mask }) => [...mask]) };
    });

  test.each(TOKEN_TASKS)('is recorded with the branches, forks and logprobs of its own file for %s', (task) => {
    const { own, recorded } = runs.train[task];
    expect(branchesOf(recorded)).toEqual(branchesOf(own));
    expect(findForks(recorded).map(({ offset }) => offset)).toEqual(findForks(own).map(({ offset }) => offset));
    expect(logprobs(recorded)).toEqual(logprobs(own).map((logprob) => expect.closeTo(logprob, 3)));
  });

  test.each(TOKEN_TASKS)('and token capture have the same ids, masks and logprobs for %s', (task) => {
    const [{ own }, { recorded }] = [runs.train[task], runs.captured[task]];
    expect(tokenGraph(recorded)).toEqual(tokenGraph(own));
    expect(logprobs(own).length).toBeGreaterThan(0);
    // verifiers rounds to four decimals.
    expect(logprobs(recorded)).toEqual(logprobs(own).map((logprob) => expect.closeTo(logprob, 3)));
    expect(causesOf(recorded)).toEqual(causesOf(own));
  });
});

test('`show` gives the rewards, turns and branches that verifiers counted', () => {
  for (const [name, tasks] of Object.entries(runs)) {
    const shown = runCli(['show', `${outputs}/${name}`, '--json']).json();
    const scored = Object.values(tasks).filter(({ written }) => written.traces[0].ok);
    expect(scored).toHaveLength(name === 'passive' ? 11 : 3);
    for (const { written, own } of scored) {
      const [{ id, rewards, metrics }] = written.traces;
      const { reward, turns, branches } = shown.find((trace) => trace.id === id);
      expect([reward, turns, branches.length]).toEqual([
        rewards.turns.score / 2,
        rewards.turns.score,
        metrics.branches,
      ]);
      expect(own.problems).toEqual([]);
    }
  }
});
