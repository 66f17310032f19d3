import { expect, test } from 'vitest';
import { capture, receive } from '../../testing/captures';
import { turnsOf } from '../protocols/turns';
import { engineOf } from '.';
import { completeTurns, withCapture } from './capture';

const ask = (engine, request, options = {}) =>
  withCapture(request, engineOf(engine), {
    mode: 'tokens',
    alternatives: 5,
    trainingMetadata: false,
    seed: 42,
    ...options,
  });
const STREAM = { stream: true, stream_options: { include_usage: true } };
const LOGPROBS = { logprobs: true, top_logprobs: 5 };

test.each([
  ['vllm', { stream: true }, { ...STREAM, ...LOGPROBS, return_token_ids: true }],
  [
    'sglang',
    { stream: true },
    { ...STREAM, ...LOGPROBS, return_input_ids_in_sglext: true, return_output_ids_in_sglext: true },
  ],
  ['sglang', {}, { ...LOGPROBS, return_token_ids: true, return_prompt_token_ids: true, return_meta_info: true }],
  ['tensorrt-llm', { stream: true }, { ...STREAM, ...LOGPROBS }],
  ['llama.cpp', { stream: true, tools: [] }, { ...STREAM, tools: [], n_probs: 5 }],
  ['smg', {}, LOGPROBS],
  ['areal', {}, {}],
  ['generic', { top_logprobs: 0 }, { logprobs: true, top_logprobs: 0 }],
  ['generic', { logprobs: false }, { logprobs: false }],
])('%s is asked in its own way for %j', (engine, request, sent) => expect(ask(engine, request)).toEqual(sent));

test('exact mode and training metadata switch the stream off', () => {
  expect(ask('llama.cpp', STREAM, { mode: 'exact' })).toEqual({ stream: false, ...LOGPROBS, seed: 42 });
  expect(ask('vllm', STREAM, { trainingMetadata: true, alternatives: 0 })).toEqual({
    stream: false,
    logprobs: true,
    return_token_ids: true,
    return_training_metadata: true,
  });
});

const complete = async (promptLength, again) => {
  const call = capture('llama/chat-multibyte');
  const sources = {
    engine: engineOf('llama.cpp'),
    post: async () => ({ tokens: again }),
    request: call.request,
    exact: true,
    rendered: { ids: new Int32Array(promptLength) },
  };
  return (await completeTurns(turnsOf(receive(call)), sources))[0];
};
const SAMPLED = [8420, 25, 11162, 99, 102, 323, 220, 150152, 323, 18137, 109, 119, 51950, 13, 151645];

test('a rendered prompt is used, as derived, only if its length is what usage says', async () => {
  expect([(await complete(16)).prompt.idsAre, (await complete(15)).prompt]).toEqual(['derived', undefined]);
});

test('left-out ids are taken from a second run only if it agrees', async () => {
  const { completion } = await complete(16, SAMPLED);
  expect([[...completion.ids], completion.recovered, completion.missing]).toEqual([SAMPLED, [2, 3, 9, 10], undefined]);
  expect((await complete(16, SAMPLED.with(5, 1))).completion.missing.count).toBe(4);
});
