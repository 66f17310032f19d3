// What must hold on every inference server. Each runs the tiny Qwen3, and `transformers` says what that should reply.
import { describe, expect, test } from 'vitest';
import { promptIdsOf } from '../../core/replay/recorded-call';
import { pathTo } from '../../core/trace/graph';
import { completionOf } from '../../core/trace/reply';
import { Sequence } from '../../core/trace/sequence';
import { anthropic, anthropicLoop, common, openAiLoop, responsesLoop } from '../clients';
import { runCliAsync } from '../processes';
import { CHAT, proxied, user } from '../proxy';
import { HELLO, RARE, TINY_QWEN } from './servers';

function tokensOf(trace, call = 0) {
  const { node } = trace.calls[call];
  const { ids, logprobs = [] } = completionOf(trace.nodes[node]);
  return { prompt: [...(promptIdsOf(trace, node) ?? [])], ids: [...ids], logprobs: [...logprobs] };
}

export const closeTo = (reply) => ({ ...reply, logprobs: reply.logprobs.map((logprob) => expect.closeTo(logprob, 3)) });

/** Asks for ids and logprobs as the playground does, which leaves a stream a stream. */
const WITH_TOKENS = { 'x-tokenloupe-capture': '{"mode": "tokens", "alternatives": 2}' };

export async function post(url, body, headers = {}) {
  const response = await fetch(url, {
    method: 'POST',
    body: JSON.stringify(body),
    headers: { 'content-type': 'application/json', ...headers },
  });
  const text = await response.text();
  expect(response.status, text).toBe(200);
  return text;
}

const isError = ({ severity }) => severity === 'error';

export async function defaultsOf(url, ...flags) {
  const { json, stderr, status } = await runCliAsync(['defaults', '--upstream', url, '--json', ...flags]);
  expect(status, stderr).toBe(0);
  return json()[0];
}

/** The tokens that are recorded when the playground streams a question. */
export async function streamed(server, question) {
  const { base, trace } = await proxied(server.url);
  await post(base + CHAT, { ...common, messages: [user(question)], stream: true }, WITH_TOKENS);
  return tokensOf(await trace());
}

/** `asSent` takes out of the expected reply what this server cannot send. */
export function testIds(server, asSent = (reply) => reply) {
  describe.each([HELLO, RARE])('%s', (question) => {
    const request = { ...common, messages: [user(question)] };

    test.each([false, true])('token capture has the ids and logprobs of transformers (stream: %s)', async (stream) => {
      const { base, trace } = await proxied(server.url, { capture: 'tokens' });
      await post(base + CHAT, { ...request, stream });
      expect(tokensOf(await trace())).toEqual(closeTo(asSent(server.expected[question])));
    });

    test('so has a bridged Responses call', async () => {
      const { base, trace } = await proxied(server.url, { capture: 'tokens' });
      await post(`${base}/v1/responses`, { model: common.model, temperature: 0, input: question, stream: true });
      expect(tokensOf(await trace())).toEqual(closeTo(asSent(server.expected[question])));
    });

    test('so has a bridged Messages call', async () => {
      const { base, trace } = await proxied(server.url, { capture: 'tokens', messages: 'bridge' });
      await anthropic(base).stream(request).finalMessage();
      expect(tokensOf(await trace())).toEqual(closeTo(asSent(server.expected[question])));
    });
  });
}

