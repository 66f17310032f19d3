import { expect, test } from 'vitest';
import { sendJson } from '../../testing/fake-upstream';
import { exampleTrace } from '../../testing/fixtures';
import { jsonLinesIn } from '../../testing/processes';
import { ASK, assistant, CHAT, completion, MESSAGES, proxied, user } from '../../testing/proxy';

const TOKENS = { capture: 'tokens' };
const BRIDGE = { messages: 'bridge', responses: 'bridge' };
const NO_LOGPROBS = 'You are not allowed to request logprobs from this model';
const capturing = (settings) => ({ headers: { 'x-tokenloupe-capture': JSON.stringify(settings) } });

/** A server that answers with the error that `objection` gives, if it gives one. */
async function strict(objection, settings, { status = 400, ...options } = {}) {
  const route = ({ body }, response) => {
    const message = objection(body);
    return message ? sendJson(response, { error: { message } }, status) : completion({ content: 'Hi' });
  };
  const proxy = await proxied({ [CHAT]: route }, settings, options);
  return {
    ...proxy,
    bodies: () => proxy.upstream.sent().map(({ body }) => body),
    statusOf: async (...args) => {
      const reply = await proxy.ask(...args);
      await reply.text();
      return reply.status;
    },
    said: () => proxy.server.warnings.filter((line) => line.includes('refused')),
  };
}

test('refused logprobs are dropped, remembered for that model alone, noted on each call and said once', async () => {
  const objection = ({ model, logprobs }) => model === 'o3' && logprobs && NO_LOGPROBS;
  const { statusOf, bodies, said, trace } = await strict(objection, TOKENS, { status: 403 });
  for (const model of ['o3', 'o3', 'other']) expect(await statusOf(CHAT, { ...ASK, model })).toBe(200);
  expect(bodies().map(({ logprobs }) => logprobs)).toEqual([true, undefined, undefined, true]);
  expect(said()).toEqual([expect.stringMatching(/"gpu", model "o3".*logprobs is left out/)]);
  const note = [expect.stringContaining('logprobs is left out')];
  expect((await trace()).calls.map(({ exchange }) => exchange.proxy.notes)).toEqual([note, note, []]);
});

test('a field that the client sent is never dropped, even once ours is known to be refused', async () => {
  const { statusOf, bodies } = await strict(({ logprobs }) => logprobs && NO_LOGPROBS, TOKENS);
  await statusOf(CHAT, { ...ASK, logprobs: false });
  expect(await statusOf(CHAT, { ...ASK, logprobs: true })).toBe(400);
  expect(bodies().map(({ logprobs }) => logprobs)).toEqual([true, false, true]);
});

test('too many alternatives cost a call neither its logprobs nor a later call its fewer', async () => {
  const objection = (body) =>
    body.top_logprobs > 20 && 'Requested sample logprobs of 50, which is greater than max allowed: 20';
  const { statusOf, bodies } = await strict(objection);
  for (const alternatives of [50, 5]) await statusOf(CHAT, ASK, capturing({ mode: 'tokens', alternatives }));
  expect(bodies().map((body) => [body.logprobs, body.top_logprobs])).toEqual([
    [true, 50],
    [true, undefined],
    [true, 5],
  ]);
});

test('after an error that names no cause, the call is made once more as the client wrote it', async () => {
  const { statusOf, bodies } = await strict(({ seed }) => seed !== undefined && 'Bad request', TOKENS, {
    ownedBy: 'llamacpp',
  });
  expect([await statusOf(CHAT, ASK), await statusOf(CHAT, ASK)]).toEqual([200, 200]);
  expect(bodies().slice(1)).toEqual([ASK, ASK]);
});

test.each([
  ['Bad request', 2],
  ["This model's maximum context length is 10 tokens", 1],
  ["messages: Field required, input: {'logprobs': True}", 1],
])('an error that is not our doing teaches nothing: %s', async (message, tries) => {
  const { statusOf, bodies, said } = await strict((body) => body.max_tokens === 1 && message, TOKENS);
  expect([await statusOf(CHAT, { ...ASK, max_tokens: 1 }), bodies().length]).toEqual([400, tries]);
  await statusOf(CHAT, ASK);
  expect([bodies().at(-1).logprobs, said()]).toEqual([true, []]);
});

test('replay and Compare get their replies from a model that refuses logprobs', async () => {
  const { server } = await strict(({ logprobs }) => logprobs && NO_LOGPROBS, {}, { paths: [] });
  const traces = [{ id: exampleTrace('tool_calls').id }];
  const job = { upstream: 'gpu', options: { mode: 'resend' }, concurrency: 1, run: 'scripted', traces };
  const lines = jsonLinesIn(await (await server.post('/api/replay', job)).text());
  expect(lines.find(({ verdict }) => verdict).verdict.notes).toContainEqual(
    expect.stringContaining('logprobs is left out'),
  );

  const column = { upstream: 'gpu', question: { dialect: 'chat', request: { ...ASK, model: 'another' } } };
  const events = jsonLinesIn(await (await server.post('/api/samples', { samples: 1, columns: [column] })).text());
  expect(events.findLast(({ update }) => update).update.rest).toMatchObject({ state: 'done', text: 'Hi' });
});

test("the bridge reaches a model with OpenAI's rules, and keeps the limit and as much effort as it takes", async () => {
  const objection = (body) =>
    (body.chat_template_kwargs && "Unknown parameter: 'chat_template_kwargs'.") ||
    (body.max_tokens &&
      "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.") ||
    (body.reasoning_effort === 'max' &&
      "Unsupported value: 'reasoning_effort' does not support 'max' with this model.");
  const { statusOf, bodies } = await strict(objection, BRIDGE);
  const request = {
    ...ASK,
    thinking: { type: 'adaptive' },
    output_config: { effort: 'max' },
    speed: 'fast',
    diagnostics: {},
  };
  expect([await statusOf(MESSAGES, request), await statusOf(MESSAGES, request)]).toEqual([200, 200]);
  const accepted = { model: 'fake', messages: ASK.messages, max_completion_tokens: 50, reasoning_effort: 'high' };
  expect(bodies().slice(3)).toEqual([accepted, accepted]);
});

const system = (content) => ({ role: 'system', content });
const TURNS = [user('Hi'), system('Tools are listed.'), assistant('Yes'), system('Be kind.'), user('Go')];

test.each([
  [MESSAGES, { ...ASK, system: 'Be brief.', messages: TURNS }, 400],
  ['/v1/responses', { model: 'fake', instructions: 'Be brief.', input: TURNS }, 500],
])(
  'later system messages become user text, in their place, once a template refuses them (%s)',
  async (path, request, status) => {
    const objection = ({ messages }) =>
      messages.slice(1).some(({ role }) => role === 'system') && 'System message must be at the beginning.';
    const { statusOf, bodies } = await strict(objection, BRIDGE, { status });
    expect([await statusOf(path, request), await statusOf(path, request)]).toEqual([200, 200]);
    const joined = [system('Be brief.'), user('Hi\n\nTools are listed.'), assistant('Yes'), user('Be kind.\n\nGo')];
    expect(bodies().map(({ messages }) => messages)).toEqual([[system('Be brief.'), ...TURNS], joined, joined]);
  },
);
