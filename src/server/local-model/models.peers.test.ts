import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import Anthropic from '@anthropic-ai/sdk';
import { mean } from 'd3';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { modelsFolder, torchPython } from '../../../scripts/programs.js';
import { LOCAL_MODELS } from '../../core/engines/local-model';
import { probeSampling } from '../../core/probe';
import { defaultModelFolder } from '../../testing/default-model';
import { projectPath } from '../../testing/fixtures';
import { launchLocal, runCliAsync } from '../../testing/processes';
import { missedFields } from '../../testing/simulated-sampler';

const say = (role, content) => ({ role, content });
const city = { type: 'object', properties: { city: { type: 'string' } }, required: ['city'] };
const tools = [
  { type: 'function', function: { name: 'get_weather', description: 'Current weather in a city.', parameters: city } },
];
const call = { id: 'a', type: 'function', function: { name: 'get_weather', arguments: { city: 'Tromsø' } } };
const CHATS = [
  { messages: [say('user', 'Why is the sky blue?')] },
  {
    messages: [
      say('system', 'Be brief.'),
      say('user', 'Café 中文 🦩\t1234  spaces\r\n'),
      say('assistant', ' Yes?\n'),
      say('user', "Don't stop. Count to twenty."),
    ],
  },
];
const QWEN_CHATS = [
  ...CHATS,
  { ...CHATS[0], chat_template_kwargs: { enable_thinking: false } },
  {
    tools,
    messages: [
      say('user', 'Weather?'),
      { ...say('assistant', ''), reasoning_content: 'Ask.', tool_calls: [call, call] },
      say('tool', '3'),
      say('tool', '4'),
    ],
  },
];

const LONG_CHAT = { messages: [say('user', `Go on: ${Array.from({ length: 60 }, (_, each) => each).join(' ')}`)] };

/** Not synchronous: while this thread was blocked, it would miss the apps closing their idle connections. */
async function askPython(script, argument, question) {
  const running = promisify(execFile)(torchPython, [projectPath(`src/testing/python/${script}`), argument]);
  running.child.stdin.end(JSON.stringify(question));
  return JSON.parse((await running).stdout);
}

async function sampleFrom(folder, chats) {
  const app = await launchLocal(folder);
  onTestFinished(() => app.stop());
  const asked = { max_tokens: 24, temperature: 1, seed: 1, logprobs: true, return_token_ids: true };
  const cases = chats.map(async (chat) => {
    const { prompt_token_ids, choices } = await app.chat({ ...chat, ...asked });
    const logprobs = choices[0].logprobs.content.map(({ logprob }) => logprob);
    return { ...chat, prompt: prompt_token_ids, completion: choices[0].token_ids, logprobs };
  });
  return Promise.all(cases);
}

function largestGap(cases, expected) {
  const theirs = expected.flat();
  const gaps = cases.flatMap(({ logprobs }) => logprobs).map((logprob, step) => Math.abs(logprob - theirs[step]));
  expect(gaps.length).toBeGreaterThan(20);
  if (process.env.FIGURES) console.log(`At most ${Math.max(...gaps)}, over ${gaps.length} tokens`);
  return Math.max(...gaps);
}

test.each([
  ["the hub's safetensors file", await defaultModelFolder(), LOCAL_MODELS[0].id, [...CHATS, LONG_CHAT]],
  ["Optimum's export", 'smol:model', LOCAL_MODELS[0].id, CHATS],
  ["the model builder's export of Qwen3", 'tiny-qwen3', `${modelsFolder}/tiny-qwen3`, QWEN_CHATS],
])('with %s, prompt ids and logprobs are those of transformers', async (_name, folder, model, chats) => {
  const cases = await sampleFrom(folder, chats);
  const theirs = await askPython('models.py', 'reference', [{ model, cases }]);
  expect(cases.map(({ prompt }) => prompt)).toEqual(theirs.map(({ prompt }) => prompt));
  expect(
    largestGap(
      cases,
      theirs.map(({ logprobs }) => logprobs),
    ),
  ).toBeLessThan(0.001);
});

// An 8-bit graph rounds at every layer, which turns the least difference in arithmetic into tenths of a nat.
test("with an 8-bit file, logprobs are as near ONNX Runtime's native build as that is to itself", async () => {
  const cases = await sampleFrom('smol:quantized', CHATS);
  const [optimised, plain] = await askPython('onnx_reference.py', `${modelsFolder}/smol/model_quantized.onnx`, cases);
  const meanGap = (rows) => mean(rows.flat(), (logprob, step) => Math.abs(logprob - optimised.flat()[step]));
  const [ours, itsOwn] = [meanGap(cases.map(({ logprobs }) => logprobs)), meanGap(plain)];
  if (process.env.FIGURES) console.log(`${ours} on average, against ${itsOwn}`);
  expect(ours).toBeLessThan(2 * itsOwn);
});

describe('the Qwen3 family', () => {
  let qwen;
  beforeAll(async () => {
    qwen = await launchLocal('tiny-qwen3');
  });
  afterAll(() => qwen.stop());

  test("Anthropic's client gets thinking through the bridge", async () => {
    const client = new Anthropic({ baseURL: qwen.base, apiKey: 'none' });
    const request = {
      model: 'any',
      max_tokens: 1100,
      thinking: { type: 'enabled', budget_tokens: 1024 },
      temperature: 0,
      messages: [say('user', 'What is 2 + 3?')],
    };
    const { content, stop_reason } = await client.messages.stream(request).finalMessage();
    expect([content.map(({ type }) => type), stop_reason]).toEqual([['thinking', 'text'], 'end_turn']);
    expect(content[1].text).toContain('5');
  });

  test('it reports the defaults of its model file, and the probe recovers them without being told', async () => {
    const [{ fields }] = (await runCliAsync(['defaults', '--upstream', qwen.base, '--json'])).json();
    expect(fields).toMatchObject({
      temperature: { value: 0.6, source: 'model_config', evidence: 'reported' },
      min_p: { value: 0, source: 'builtin' },
    });
    const send = async (body) => {
      const response = await qwen.post('/v1/chat/completions', body);
      return { status: response.status, json: await response.json() };
    };
    const result = await probeSampling({ engine: 'local', protocol: 'chat', base: {}, send }, {});
    expect(missedFields(result, { temperature: 0.6, top_k: 20, top_p: 0.95, min_p: 0 })).toEqual([]);
    expect(result.fields).toMatchObject({ temperature: { value: expect.closeTo(0.6, 2) }, top_k: { value: 20 } });
    expect(result.fields.top_p.high - result.fields.top_p.low).toBeLessThan(0.05);
  }, 240_000);
});
