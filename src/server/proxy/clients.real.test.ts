import Anthropic from '@anthropic-ai/sdk';
import OpenAI from 'openai';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { Sequence } from '../../core/trace/sequence';
import { capture } from '../../testing/captures';
import { launchLlama } from '../../testing/processes';
import { proxied, user } from '../../testing/proxy';

let llama;
beforeAll(async () => {
  llama = await launchLlama();
});
afterAll(() => llama.stop());

const common = { model: 'tiny-qwen3', max_tokens: 40, temperature: 0 };
const question = user('Weather in Paris?');
const anthropic = (baseURL) => new Anthropic({ baseURL, apiKey: 'none', maxRetries: 0, timeout: 60_000 }).messages;

async function openAiLoop(base) {
  const { completions } = new OpenAI({ baseURL: `${base}/v1`, apiKey: 'none', maxRetries: 0 }).chat;
  const ask = (messages) =>
    completions.stream({ ...common, tools: capture('llama/chat-tool').request.tools, messages }).finalChatCompletion();
  const { message } = (await ask([question])).choices[0];
  const [call] = message.tool_calls;
  expect([call.function.name, JSON.parse(call.function.arguments)]).toEqual(['get_weather', { city: 'Paris' }]);
  const second = await ask([
    question,
    { role: 'assistant', tool_calls: message.tool_calls },
    { role: 'tool', tool_call_id: call.id, content: '18 degrees' },
  ]);
  expect(second.choices[0].finish_reason).toBeTruthy();
}

async function anthropicLoop(base) {
  const ask = (messages) =>
    anthropic(base)
      .stream({ ...common, tools: capture('llama/messages-stream-tool').request.tools, messages })
      .finalMessage();
  const { content, stop_reason } = await ask([question]);
  expect([stop_reason, content]).toMatchObject([
    'tool_use',
    [
      { type: 'thinking', thinking: 'Use the tool.\n' },
      { type: 'tool_use', name: 'get_weather', input: { city: 'Paris' } },
    ],
  ]);
  const second = await ask([
    question,
    { role: 'assistant', content },
    user([{ type: 'tool_result', tool_use_id: content[1].id, content: '18 degrees' }]),
  ]);
  expect(second.stop_reason).toBeTruthy();
}

describe.each([
  ['OpenAI', openAiLoop, {}],
  ['OpenAI, with token capture', openAiLoop, { capture: 'tokens' }],
  ['Anthropic, native', anthropicLoop, {}],
  ['Anthropic, bridged', anthropicLoop, { messages: 'bridge' }],
  ['Anthropic, bridged with token capture', anthropicLoop, { messages: 'bridge', capture: 'tokens' }],
])('%s', (_name, loop, settings) => {
  test('completes a streamed tool loop, which is recorded', async () => {
    const { base, trace } = await proxied(llama.url, settings);
    await loop(base);
    const recorded = await trace();
    const last = new Sequence(recorded, recorded.calls[1].node);
    expect(last.spans.map(({ node }) => node.message.role)).toEqual(['user', 'assistant', 'tool', 'assistant']);
    expect(recorded.calls.map(({ exchange }) => [exchange.outcome, exchange.proxy.bridged])).toEqual(
      Array(2).fill(['complete', settings.messages === 'bridge']),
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
