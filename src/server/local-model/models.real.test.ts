import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import Anthropic from '@anthropic-ai/sdk';
import { afterAll, describe, expect, test } from 'vitest';
import { modelsFolder, torchPython } from '../../../scripts/programs.js';
import { LOCAL_MODELS } from '../../core/engines/local-model';
import { probeSampling } from '../../core/probe';
import { projectPath } from '../../testing/fixtures';
import { DEFAULT_THREADS, launchLocal, runCliAsync, tempFolder } from '../../testing/processes';
import { missedFields } from '../../testing/simulated-sampler';
import { Hub } from '../hub/hub';
import { download } from './download';

const [smol, smolInt8, qwen] = await Promise.all([
  launchLocal('smol'),
  launchLocal('smol:quantized', [], DEFAULT_THREADS),
  launchLocal('tiny-qwen3'),
]);
afterAll(() => Promise.all([smol, smolInt8, qwen].map((app) => app.stop())));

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

test('prompt ids equal those of transformers, and logprobs are within the stated tolerances', async () => {
  const asked = { max_tokens: 24, temperature: 1, seed: 1, logprobs: true, return_token_ids: true };
  const groups = [];
  for (const [app, model, chats] of [
    [smol, LOCAL_MODELS[0].id, CHATS],
    [smolInt8, LOCAL_MODELS[0].id, CHATS],
    [qwen, `${modelsFolder}/tiny-qwen3`, QWEN_CHATS],
  ]) {
    const replies = await Promise.all(chats.map((chat) => app.chat({ ...chat, ...asked })));
    groups.push({
      model,
      replies,
      cases: chats.map((chat, each) => ({ ...chat, completion: replies[each].choices[0].token_ids })),
    });
  }
  // Not synchronous: while this thread was blocked, it would miss the apps closing their idle connections.
  const reference = promisify(execFile)(torchPython, [projectPath('src/testing/python/models.py'), 'reference']);
  reference.child.stdin.end(JSON.stringify(groups));
  const theirs = JSON.parse((await reference).stdout);
  const [full, int8, tiny] = groups.map(({ replies }) =>
    replies.flatMap(({ prompt_token_ids, choices: [{ logprobs }] }) => {
      const expected = theirs.shift();
      expect(prompt_token_ids).toEqual(expected.prompt);
      return logprobs.content.map(({ logprob }, step) => Math.abs(logprob - expected.logprobs[step]));
    }),
  );
  if (process.env.FIGURES)
    console.log(
      [full, int8, tiny].map((gaps) => [gaps.length, Math.max(...gaps), gaps.reduce((a, b) => a + b) / gaps.length]),
    );
  expect(Math.max(...full, ...tiny)).toBeLessThan(0.001);
  expect(int8.reduce((total, gap) => total + gap) / int8.length).toBeLessThan(1);
}, 360_000);

test('a seed gives the same tokens and logprobs whatever was asked in between, and scoring agrees', async () => {
  const request = { ...CHATS[1], max_tokens: 12, seed: 7, logprobs: true, return_token_ids: true };
  const first = await smol.chat(request);
  await smol.chat({ messages: [...CHATS[1].messages.slice(0, 3), say('user', 'Another question?')], max_tokens: 2 });
  expect((await smol.chat(request)).choices).toEqual(first.choices);
  expect((await smol.chat({ ...request, seed: 8 })).choices[0].token_ids).not.toEqual(first.choices[0].token_ids);

  const [{ token_ids, logprobs }] = first.choices;
  const prompt = [...first.prompt_token_ids, ...token_ids];
  const scored = (await (await smol.post('/v1/completions', { prompt, max_tokens: 1, prompt_logprobs: 0 })).json())
    .choices[0].prompt_logprobs;
  expect(scored.slice(-token_ids.length).map((listed, step) => listed[token_ids[step]].logprob)).toEqual(
    logprobs.content.map(({ logprob }) => expect.closeTo(logprob, 3)),
  );
});

describe('the Qwen3 family', () => {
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

test('a bad thread count is named', async () => {
  await expect(launchLocal('tiny-qwen3', [], { OMP_NUM_THREADS: 'two' })).rejects.toThrow(
    'OMP_NUM_THREADS must be a whole number from 1',
  );
});

test("the real hub's listing and checksums are understood", async () => {
  const hub = new Hub({ ...process.env, HF_HUB_CACHE: tempFolder() });
  const name = 'Xenova/all-MiniLM-L6-v2';
  const { folder, files } = await hub.list(name);
  const large = files.filter(({ sha256 }) => sha256).sort((a, b) => a.size - b.size)[0];
  const missing = [files.find(({ path }) => path === 'config.json'), large];
  await download(hub, { name, folder, missing }, () => undefined);
  expect(await hub.findCached(name, large.path)).toBe(`${folder}/${large.path}`);
}, 180_000);
