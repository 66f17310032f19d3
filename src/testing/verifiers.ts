// Runs verifiers' own evaluation on the tasks of loupe_trial.py, through the proxy.
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { expect } from 'vitest';
import { findPython } from '../../scripts/programs.js';
import { messageKey } from '../core/trace/message';
import { describeTrace } from '../core/trace/summary';
import { projectPath, read } from './fixtures';
import { isolatedEnv, jsonLinesIn, runCli, tempFolder } from './processes';
import { fetchTrace } from './proxy';

/** Every default that points at a hosted service is replaced: the endpoint, the runtime and the upload. */
const configOf = (name, client, tasks) => ({
  select: { include: { names: tasks } },
  env: { taskset: { id: 'loupe-trial' }, agent: { runtime: { type: 'subprocess' } } },
  client: { ...client, api_key_var: 'NO_KEY' },
  push: false,
  model: 'tiny-qwen3',
  sampling: { temperature: 0, max_tokens: 32 },
  run: { name },
  rich: null,
});

/**
 * Runs `tasks`, or all if there are none, once for each client. Gives each run's folder and, by task, the episode as
 * written, the trace read from it, and the proxy's recording of it.
 */
export async function evaluate(proxy, clients, tasks = []) {
  const files = Object.entries(clients).map(([name, client]) => [
    `${name}.json`,
    JSON.stringify(configOf(name, client, tasks)),
  ]);
  const cwd = tempFolder(Object.fromEntries(files));
  const script = projectPath('src/testing/python/loupe_trial.py');
  const options = { cwd, env: isolatedEnv({ HOME: cwd }), maxBuffer: 2 ** 26 };
  await promisify(execFile)(findPython(), [script, ...files.map(([file]) => file)], options);

  const runs = {};
  for (const name of Object.keys(clients)) {
    const folder = `${cwd}/outputs/${name}`;
    runs[name] = { folder, tasks: {} };
    for (const written of jsonLinesIn(readFileSync(`${folder}/traces.jsonl`, 'utf8'))) {
      const [own] = read(written).traces;
      const recorded = await fetchTrace(proxy.url, own.id);
      runs[name].tasks[own.episode.task] = { written, own, recorded };
    }
  }
  return runs;
}

export const messageGraph = ({ nodes }) =>
  nodes.map(({ parent, sampled, message, tools }) => ({
    parent,
    sampled,
    message: messageKey(message),
    tools: tools ?? [],
  }));

export const callsOf = ({ calls }) =>
  calls.map(({ node, finishReason, usage, error }) => ({
    node,
    finishReason,
    status: error?.statusCode,
    tokens: [usage?.promptTokens, usage?.completionTokens],
  }));

export const causesOf = (trace) => describeTrace(trace).forks.map(({ cause }) => cause);

export function expectShownAsCounted({ folder, tasks }, scoredCount) {
  const shown = runCli(['show', folder, '--json']).json();
  const scored = Object.values(tasks).filter(({ written }) => written.traces[0].ok);
  expect(scored).toHaveLength(scoredCount);
  for (const { written, own } of scored) {
    const [{ id, rewards, metrics }] = written.traces;
    const { reward, turns, branches } = shown.find((trace) => trace.id === id);
    expect([reward, turns, branches.length]).toEqual([rewards.turns.score / 2, rewards.turns.score, metrics.branches]);
    expect(own.problems).toEqual([]);
  }
}
