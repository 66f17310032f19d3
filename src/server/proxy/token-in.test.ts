import { describe, expect, test } from 'vitest';
import { findForks } from '../../core/trace/forks';
import { adviseOnIds } from '../../core/trace/missing-ids';
import { asCaptured, capture, sse } from '../../testing/captures';
import { traceOf } from '../../testing/inspection';
import { ASK, assistant, CHAT, completion, MESSAGES, proxied, reading, user } from '../../testing/proxy';
import { testServer, testUpstream } from '../../testing/servers';

const GENERATE = '/inference/v1/generate';
const COMPLETIONS = '/v1/completions';

/** vLLM's newest shape. The request says what to answer, in `reply`. */
const vllmGenerate = ({ body: { reply, choice } }) => ({
  request_id: 'r',
  choices: [
    {
      index: 0,
      finish_reason: 'stop',
      token_ids: reply,
      logprobs: { content: reply.map((token_id) => ({ token_id, logprob: -1, rank: 1 })) },
      ...choice,
    },
  ],
});
const textCompletion = ({ body: { reply } }) => ({ choices: [{ index: 0, text: reply, finish_reason: 'stop' }] });
const ROUTES = { [GENERATE]: vllmGenerate, [COMPLETIONS]: textCompletion };
const asking = (token_ids, reply, choice) => ({ token_ids, sampling_params: {}, reply, choice });
const graphOf = ({ nodes }) => nodes.map(({ parent, tokenIds }) => [parent, [...tokenIds]]);

test.each([
  ['llama/native-completion', '/completion'],
  ['llama/native-completion', '/completions'],
  ['llama/native-completion-stream', '/completion'],
  ['llama/completions-token-ids-stream', COMPLETIONS],
  ['vllm/completions-token-ids', COMPLETIONS],
  ['vllm/completions-token-ids-stream', COMPLETIONS],
  ['sglang/generate', '/generate'],
  ['sglang/generate-stream', '/generate'],
])('%s on %s is recorded, and its bytes pass untouched whatever the settings', async (name, path) => {
  const { request, body } = capture(name);
  const settings = { capture: 'tokens', samplingDefaults: { min_p: 0.1 }, chatTemplateKwargs: { thinking: false } };
  const { ask, trace, upstream } = await proxied({ [path]: asCaptured(name) }, settings);
  expect(await (await ask(path, request)).text()).toBe(String(body));
  expect(upstream.requests.map(({ raw }) => raw)).toEqual([JSON.stringify(request)]);
  const { nodes, ok } = await trace();
  expect([ok, nodes.length]).toEqual([true, 2]);
  expect([...nodes[0].tokenIds]).toEqual(request.prompt ?? request.input_ids);
  expect(nodes[1].values.logprobs[0]).toBeLessThan(0);
});

test('ids continue the branch that they extend, and fork at the first that differs', async () => {
  const { ask, trace } = await proxied(ROUTES);
  for (const [prompt, reply] of [
    [
      [1, 2],
      [3, 4],
    ],
    [[1, 2, 3, 4, 5], [6]],
    [[1, 2, 3, 4, 5, 6], [7]],
    [[1, 2, 3, 9, 5], [8]],
    [
      [1, 2],
      [3, 5],
    ],
  ])
    await (await ask(GENERATE, asking(prompt, reply))).text();
  const recorded = await trace();
  expect(graphOf(recorded)).toEqual([
    [null, [1, 2]],
    [0, [3, 4]],
    [1, [5]],
    [2, [6]],
    [3, [7]],
    [0, [3, 9, 5]],
    [5, [8]],
    [0, [3, 5]],
  ]);
  expect(findForks(recorded)).toMatchObject([
    { node: 5, sibling: 1, offset: 3, copiedTokens: 1 },
    { node: 7, offset: 3, cause: 'retry' },
  ]);
  expect(recorded.nodes[1].pieces).toEqual([undefined, undefined]);
});

