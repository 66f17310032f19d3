import { describe, expect, test } from 'vitest';
import { vllmRoutes } from '../../core/engines/token-routes/completions';
import { turnsOf } from '../../core/protocols/turns';
import { asCaptured, capture, receive } from '../../testing/captures';
import { sendJson } from '../../testing/fake-upstream';
import { testUpstream } from '../../testing/servers';
import { askSampling } from './sampling';

const MODEL_FILE = { temperature: 0.6, top_p: 0.95, top_k: 20 };
const captured = (name) => capture(`vllm-0.32/${name}`);
const answerOf = (name) => JSON.parse(captured(name).body);

/** Asks a server that has only the captured routes. */
async function ask(names, dialect, request, question = {}) {
  const routes = Object.fromEntries(
    ['models', ...names].map((name) => [captured(name).route, asCaptured(`vllm-0.32/${name}`)]),
  );
  const server = await testUpstream({
    '/v1/messages': (_request, response) => sendJson(response, { error: { message: 'Field required' } }, 400),
    ...routes,
  });
  const upstream = { name: 'gpu', url: server.url, addedBy: 'launch', learned: {} };
  return { server, ...(await askSampling({}, upstream, { dialect, request, ...question })) };
}

async function rendered(name, question) {
  const { route, request } = captured(name);
  return (await ask([name, 'version'], route.includes('messages') ? 'messages' : 'chat', request, question)).effective;
}

describe('--generation-config', () => {
  const override_generation_config = { temperature: 0.2, max_new_tokens: 8 };
  const path_generation_config = { temperature: 0.9, top_k: 5, min_p: 0.1, presence_penalty: 0.5, max_new_tokens: 12 };

  test.each([
    ['render-auto', { generation_config: 'auto' }, 'model_config', [0.6, 0.95, 20, 0, 0, 1013]],
    ['render-vllm', { generation_config: 'vllm', override_generation_config }, 'server_override', [0.2, 1, 0, 0, 0, 8]],
    [
      'render-vllm-long',
      { generation_config: 'vllm', override_generation_config },
      'server_override',
      [0.2, 1, 0, 0, 0, 8],
    ],
    [
      'render-path',
      { generation_config: 'path', path_generation_config },
      'server_config_path',
      [0.9, 1, 5, 0.1, 0.5, 12],
    ],
    [
      'render-path-long',
      { generation_config: 'path', path_generation_config },
      'server_config_path',
      [0.9, 1, 5, 0.1, 0.5, 12],
    ],
  ])('%s is what the rules predict from the launch flags', async (name, launch, source, values) => {
    const question = { launch, modelFile: MODEL_FILE };
    const pick = ({ fields }) =>
      ['temperature', 'top_p', 'top_k', 'min_p', 'presence_penalty', 'max_tokens'].map((field) => fields[field].value);
    const reported = await rendered(name, question);
    expect(pick(reported)).toEqual(values);
    expect(reported.fields.temperature).toMatchObject({ source, evidence: 'reported' });
    const { effective: predicted } = await ask(['version'], 'chat', captured(name).request, question);
    // Without a route that renders the prompt, the room left in the context is not known.
    expect(pick(predicted)).toEqual(name === 'render-auto' ? values.with(5, undefined) : values);
  });

  test('a mode that was not stated leaves the layer a guess', async () => {
    expect((await rendered('render-path', { modelFile: MODEL_FILE })).fields.top_k).toMatchObject({
      value: 5,
      sourceIsGuess: true,
      note: expect.stringContaining('assumes that generation_config is auto'),
    });
  });
});

test('values that vLLM changes itself are blamed on no layer of the operator', async () => {
  expect((await rendered('render-greedy', { modelFile: MODEL_FILE })).fields).toMatchObject({
    top_p: { value: 1, asked: 0.5, source: 'builtin', note: expect.stringContaining('at temperature 0') },
    top_k: { value: 0, source: 'builtin', beaten: [{ source: 'model_config', value: 20 }] },
    max_tokens: { value: 16, source: 'request' },
  });
  expect((await rendered('render-cold')).fields.temperature).toMatchObject({
    value: 0.01,
    asked: 0.001,
    source: 'builtin',
  });
});

test('Messages has a render route of its own, which is given a length if the request has none', async () => {
  const { fields, rejected } = await rendered('render-messages');
  expect(rejected).toBeUndefined();
  expect(fields).toMatchObject({
    temperature: { value: 0.6, evidence: 'reported' },
    max_tokens: { value: 1013, asked: 1020, source: 'context_limit' },
  });
  const { max_tokens: _length, ...request } = captured('render-messages').request;
  const { server, effective } = await ask(['render-messages'], 'messages', request);
  expect(server.sent('/v1/messages/render')[0].body.max_tokens).toBe(1);
  expect(effective.fields).toMatchObject({ top_k: { value: 20 }, max_tokens: { evidence: 'unknown' } });
});

test('with no render route, the version says whether a length past the room is refused', async () => {
  const refusal = async (name, routes) => (await ask(routes, 'chat', captured(name).request)).effective.rejected?.field;
  expect(['chat-past-room', 'chat-past-context'].map((name) => captured(name).status)).toEqual([200, 400]);
  expect(await refusal('chat-past-room', ['version', 'tokenize-effort'])).toBeUndefined();
  expect(await refusal('chat-past-room', ['tokenize-effort'])).toBe('max_tokens');
  expect(await refusal('chat-past-context', ['version'])).toBe('max_tokens');
});

test('reasoning_effort reaches the rendered prompt, as it does on Chat', async () => {
  const { server, prompt } = await ask(['tokenize-effort'], 'chat', captured('render-effort').request);
  expect(server.sent('/tokenize')[0].body).toEqual(captured('tokenize-effort').request);
  expect([...prompt.ids]).toEqual(answerOf('render-effort').token_ids);
});

test('a continuation and a score agree on the logprob of an alternative', async () => {
  const call = (name) => ({ post: async () => answerOf(name), ids: captured(name).request.prompt });
  const [{ completion: tokens }] = turnsOf(receive({ protocol: vllmRoutes.protocol.id, body: answerOf('continue') }));
  expect([...tokens.ids]).toEqual([9707, 0, 2585, 646]);
  const [score] = await vllmRoutes.score(call('score'), call('continue').ids.length);
  expect(tokens.alternatives[0][1]).toMatchObject({ tokenId: 13048, logprob: expect.closeTo(score.logprob, 3) });
});
