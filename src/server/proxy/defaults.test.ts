import { describe, expect, test } from 'vitest';
import { applyDefaults } from '../../core/defaults/proxy-defaults';
import { mergeTemplateKwargs } from '../../core/sampling/template-kwargs';
import { samplingVectors } from '../../testing/fixtures';
import { tempFolder } from '../../testing/processes';
import { ASK, CHAT, completion, MESSAGES, proxied, user } from '../../testing/proxy';
import { testServer, testUpstream } from '../../testing/servers';

const answering = {
  [CHAT]: () => completion({ content: 'Hi' }),
  [MESSAGES]: () => ({ content: [], stop_reason: 'end_turn' }),
};
const frozen = (value) => JSON.parse(JSON.stringify(value), (_key, item) => Object.freeze(item));

describe('samplingDefaults', () => {
  const samplingDefaults = {
    temperature: 0.6,
    top_p: 0.95,
    top_k: 20,
    min_p: 0.1,
    max_new_tokens: 9,
    repetition_penalty: 1.1,
  };

  test('fill what is absent or null, never an explicit 0, and are shown with the exchange', async () => {
    const { ask, upstream, trace } = await proxied(answering, { samplingDefaults });
    await (
      await ask(
        CHAT,
        '{"messages":[],"temperature":0,"top_p":null,"max_completion_tokens":5,"seed":12345678901234567891}',
      )
    ).text();
    expect(upstream.sent()[0].raw).toBe(
      '{"messages":[],"temperature":0,"top_p":0.95,"max_completion_tokens":5,"seed":12345678901234567891,"top_k":20,"min_p":0.1,"repetition_penalty":1.1}',
    );
    expect((await trace()).calls[0].exchange.proxy.added.map(({ field, layer }) => `${field} ${layer}`)).toEqual(
      ['top_p', 'top_k', 'min_p', 'repetition_penalty'].map((field) => `${field} samplingDefaults`),
    );
  });

  test("use llama.cpp's spelling, and only fields that Messages has", async () => {
    const { ask, upstream } = await proxied(answering, { samplingDefaults }, { ownedBy: 'llamacpp' });
    await ask(CHAT, ASK);
    await ask(MESSAGES, ASK);
    expect(upstream.sent()[0].body.repeat_penalty).toBe(1.1);
    expect(upstream.sent(MESSAGES)[0].body).toEqual({ ...ASK, temperature: 0.6, top_p: 0.95, top_k: 20 });
  });

  test('come from a generation_config.json beside the config, and a bad one is named', async () => {
    const upstream = await testUpstream(answering);
    const start = (generation) => {
      const config = JSON.stringify({
        upstreams: { gpu: { url: upstream.url, samplingDefaults: 'generation_config.json' } },
      });
      return testServer({ config: `${tempFolder({ 'c.json': config, 'generation_config.json': generation })}/c.json` });
    };
    await (await start('{"do_sample":true,"eos_token_id":[1],"top_k":20,"max_new_tokens":9}')).post(
      `/proxy/gpu${CHAT}`,
      { messages: [] },
    );
    expect(upstream.sent()[0].body).toEqual({ messages: [], top_k: 20, max_tokens: 9 });
    await expect(start('{"top_p":1.5}')).rejects.toThrow(
      'generation_config.json: top_p: expected at most 1, found 1.5',
    );
  });
});

const vectors = samplingVectors().filter(({ kind }) => kind === 'template_kwargs');

describe.each(vectors)('template kwargs: $name', ({ inputs, expected }) => {
  const request = {
    messages: [user('Hi')],
    chat_template_kwargs: inputs.request_flat,
    extra_body: { chat_template_kwargs: inputs.request_nested },
  };
  const values = Object.keys(expected).length
    ? Object.fromEntries(Object.entries(expected).map(([key, { value }]) => [key, value]))
    : undefined;

  test('merges with the right sources, and mutates nothing', () => {
    expect(Object.fromEntries(mergeTemplateKwargs(frozen(inputs)))).toEqual(expected);
    expect(
      applyDefaults(
        frozen(request),
        'chat',
        frozen({ configuredKwargs: inputs.agent_config, sessionKwargs: inputs.session }),
      ).body.chat_template_kwargs,
    ).toEqual(values);
  });

  test('reaches the upstream that way', async () => {
    const { ask, server, upstream, trace } = await proxied(answering, { chatTemplateKwargs: inputs.agent_config });
    await server.send('PUT', '/api/sessions/test', { chatTemplateKwargs: inputs.session });
    await (await ask(CHAT, request)).text();
    expect(upstream.sent()[0].body).toEqual({ messages: request.messages, chat_template_kwargs: values });
    const shown = (await trace()).calls[0].exchange.proxy.added.filter((addition) => 'value' in addition);
    expect(shown.map(({ layer }) => layer)).toEqual(
      Object.values(expected)
        .map(({ source }) => source)
        .filter((source) => source !== 'request_flat'),
    );
  });
});

test("a session's pin beats a bridged request's thinking, for that session only, until it is deleted", async () => {
  const { ask, server, upstream } = await proxied(answering, { messages: 'bridge' });
  const request = { ...ASK, thinking: { type: 'adaptive' } };
  await server.send('PUT', '/api/sessions/test', { chatTemplateKwargs: { enable_thinking: false } });
  await ask(MESSAGES, request);
  await server.post(`/proxy/gpu${MESSAGES}`, request);
  await server.send('DELETE', '/api/sessions/test');
  await ask(MESSAGES, request);
  const asked = { enable_thinking: true, thinking: true };
  expect(upstream.sent().map(({ body }) => body.chat_template_kwargs)).toEqual([
    { enable_thinking: false },
    asked,
    asked,
  ]);
});

test('kwargs that are not an object are a 400', async () => {
  const { ask, server } = await proxied(answering, { chatTemplateKwargs: {} });
  expect((await (await ask(CHAT, { ...ASK, chat_template_kwargs: 'off' })).json()).error).toMatchObject({
    code: 400,
    message: expect.stringContaining('chat_template_kwargs: expected an object'),
  });
  expect((await server.send('PUT', '/api/sessions/test', { chatTemplateKwargs: [] })).status).toBe(400);
});