test('text continues the branch that spells its start', async () => {
  const { ask, trace } = await proxied(ROUTES);
  await (await ask(COMPLETIONS, { prompt: 'Q: 1\nA:', reply: ' one' })).text();
  await (await ask(COMPLETIONS, { prompt: 'Q: 1\nA: one\nQ: 2\nA:', reply: ' two' })).text();
  expect((await trace()).nodes.map(({ parent, message }) => [parent, message.content])).toEqual([
    [null, 'Q: 1\nA:'],
    [0, ' one'],
    [1, '\nQ: 2\nA:'],
    [2, ' two'],
  ]);
});

test("a batch's prompts are roots, each with its own choices", async () => {
  const choices = [5, 6, 7, 8].map((id, index) => ({ index, text: '', token_ids: [id], finish_reason: 'stop' }));
  const { ask, trace } = await proxied({ [COMPLETIONS]: () => ({ choices }) });
  await (await ask(COMPLETIONS, { prompt: [[1], [2]], n: 2 })).text();
  const recorded = await trace();
  expect(graphOf(recorded)).toEqual([
    [null, [1]],
    [0, [5]],
    [0, [6]],
    [null, [2]],
    [3, [7]],
    [3, [8]],
  ]);
  expect(findForks(recorded).map(({ cause }) => cause)).toEqual(['retry', 'batched', 'retry']);
});

test("llama.cpp's stream of a batch does not end with the first prompt to finish", async () => {
  let goOn;
  const frames = [0, 1].map((index) => sse({ index, content: 'a', tokens: [7 + index], stop: true }));
  const { ask, trace } = await proxied({
    async '/completion'(_request, response) {
      response.write(frames[0]);
      await new Promise((resolve) => {
        goOn = resolve;
      });
      response.end(frames[1]);
    },
  });
  const reader = reading(await ask('/completion', { prompt: [[1], [2]], stream: true }));
  await reader.until('stop');
  goOn();
  await reader.until();
  expect(graphOf(await trace())).toEqual([
    [null, [1]],
    [0, [7]],
    [null, [2]],
    [2, [8]],
  ]);
});

describe('without a session', () => {
  /** For each call, the position of the first call in the same trace. */
  async function joined(path, bodies) {
    const { server } = await proxied(ROUTES);
    const ids = [];
    for (const body of bodies) {
      const response = await server.post(`/proxy/gpu${path}`, body);
      await response.text();
      ids.push(response.headers.get('x-tokenloupe-trace'));
    }
    return ids.map((id) => ids.indexOf(id));
  }

  test('ids join the trace that they go on from, and not one that only begins alike or that filled a cache', async () => {
    const calls = [
      [[1], [9]],
      [
        [1, 2],
        [4, 5],
      ],
      [
        [1, 3],
        [4, 5],
      ],
      [
        [1, 2, 4, 5, 6],
        [7, 8],
      ],
      [
        [1, 3, 5, 6],
        [7, 8],
      ],
      [
        [1, 2],
        [6, 6],
      ],
      [[1, 9], [2]],
    ];
    expect(
      await joined(
        GENERATE,
        calls.map(([prompt, reply]) => asking(prompt, reply)),
      ),
    ).toEqual([0, 1, 2, 1, 2, 1, 0]);
  });

  test('text must go on from a reply', async () => {
    const prompts = ['Count to 1', 'Count to 10', 'Count to 1: one. Again', 'Count to 10'];
    expect(
      await joined(
        COMPLETIONS,
        prompts.map((prompt) => ({ prompt, reply: ': one.' })),
      ),
    ).toEqual([0, 1, 0, 1]);
  });
});

