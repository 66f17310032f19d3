// The official clients, talking to the tiny Qwen3 on any real server.
import Anthropic from '@anthropic-ai/sdk';
import OpenAI from 'openai';
import { expect } from 'vitest';
import { capture } from './captures';
import { user } from './proxy';

export const common = { model: 'tiny-qwen3', max_tokens: 40, temperature: 0 };
export const question = user('Weather in Paris?');
export const anthropic = (baseURL) =>
  new Anthropic({ baseURL, apiKey: 'none', maxRetries: 0, timeout: 60_000 }).messages;

export async function openAiLoop(base) {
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

/** `leading` is what comes before the tool call, in which servers' parsers keep different white space. */
export const responsesClient = (base) => new OpenAI({ baseURL: `${base}/v1`, apiKey: 'none', maxRetries: 0 }).responses;

/** `streams` uses the client's stream helper, and `refersBack` sends the second turn by `previous_response_id`. */
export async function responsesLoop(base, { streams = true, refersBack = false } = {}) {
  const client = responsesClient(base);
  const { model, tools } = capture('llama/responses-stream-tool').request;
  const ask = (fields) => {
    const request = { model, tools, temperature: 0, max_output_tokens: 40, ...fields };
    return streams ? client.stream(request).finalResponse() : client.create(request);
  };
  const first = await ask({ input: [question] });
  const call = first.output.at(-1);
  expect([call.name, JSON.parse(call.arguments)]).toEqual(['get_weather', { city: 'Paris' }]);
  const result = { type: 'function_call_output', call_id: call.call_id, output: '18 degrees' };
  const second = await ask(
    refersBack ? { previous_response_id: first.id, input: [result] } : { input: [question, ...first.output, result] },
  );
  expect(second.status).toMatch(/^(in)?complete/);
}

export async function anthropicLoop(base, leading = [{ type: 'thinking', thinking: 'Use the tool.\n' }]) {
  const ask = (messages) =>
    anthropic(base)
      .stream({ ...common, tools: capture('llama/messages-stream-tool').request.tools, messages })
      .finalMessage();
  const { content, stop_reason } = await ask([question]);
  expect([stop_reason, content]).toMatchObject([
    'tool_use',
    [...leading, { type: 'tool_use', name: 'get_weather', input: { city: 'Paris' } }],
  ]);
  const second = await ask([
    question,
    { role: 'assistant', content },
    user([{ type: 'tool_result', tool_use_id: content.at(-1).id, content: '18 degrees' }]),
  ]);
  expect(second.stop_reason).toBeTruthy();
}
