import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { Sequence } from '../../core/trace/sequence';
import { anthropic, anthropicLoop, common, openAiLoop, question, responsesLoop } from '../../testing/clients';
import { launchLlama } from '../../testing/processes';
import { proxied, user } from '../../testing/proxy';

let llama;
beforeAll(async () => {
  llama = await launchLlama();
});
afterAll(() => llama.stop());

describe.each([
  ['OpenAI', openAiLoop, {}],
  ['OpenAI, with token capture', openAiLoop, { capture: 'tokens' }],
  ['Anthropic, native', anthropicLoop, {}],
  ['Anthropic, bridged', anthropicLoop, { messages: 'bridge' }],
  ['Anthropic, bridged with token capture', anthropicLoop, { messages: 'bridge', capture: 'tokens' }],
  // The client's stream helper throws on llama.cpp's own Responses stream.
  ['Responses, native', (base) => responsesLoop(base, { streams: false }), {}],
  ['Responses, bridged', responsesLoop, { responses: 'bridge' }],
  [
    'Responses, by previous_response_id with token capture',
    (base) => responsesLoop(base, { refersBack: true }),
    { responses: 'bridge', capture: 'tokens' },
  ],
])('%s', (_name, loop, settings) => {
  test('completes a streamed tool loop, which is recorded', async () => {
    const { base, trace } = await proxied(llama.url, settings);
    await loop(base);
    const recorded = await trace();
    const last = new Sequence(recorded, recorded.calls[1].node);
    expect(last.spans.map(({ node }) => node.message.role)).toEqual(['user', 'assistant', 'tool', 'assistant']);
    expect(recorded.calls.map(({ exchange }) => [exchange.outcome, exchange.proxy.bridged])).toEqual(
      Array(2).fill(['complete', (settings.messages ?? settings.responses) === 'bridge']),
    );
    const [{ node, usage }] = recorded.calls;
    expect(new Sequence(recorded, node).length).toBe(
      settings.capture ? usage.promptTokens + usage.completionTokens : 0,
    );
  });
});

test('token capture recovers the ids of split characters', async () => {
  const { base, trace } = await proxied(llama.url, { messages: 'bridge', capture: 'tokens' });
  const reply = await anthropic(base).create({
    ...common,
    thinking: { type: 'disabled' },
    messages: [user('Show rare characters.')],
  });
  expect(reply.content).toEqual([{ type: 'text', text: 'Here: 🦩 and 𠮷 and 鱻 café.' }]);
  const node = (await trace()).nodes[1];
  expect([...node.tokenIds.slice(-15)]).toEqual([
    8420, 25, 11162, 99, 102, 323, 220, 150152, 323, 18137, 109, 119, 51950, 13, 151645,
  ]);
  expect([node.recovered.length, node.values.logprobs.slice(-15).every((logprob) => logprob < 0)]).toEqual([4, true]);
  const { calls } = await trace();
  const [{ url, response }] = calls[0].exchange.proxy.sideCalls;
  expect([calls.length, url, JSON.parse(response).tokens.length]).toEqual([1, `${llama.url}/completion`, 15]);
});

test("bridged count_tokens equals the server's own count", async () => {
  const request = { model: common.model, system: 'Be brief.', messages: [question] };
  const { base } = await proxied(llama.url, { messages: 'bridge' });
  expect(await anthropic(base).countTokens(request)).toEqual(await anthropic(llama.url).countTokens(request));
});