describe('weight versions', () => {
  const spans = [
    { version: '9', start: 0, end: 1 },
    { version: '10', start: 1, end: 2 },
  ];

  test("are read from vLLM's last chunk, with the sampling mask of every chunk", async () => {
    const frame = (id, choice) => ({
      request_id: 'r',
      choices: [{ index: 0, token_ids: [id], sampling_mask: [[id, 1]], ...choice }],
    });
    const stream = sse(frame(3), frame(4, { finish_reason: 'stop', weight_versions: spans }), '[DONE]');
    const { ask, trace } = await proxied({ [GENERATE]: () => stream });
    await (await ask(GENERATE, { ...asking([1]), stream: true })).text();
    const [, reply] = (await trace()).nodes;
    expect(reply.weightVersions).toEqual(spans);
    expect([...reply.samplingMask.ids]).toEqual([3, 1, 4, 1]);
  });

  test('are read from a Chat choice', () => {
    const response = completion({ content: 'Hi' }, { token_ids: [3, 4], weight_versions: spans }, { usage: undefined });
    expect(traceOf({ request: ASK, response }).nodes[1].weightVersions).toEqual(spans);
  });

  test.each(['sglang/generate', 'sglang/generate-stream'])('are read from %s', (name) => {
    const { request, body } = capture(name);
    const { nodes } = traceOf({ request, response: String(body) });
    expect(nodes[1].weightVersions).toEqual([{ version: 'default', start: 0, end: 22 }]);
  });

  test("are slime's by call, and left open where calls and replies do not pair up", () => {
    const versionsOf = (loss_mask) =>
      traceOf({ tokens: [1, 2, 3, 4], response_length: 3, loss_mask, weight_versions: ['4', '5'] }).nodes.flatMap(
        ({ weightVersions = [] }) => weightVersions.map(({ version }) => version),
      );
    expect(versionsOf([1, 0, 1])).toEqual(['4', '5']);
    expect(versionsOf([1, 1, 1])).toEqual(['4 or 5']);
  });
});

describe('advice about missing ids', () => {
  const message = {
    type: 'message',
    role: 'assistant',
    content: [{ type: 'text', text: 'Hi' }],
    stop_reason: 'end_turn',
  };
  const routes = { ...ROUTES, [CHAT]: () => completion({ content: 'Hi' }), [MESSAGES]: () => message };
  test.each([
    [CHAT, ASK, {}, 'Start Tokenloupe with --capture tokens'],
    [CHAT, ASK, { capture: 'tokens' }, 'was asked for ids and did not give them'],
    [MESSAGES, ASK, { capture: 'tokens' }, '"messages": "bridge"'],
    [COMPLETIONS, { prompt: 'Q', reply: 'A' }, {}, '"return_token_ids": true'],
  ])('fits a call to %s (%#)', async (path, body, settings, advice) => {
    const { ask, trace } = await proxied(routes, settings);
    await (await ask(path, body)).text();
    expect(adviseOnIds(await trace())).toContain(advice);
  });

  test('tells a stream with gaps from a file of text, and is silent where nothing is missing', () => {
    const adviceOn = (name) =>
      adviseOnIds(traceOf({ request: capture(name).request, response: String(capture(name).body) }));
    expect(adviceOn('llama/chat-stream-multibyte')).toContain('The stream left tokens out');
    expect(adviceOn('vllm/completions-token-ids')).toBeUndefined();
    expect(adviseOnIds(traceOf({ messages: [user('Q'), assistant('A')] }))).toContain('This file was saved without');
  });
});

test('a POST that is only forwarded is said once for each route, on stderr and to the page', async () => {
  const warnings = [];
  const upstream = await testUpstream(ROUTES);
  const server = await testServer({ upstreams: { gpu: { url: upstream.url } }, warn: (line) => warnings.push(line) });
  const paths = ['/v1/embeddings', '/s/a/v1/embeddings', '/v1/responses/resp_0123456789/cancel', COMPLETIONS];
  for (const path of paths) await (await server.post(`/proxy/gpu${path}`, { prompt: 'Q', reply: 'A' })).text();
  await (await fetch(`${server.url}/proxy/gpu/v1/models`)).text();
  const routes = ['/proxy/gpu/v1/embeddings', '/proxy/gpu/v1/responses/…/cancel'];
  expect(warnings).toEqual(
    routes.map((route) => expect.stringContaining(`POST ${route} is forwarded but not recorded`)),
  );
  const stopping = new AbortController();
  const live = await reading(await fetch(`${server.url}/api/live`, { signal: stopping.signal })).until('\n\n');
  stopping.abort();
  expect(JSON.parse(live.replace('data:', '')).unrecorded).toEqual(routes);
});
