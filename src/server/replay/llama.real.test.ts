import { readdirSync, readFileSync } from 'node:fs';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { promptIdsOf, repliesOf } from '../../core/replay/recorded-call';
import { completionOf } from '../../core/trace/reply';
import { sendJson } from '../../testing/fake-upstream';
import { jsonLinesIn, launchLlama, runCliAsync } from '../../testing/processes';
import { CHAT, fetchTrace, proxied, user } from '../../testing/proxy';
import { testUpstream } from '../../testing/servers';

let llama;
beforeAll(async () => {
  llama = await launchLlama();
});
afterAll(() => llama.stop());

/** Passes everything on to llama-server, and so shows what it receives. */
function tap() {
  const forward = async ({ url, method, raw }, response) => {
    const answer = await fetch(llama.url + url, { method, body: raw || undefined });
    sendJson(response, await answer.json(), answer.status);
  };
  return testUpstream(
    Object.fromEntries(
      ['/v1/models', '/props', '/tokenize', '/apply-template', '/completion', CHAT].map((path) => [path, forward]),
    ),
  );
}

async function record(sampling, questions) {
  const tapped = await tap();
  const proxy = await proxied(tapped.url, { capture: 'tokens' });
  const messages = [];
  for (const question of questions) {
    messages.push(user(question));
    const reply = await (
      await proxy.ask(CHAT, { messages, max_tokens: 24, chat_template_kwargs: { enable_thinking: false }, ...sampling })
    ).json();
    messages.push(reply.choices[0].message);
  }
  const replay = async (...flags) =>
    (
      await runCliAsync([
        'replay',
        `${proxy.dataDir}/recordings`,
        '--trace',
        'test',
        '--upstream',
        llama.url,
        '--json',
        ...flags,
      ])
    ).json();
  return { ...proxy, tapped, replay };
}

test('a greedy conversation is re-sent to the same ids, scores the same, and shows a changed template', async () => {
  const { replay } = await record({ temperature: 0 }, ['Say hello.', 'Show rare characters.']);
  const same = { same: true, firstDifference: null, promptDifference: null, error: null };
  expect(await replay()).toMatchObject([
    { ...same, sent: 'ids' },
    { ...same, sent: 'ids' },
  ]);
  expect(await replay('--send', 'messages')).toMatchObject([
    { ...same, sent: 'messages' },
    { ...same, sent: 'messages' },
  ]);

  const scored = await replay('--mode', 'score');
  expect(scored.map(({ meanAbsLogprobDelta: delta }) => delta !== null && delta < 0.01)).toEqual([true, true]);

  const thinking = await replay(
    '--sampling',
    '{"chat_template_kwargs": {"enable_thinking": true}}',
    '--concurrency',
    '1',
  );
  expect(thinking[0]).toMatchObject({ sent: 'messages', promptDifference: 11, same: false, firstDifference: 0 });
}, 120_000);

test('every call that a score makes is kept or counted, in far fewer lines than tokens', async () => {
  const { server, tapped, dataDir } = await record({ temperature: 0 }, ['Show rare characters.']);
  const before = tapped.sent('/completion').length;
  const run = (await (await fetch(`${server.url}/api/runs`)).json()).find(({ recording }) => recording?.live);
  const job = { upstream: 'gpu', run: run.id, traces: [{ id: 'test' }], concurrency: 1, options: { mode: 'score' } };
  await (await server.post('/api/replay', job)).text();
  const linesIn = (folder) =>
    readdirSync(`${dataDir}/${folder}`).flatMap((name) =>
      jsonLinesIn(readFileSync(`${dataDir}/${folder}/${name}`, 'utf8')),
    );
  const lines = linesIn('recordings');
  expect(lines.map(({ type }) => type)).toEqual(['exchange', 'source', 'result']);
  expect(linesIn('probes')).toMatchObject([{ trace: 'report-gpu', dialect: 'llama-completion', status: 200 }]);
  const { exchanges } = lines[2].result;
  const { sideCallsOmitted } = exchanges[0].proxy;
  expect(sideCallsOmitted).toBeGreaterThan(exchanges.length);
  expect(1 + exchanges.length + sideCallsOmitted).toBe(tapped.sent('/completion').length - before);
}, 120_000);

test('the same seed repeats a sampled reply, and another is told apart at its first token', async () => {
  const { replay } = await record({ temperature: 1, seed: 1 }, ['Say hello.']);
  const verdicts = [];
  for (let seed = 1; seed <= 8 && verdicts.every(({ same }) => same); seed++)
    verdicts.push(...(await replay('--sampling', JSON.stringify({ seed }))));
  expect([verdicts[0].same, verdicts.at(-1).firstDifference]).toEqual([true, 0]);
}, 120_000);

test('a branch sends exactly the prefix and the chosen id, and split characters keep every logprob', async () => {
  const { server, tapped, trace: load } = await record({ temperature: 0 }, ['Show rare characters.']);
  const trace = await load();
  const [node] = repliesOf(trace);
  const { ids, logprobs } = completionOf(trace.nodes[node]);
  const offset = trace.nodes[node].tokenIds.length - ids.length + 1;
  const [run] = (await server.json('/api/runs')).filter(({ recording }) => recording);
  const options = { mode: 'branch', branch: { node, offset, ids: [ids[1]], count: 1 } };
  const lines = jsonLinesIn(
    await (
      await server.post('/api/replay', {
        upstream: 'gpu',
        options,
        concurrency: 1,
        run: run.id,
        traces: [{ id: 'test' }],
      })
    ).text(),
  );

  const { body } = tapped.sent('/completion').findLast((request) => request.body.return_tokens);
  expect(body).toMatchObject({
    prompt: [...promptIdsOf(trace, node), ids[0], ids[1]],
    temperature: 0,
    top_k: 20,
    top_p: 0.95,
    min_p: 0.05,
    repeat_penalty: 1,
    n_predict: 22,
  });
  const branched = completionOf(
    (await fetchTrace(server.url, lines.findLast(({ result }) => result).result)).nodes.at(-1),
  );
  expect([...branched.ids]).toEqual([...ids]);
  expect([...branched.logprobs.subarray(2)]).toEqual(
    [...logprobs.subarray(2)].map((logprob) => expect.closeTo(logprob, 2)),
  );
  expect(branched.pieces.some((piece) => piece.length === 1 && piece[0] >= 0x80)).toBe(true);
}, 120_000);