/** `thinking` is the reasoning before the tool call, and `between` any blocks that the server's own Messages route puts after it. */
export function testToolLoops(server, thinking, between = []) {
  const reasoning = { type: 'thinking', thinking };
  test.each([
    ['Chat', openAiLoop, {}],
    ['Chat with token capture', openAiLoop, { capture: 'tokens' }],
    ['Messages', (base) => anthropicLoop(base, [reasoning, ...between]), {}],
    [
      'bridged Messages with token capture',
      (base) => anthropicLoop(base, [reasoning]),
      { messages: 'bridge', capture: 'tokens' },
    ],
    ['Responses', responsesLoop, {}],
    [
      'bridged Responses with token capture',
      (base) => responsesLoop(base, { refersBack: true }),
      { capture: 'tokens' },
    ],
  ])("the official client's tool loop is recorded on %s", async (_name, loop, settings) => {
    const { base, trace } = await proxied(server.url, settings);
    await loop(base);
    const recorded = await trace();
    const { spans } = new Sequence(recorded, recorded.calls[1].node);
    expect(spans.map(({ node }) => node.message.role)).toEqual(['user', 'assistant', 'tool', 'assistant']);
    expect(recorded.calls.map(({ exchange }) => [exchange.outcome, exchange.faults.filter(isError)])).toEqual(
      Array(2).fill(['complete', []]),
    );
    for (const { node, usage } of recorded.calls)
      expect(new Sequence(recorded, node).length).toBe(
        settings.capture ? usage.promptTokens + usage.completionTokens : 0,
      );
  });
}

export function testStream(server) {
  test.each([HELLO, RARE])('a stream has every id and logprob: %s', async (question) => {
    expect(await streamed(server, question)).toEqual(closeTo(server.expected[question]));
  });
}

const runOn = (dataDir, command, ...flags) =>
  runCliAsync([command, `${dataDir}/recordings`, '--tokenizer', TINY_QWEN, '--json', ...flags]);

/** Records both questions, and gives a function that runs a command on the recording. */
export async function recordBoth(server) {
  const { server: app, dataDir } = await proxied(server.url, { capture: 'tokens' });
  for (const question of [HELLO, RARE])
    await post(`${app.url}/proxy/gpu${CHAT}`, { ...common, messages: [user(question)] });
  return (...args) => runOn(dataDir, ...args);
}

const AGREES = { error: null, meanAbsLogprobDelta: expect.closeTo(0, 3) };

export function testReplay(server) {
  test.each(['ids', 'messages'])('calls re-sent as %s give the same replies', async (sent) => {
    const run = await recordBoth(server);
    const { json } = await run('replay', '--upstream', server.url, '--send', sent);
    expect(json()).toMatchObject(Array(2).fill({ ...AGREES, sent, same: true, promptDifference: null }));
  });

  test('scoring gives the logprobs that were sampled', async () => {
    const run = await recordBoth(server);
    const { json } = await run('replay', '--upstream', server.url, '--mode', 'score');
    expect(json()).toMatchObject([AGREES, AGREES]);
  });

  test('the checks find no error in its calls', async () => {
    const run = await recordBoth(server);
    const { status, stdout } = await run('check');
    expect(status, stdout).toBe(0);
  });
}

/** `requestFor` makes a greedy request with logprobs from a prompt of ids. */
export function testTokenIn(server, path, requestFor) {
  test.each([false, true])(`${path} is recorded, continued and scored (stream: %s)`, async (stream) => {
    const { base, trace, dataDir } = await proxied(server.url);
    const expected = server.expected[RARE];
    const longer = [...expected.prompt, ...expected.ids, ...server.expected[HELLO].prompt];
    for (const ids of [expected.prompt, longer])
      await post(base + path, { model: common.model, stream, ...requestFor(ids) });
    const recorded = await trace();
    expect(tokensOf(recorded)).toEqual(closeTo(expected));
    expect(tokensOf(recorded, 1).prompt).toEqual(longer);
    expect(pathTo(recorded, recorded.calls[1].node)).toContain(recorded.calls[0].node);

    const { json } = await runOn(dataDir, 'replay', '--upstream', server.url, '--mode', 'score');
    expect(json().filter(({ node }) => recorded.nodes[node].sampled)).toMatchObject([AGREES, AGREES]);
  });
}

export const completionRequest = (prompt) => ({
  prompt,
  temperature: 0,
  max_tokens: 40,
  logprobs: 0,
  return_token_ids: true,
});
