import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { openPath } from '../../server/runs/open-path';
import { qwen3, sharedPath } from '../../testing/fixtures';
import { tempFolder } from '../../testing/processes';
import { openTraces } from '../runs/open-trace';
import { readTokenizerJson } from '../tokenizer/tokenizer-json';
import { checkSteps, checkTrace } from './check';

/** Every error and warning of each faulty input, in the order that they are raised. */
const CASES = {
  'eos-logprob-zeroed': [/^logprob-placeholder/],
  'gemma-pads-trained': [/^padding-trained: Padding after the stop token "<end_of_turn>" is trained: 10 tokens/],
  'gemma4-no-model-header': [/^turn-boundary-malformed: Sampling began after a closed turn, with no header/],
  'gemma4-ran-past-stop': [/^ran-past-stop: "<turn\|>"/],
  'glm-stop-unmasked': [/^eos-count.*<\|observation\|>.*The stop token of every turn is untrained/],
  'groups-by-position': [/^advantage-inconsistent: The advantages fit groups taken by position/],
  'harmony-call-as-text': [/^tool-call-unparsed/],
  'harmony-tool-name': [/^tool-name-unknown.*control token <\|channel\|>, and is not among the tools offered/],
  'kimi-call-as-text': [/^tool-call-id-changed: The client changed the call id/, /^tool-call-unparsed/],
  'mistral-args-marker': [/^stream-tool-delta/],
  'qwen-turn-closed-twice': [/^turn-boundary-malformed.*extra end token "<\|im_end\|>"/],
  'slime-resumed-mask-short': [/^mask-shifted/],
  'trainer-logprobs-shifted': [/^logprob-wrong-token/],
};

async function findingsOf(folder, twin) {
  const file = readdirSync(folder).find((name) => name === `${twin}.jsonl` || name === `${twin}.sse`);
  if (!file) return [];
  const own = `${folder}/tokenizer.json`;
  const vocabulary = existsSync(own) ? readTokenizerJson(readFileSync(own, 'utf8')) : qwen3();
  const run = await openPath({ id: twin, path: `${folder}/${file}` }, tempFolder(), false);
  await run.verify();
  const checked = [];
  for await (const opened of openTraces(run, await run.info(), await run.matching(''), async () => ({ vocabulary })))
    checked.push(checkTrace(opened.trace, { vocabulary }));
  expect(checked).not.toEqual([]);
  return [...checked.flatMap(({ findings }) => findings), ...checkSteps(checked).findings]
    .filter(({ severity }) => severity !== 'info')
    .map(({ rule, message }) => `${rule}: ${message}`);
}

test.each(Object.entries(CASES))('%s gets its finding, and its twin none', async (name, expected) => {
  const folder = sharedPath(`samples/cases/${name}`);
  expect(await findingsOf(folder, 'faulty')).toEqual(expected.map((pattern) => expect.stringMatching(pattern)));
  expect(await findingsOf(folder, 'healthy')).toEqual([]);
});
