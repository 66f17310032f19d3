import { readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { generateRoutes } from '../../core/engines/token-routes/generate';
import { RecordedTrace } from '../../core/recordings/recorded-trace';
import { promptIdsOf, repliesOf } from '../../core/replay/recorded-call';
import { findForks } from '../../core/trace/forks';
import { completionOf } from '../../core/trace/reply';
import { Sequence } from '../../core/trace/sequence';
import { CAPTURES } from '../../testing/captures';
import { sendJson } from '../../testing/fake-upstream';
import { EXAMPLE_RUN, exampleTrace, projectPath } from '../../testing/fixtures';
import { jsonLines, makeEpisode } from '../../testing/generate';
import { jsonLinesIn, runCli, runCliAsync, tempFolder } from '../../testing/processes';
import { CHAT, completion, fetchTrace, proxied, reading } from '../../testing/proxy';
import { testUpstream } from '../../testing/servers';
import { encode, tokenServer } from '../../testing/token-server';
import { idOfPath } from '../runs/run-ids';

const COMPLETIONS = '/v1/completions';
const TOOLS = exampleTrace('tool_calls');
const chat = {
  [CHAT]: () =>
    completion(
      { content: 'Hi' },
      { token_ids: [1, 2, 3], logprobs: { content: Array(3).fill({ token: 'a', logprob: -1 }) } },
      { prompt_token_ids: [1, 2, 3, 4, 5, 6, 7] },
    ),
};

async function replayer(routes, ownedBy = 'vllm') {
  const { server, upstream, dataDir } = await proxied(routes, {}, { ownedBy, paths: [] });
  const post = (options, { traces = [TOOLS], run = 'scripted', concurrency = 4, signal } = {}) =>
    server.post(
      '/api/replay',
      { upstream: 'gpu', options, concurrency, run, traces: traces.map(({ id }) => ({ id })) },
      { signal },
    );
  async function replay(...args) {
    const lines = jsonLinesIn(await (await post(...args)).text());
    const last = lines.findLast(({ result }) => result);
    const verdicts = lines.flatMap(({ verdict }) => verdict ?? []).sort((a, b) => a.node - b.node);
    return { verdicts, run: last?.run, trace: last && (await fetchTrace(server.url, last.result)) };
  }
  return { replay, post, upstream, server, dataDir };
}

describe('re-send', () => {
  test('each call gets its recorded ids and every sampling field, and only a changed reply adds a branch', async () => {
    const [first, ...later] = repliesOf(TOOLS);
    const own = [...completionOf(TOOLS.nodes[first]).ids];
    const { replay, upstream } = await replayer(
      tokenServer(({ prompt }) => (prompt.length === promptIdsOf(TOOLS, first).length ? own : [9707])),
    );
    const { verdicts, trace } = await replay({ mode: 'resend', sampling: { seed: 5 } }, { concurrency: 1 });

    expect(upstream.sent(COMPLETIONS).map(({ body }) => body.prompt)).toEqual(
      repliesOf(TOOLS).map((node) => [...promptIdsOf(TOOLS, node)]),
    );
    expect(upstream.sent(COMPLETIONS)[0].body).toMatchObject({
      temperature: 1,
      top_p: 1,
      top_k: 0,
      min_p: 0,
      repetition_penalty: 1,
      max_tokens: 1024,
      seed: 5,
    });
    expect(verdicts.map(({ same, firstDifference, sent }) => [same, firstDifference, sent])).toEqual([
      [true, null, 'ids'],
      ...later.map(() => [false, 0, 'ids']),
    ]);
    expect(findForks(trace).map(({ hypothetical }) => hypothetical)).toEqual(later.map(() => 'resampled'));
    const wire = new RecordedTrace(trace.id);
    for (const { exchanges } of trace.replays.results) wire.read(exchanges[0]);
    expect(wire.trace.calls.map(({ exchange }) => exchange.request)).toEqual(
      upstream.sent(COMPLETIONS).map(({ body }) => body),
    );
    expect(trace.replays.origin).toMatchObject({ run: 'scripted', trace: TOOLS.id });
  });

  test.each([
    ['other words', (text) => encode(text).map((id) => id + 1)],
    ['the same words but other markers', (text) => encode(text).map((id) => (id === 151667 ? 128000 : id))],
  ])('a server with %s is sent no id', async (_name, foreign) => {
    const { replay, upstream } = await replayer({
      ...tokenServer(),
      ...chat,
      '/tokenize': ({ body }) => ({ tokens: foreign(body.prompt ?? '') }),
    });
    const traces = [exampleTrace('reasoning_dropped')];
    expect((await replay({ mode: 'resend' }, { traces })).verdicts[0]).toMatchObject({
      sent: 'messages',
      same: false,
      notes: expect.arrayContaining([expect.stringContaining('has another vocabulary')]),
    });
    expect((await replay({ mode: 'score', send: 'ids' }, { traces })).verdicts[0].error).toContain(
      'has another vocabulary',
    );
    expect(upstream.sent(COMPLETIONS)).toEqual([]);
  });

  test('a trace with no ids goes as messages, with its tools, and cannot be scored', async () => {
    const { replay, upstream } = await replayer({ ...tokenServer(), ...chat });
    const traces = [exampleTrace('eval_no_token_ids')];
    expect((await replay({ mode: 'resend' }, { traces })).verdicts[0].notes[0]).toBe(
      'Sent as messages, because the trace has no ids for this prompt.',
    );
    expect((await replay({ mode: 'score' }, { traces })).verdicts[0].error).toMatch(/nothing to score\. Re-send/);
    await replay({ mode: 'resend', send: 'messages', nodes: repliesOf(TOOLS).slice(-1) });
    const { messages, tools } = upstream.sent().at(-1).body;
    expect([messages.map(({ role }) => role), tools.map((tool) => tool.function.name)]).toEqual([
      TOOLS.nodes.slice(0, -1).map(({ message }) => message.role),
      TOOLS.tools.map(({ name }) => name),
    ]);
  });

  test('a prompt over the context is not sent, and the calls that fit are', async () => {
    const fits = promptIdsOf(TOOLS, repliesOf(TOOLS)[0]).length + 5;
    const { replay, upstream } = await replayer({
      ...tokenServer(),
      '/v1/models': () => ({ data: [{ id: 'm', owned_by: 'vllm', max_model_len: fits }] }),
    });
    const { verdicts } = await replay({ mode: 'resend' });
    expect(upstream.sent(COMPLETIONS).map(({ body }) => body.max_tokens)).toEqual([5]);
    expect(verdicts[1].error).toMatch(
      /The prompt has \d+ tokens, and the context of "gpu" holds \d+ tokens\. Replay an earlier call/,
    );
  });

  test('a batch keeps to its concurrency, survives failures, and keeps what finished when it is cancelled', async () => {
    const routes = tokenServer();
    let calls = 0;
    const { post, upstream, server } = await replayer({
      ...routes,
      [COMPLETIONS]: (request, response) =>
        ++calls === 1
          ? sendJson(response, { error: { message: 'out of memory' } }, 500)
          : calls === 2
            ? routes[COMPLETIONS](request)
            : undefined,
    });
    const cancel = new AbortController();
    const body = reading(
      await post(
        { mode: 'resend' },
        {
          traces: [TOOLS, exampleTrace('linear_multi_turn'), exampleTrace('bpe_drift')],
          concurrency: 2,
          signal: cancel.signal,
        },
      ),
    );
    await body.until('out of memory');
    const [, id] = /"result":"(\w+)"/.exec(await body.until('"same":false'));
    await expect.poll(() => calls).toBe(4);
    cancel.abort();
    await Promise.all(upstream.sent(COMPLETIONS).map(({ closed }) => closed));
    expect(calls).toBe(4);
    expect((await fetchTrace(server.url, id)).replays.results.map(({ error }) => Boolean(error)).sort()).toEqual([
      false,
      true,
    ]);
  });
});

describe('score', () => {
  test('one request scores a branch, prompts included, and fills in alternatives', async () => {
    const { replay, upstream } = await replayer(tokenServer());
    const { verdicts, trace } = await replay({ mode: 'score' });
    expect(upstream.sent(COMPLETIONS).map(({ body }) => body.prompt)).toEqual([
      [...Sequence.ofBranch(TOOLS, 0).tokenIds()],
    ]);
    const deltas = [...completionOf(TOOLS.nodes[verdicts[0].node]).logprobs].map((logprob) => -0.5 - logprob);
    const mean = (measure) =>
      expect.closeTo(deltas.reduce((total, delta) => total + measure(delta), 0) / deltas.length, 9);
    expect(verdicts[0]).toMatchObject({
      same: null,
      meanAbsLogprobDelta: mean(Math.abs),
      meanRatio: mean(Math.exp),
      mismatchKl: mean((delta) => Math.exp(delta) - 1 - delta),
    });
    expect([...trace.nodes[0].values.scoredLogprobs.subarray(0, 2)]).toEqual([Number.NaN, -0.5]);
    expect(trace.nodes[1].alternatives[0].map(({ tokenId }) => tokenId)).toEqual([151644, 13]);
  });

  test('an engine with no scoring route says what is left to try', async () => {
    const { replay } = await replayer({}, 'tensorrt_llm');
    expect((await replay({ mode: 'score' })).verdicts[0].error).toMatch(
      /TensorRT-LLM has no route that scores given tokens\. Re-send/,
    );
  });

  test("SGLang's entries are matched to the ids that were sent", async () => {
    const entries = (ids) => ids.map((id, step) => [step ? -id / 10 : null, id, null]);
    const score = (post) => generateRoutes('/tokenize').score({ post, ids: [1, 2, 3, 4], alternatives: 0 }, 2);
    const scores = await score(async (_path, body) => [
      { meta_info: { input_token_logprobs: entries(body.input_ids.slice(body.logprob_start_len)) } },
    ]);
    expect(scores.map(({ logprob }) => logprob)).toEqual([-0.3, -0.4]);
    await expect(score(async () => ({ meta_info: { input_token_logprobs: entries([3, 4]) } }))).rejects.toThrow(
      'does not list the ids',
    );
  });
});

test('branches continue from exactly the prefix and the choice, and gather in one graph', async () => {
  const { replay, upstream } = await replayer(tokenServer());
  const node = repliesOf(TOOLS)[1];
  const sequence = new Sequence(TOOLS, node);
  const prefix = [...sequence.tokenIds(0, sequence.spanOf(node).start + 6)];
  const first = await replay({
    mode: 'branch',
    sampling: { seed: 1 },
    branch: { node, offset: 6, ids: [777], count: 2 },
  });
  const { trace } = await replay(
    { mode: 'branch', branch: { node, offset: 6, text: ' Hello world', count: 1 } },
    { traces: [first.trace], run: first.run },
  );

  const prompts = [
    [...prefix, 777],
    [...prefix, 777],
    [...prefix, 21927, 1879],
  ];
  expect(upstream.sent(COMPLETIONS).map(({ body }) => body.prompt)).toEqual(prompts);
  expect(
    upstream
      .sent(COMPLETIONS)
      .map(({ body }) => body.seed)
      .sort(),
  ).toEqual([1, 2, undefined]);
  expect(trace.id).toBe(first.trace.id);
  expect([1, 2, 3].map((branch) => [...Sequence.ofBranch(trace, branch).tokenIds()])).toEqual(
    prompts.map((ids) => [...ids, 9707, 151645]),
  );
  expect([...trace.nodes.at(-1).mask.subarray(5)]).toEqual([1, 0, 0, 1, 1]);
});

describe('from the terminal', () => {
  const captured = (name, part) => JSON.parse(readFileSync(`${CAPTURES}/vllm-0.10.2/${name}.${part}.json`, 'utf8'));
  const node = (parent, role, content, token_ids, from, logprobs) => ({
    parent,
    message: { role, content },
    token_ids,
    mask: token_ids.map((_id, offset) => offset >= from),
    logprobs,
  });

  async function onCapture(name, nodes, mode) {
    const upstream = await testUpstream({ ...tokenServer(), [COMPLETIONS]: () => captured(name, 'response') }, 'vllm');
    const run = tempFolder({ 'traces.jsonl': jsonLines([makeEpisode('t', nodes)]) });
    const { json } = await runCliAsync(['replay', run, '--upstream', upstream.url, '--mode', mode, '--json']);
    expect(upstream.sent(COMPLETIONS)[0].body.prompt).toEqual(captured(name, 'request').prompt);
    return json();
  }

  test("vLLM's captured continuation is read id for id", async () => {
    const { prompt } = captured('completions-token-ids', 'request');
    const [{ token_ids, logprobs }] = captured('completions-token-ids', 'response').choices;
    const nodes = [
      node(null, 'user', 'Say hello.', prompt.slice(0, 8), 8),
      node(0, 'assistant', 'Hello', [...prompt.slice(8), ...token_ids.with(3, 5)], 7, logprobs.token_logprobs),
    ];
    expect(await onCapture('completions-token-ids', nodes, 'resend')).toMatchObject([
      { trace: 't', node: 1, same: false, firstDifference: 3, meanAbsLogprobDelta: 0, error: null },
    ]);
  });

  test("vLLM's captured prompt logprobs land on the right tokens", async () => {
    const { prompt } = captured('completions-prompt-logprobs', 'request');
    const [{ prompt_logprobs }] = captured('completions-prompt-logprobs', 'response').choices;
    const recorded = prompt.slice(11).map((id, step) => prompt_logprobs[11 + step][id].logprob - 0.25);
    const nodes = [
      node(null, 'user', 'Say hello.', prompt.slice(0, 8), 8),
      node(0, 'assistant', '', prompt.slice(8), 3, recorded),
    ];
    expect(await onCapture('completions-prompt-logprobs', nodes, 'score')).toMatchObject([
      { node: 1, meanAbsLogprobDelta: expect.closeTo(0.25, 9) },
    ]);
  });

  test('a file that is opened by itself replays, and the results name its run', async () => {
    const upstream = await testUpstream(tokenServer(), 'vllm');
    const file = `${EXAMPLE_RUN}/traces.jsonl`;
    const { stderr } = await runCliAsync(['replay', file, '--trace', TOOLS.id, '--upstream', upstream.url]);
    expect(readFileSync(/The results are in (.*)/.exec(stderr)[1], 'utf8')).toContain(`"run":"${idOfPath(file)}"`);
  });

  test('results are a recording that opens, and the source is not touched', async () => {
    const upstream = await testUpstream(tokenServer(), 'vllm');
    const [dataDir, before] = [tempFolder(), readFileSync(`${EXAMPLE_RUN}/traces.jsonl`)];
    const flags = ['--upstream', upstream.url, '--data-dir', dataDir];
    const { stdout, stderr } = await runCliAsync(['replay', EXAMPLE_RUN, '--filter', 'task=tool_calls', ...flags]);
    expect(stdout).toContain(`${TOOLS.id} node 2: differs at token 0`);
    expect(runCli(['show', /The results are in (.*)/.exec(stderr)[1], '--json']).json()[0].branches).toHaveLength(
      1 + repliesOf(TOOLS).length,
    );
    expect(readFileSync(`${EXAMPLE_RUN}/traces.jsonl`).equals(before)).toBe(true);
    expect(await runCliAsync(['replay', EXAMPLE_RUN, '--trace', 'nope', ...flags])).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('has no trace "nope"'),
    });
  });

  test('a stored replay of format 1 opens whole', () => {
    const { json, stderr } = runCli(['show', projectPath('src/testing/fixtures/replay-v1.jsonl'), '--json']);
    expect([stderr, json().map(({ nodes, branches }) => [nodes, branches.length])]).toEqual(['', [[10, 4]]]);
  });
});
