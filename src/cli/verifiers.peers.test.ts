// What needs token ids from a model that thinks and calls tools, and so the ONNX export of the tiny Qwen3.
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { modelsFolder } from '../../scripts/programs.js';
import { findForks } from '../core/trace/forks';
import { graphOf, pathTo } from '../core/trace/graph';
import { launchApp, launchLocal, tempFolder } from '../testing/processes';
import { callsOf, causesOf, evaluate, expectShownAsCounted, messageGraph } from '../testing/verifiers';

const MODEL = 'tiny-qwen3';
const TOKEN_TASKS = ['think', 'tool', 'edit', 'refused'];

let local;
let proxy;
let runs;
afterAll(() => Promise.all([local?.stop(), proxy?.stop()]));

beforeAll(async () => {
  local = await launchLocal(MODEL);
  const tokenizer = join(modelsFolder, MODEL);
  const upstreams = { tokens: { url: local.base, capture: 'tokens', tokenizer } };
  const settings = tempFolder({ 'tokenloupe.json': JSON.stringify({ upstreams }) });
  proxy = await launchApp(['--config', `${settings}/tokenloupe.json`]);
  const captured = { base_url: `${proxy.url}/proxy/tokens/v1` };
  const train = { ...captured, type: 'train', renderer: { name: 'qwen3' }, renderer_model_name: tokenizer };
  runs = await evaluate(proxy, { captured, train }, TOKEN_TASKS);
});

/** Without the text, which the training client and the server each parse from the ids in their own way. */
const tokenGraph = ({ nodes }) =>
  nodes.map(({ parent, sampled, message: { role }, tokenIds, mask, isContent }) => ({
    parent,
    sampled,
    role,
    ids: tokenIds.join(),
    mask: mask.join(''),
    isContent: isContent.join(''),
  }));

const logprobs = ({ nodes }) =>
  nodes.flatMap(({ values, mask }) => [...(values.logprobs ?? [])].filter((_, offset) => mask[offset]));

test('the evaluation client has no ids, so only token capture shows a fork that the template makes', () => {
  const { think, ...others } = runs.captured.tasks;
  expect([causesOf(think.own), causesOf(think.recorded)]).toEqual([[], ['reasoning_dropped']]);
  for (const [task, { own, recorded }] of Object.entries(others)) {
    expect(messageGraph(recorded), task).toEqual(messageGraph(own));
    expect(callsOf(recorded), task).toEqual(callsOf(own));
  }
});

describe('the training client', () => {
  // Its calls hold ids alone, so the recording cannot cut a prompt into messages. All else must agree.
  const branchesOf = (trace) =>
    graphOf(trace).leaves.map((leaf) => {
      const path = pathTo(trace, leaf).map((node) => trace.nodes[node]);
      return { ids: path.flatMap(({ tokenIds }) => [...tokenIds]), mask: path.flatMap(({ mask }) => [...mask]) };
    });

  test.each(TOKEN_TASKS)('is recorded with the branches, forks and logprobs of its own file for %s', (task) => {
    const { own, recorded } = runs.train.tasks[task];
    expect(branchesOf(recorded)).toEqual(branchesOf(own));
    expect(findForks(recorded).map(({ offset }) => offset)).toEqual(findForks(own).map(({ offset }) => offset));
    expect(logprobs(recorded)).toEqual(logprobs(own).map((logprob) => expect.closeTo(logprob, 3)));
  });

  test.each(TOKEN_TASKS)('and token capture have the same ids, masks and logprobs for %s', (task) => {
    const [{ own }, { recorded }] = [runs.train.tasks[task], runs.captured.tasks[task]];
    expect(tokenGraph(recorded)).toEqual(tokenGraph(own));
    expect(logprobs(own).length).toBeGreaterThan(0);
    // verifiers rounds to four decimals.
    expect(logprobs(recorded)).toEqual(logprobs(own).map((logprob) => expect.closeTo(logprob, 3)));
    expect(causesOf(recorded)).toEqual(causesOf(own));
  });
});

test('`show` gives the rewards, turns and branches that verifiers counted', () => {
  expectShownAsCounted(runs.captured, 3);
  expectShownAsCounted(runs.train, 3);
});
