import { appendFileSync, readdirSync, renameSync } from 'node:fs';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { chat } from '../../core/protocols';
import { RecordedTrace } from '../../core/recordings/recorded-trace';
import { loadTrace } from '../../core/runs/load-trace';
import { describeTrace } from '../../core/trace/summary';
import { chunk, sse } from '../../testing/captures';
import { startStream } from '../../testing/fake-upstream';
import { graphScenarios, indexOf, projectPath } from '../../testing/fixtures';
import { random } from '../../testing/generate';
import { CLI, launchApp, runCli, tempFolder } from '../../testing/processes';
import {
  ASK,
  assistant,
  CHAT,
  completion,
  DONE,
  fetchTrace,
  proxied,
  reading,
  recordedText,
  replying,
  user,
} from '../../testing/proxy';
import { testServer, testUpstream } from '../../testing/servers';
import { callModel } from '../calls/call-model';
import { readRequest } from '../calls/plan';
import { Recorder } from './recorder';

const echoing = { [CHAT]: ({ body }) => completion({ content: `re ${body.messages.at(-1).content}` }) };
const system = { role: 'system', content: 'Shared.' };

test('all 19 graph scenarios, interleaved through the proxy, are recorded with their graphs', async () => {
  const scenarios = graphScenarios();
  const { server, dataDir } = await proxied({
    [CHAT]: ({ headers }) => scenarios[headers['x-scenario']].turns[headers['x-turn']].response,
  });
  await Promise.all(
    scenarios.map(async ({ name, turns }, scenario) => {
      for (const [turn, { request }] of turns.entries())
        await (
          await server.post(`/proxy/gpu/s/${name}${CHAT}`, request, {
            headers: { 'x-scenario': scenario, 'x-turn': turn },
          })
        ).text();
    }),
  );
  const shown = runCli(['show', `${dataDir}/recordings`, '--json']).json();
  for (const { name, expected } of scenarios) {
    const { nodes, branches, forks } = shown.find(({ id }) => id === name);
    expect([nodes, branches.map(({ tokens }) => tokens), forks.map(({ cause }) => cause)]).toEqual([
      expected.nodes.length,
      expected.branches.map((branch) => branch.num_tokens),
      expected.forks.map(({ cause }) => cause),
    ]);
  }
});

test('without a session, calls join by prefix, and a shared system prompt alone joins nothing', async () => {
  const { server, trace } = await proxied(echoing);
  const ask = async (...messages) => {
    const response = await server.post(`/proxy/gpu${CHAT}`, { messages: [system, ...messages] });
    await response.text();
    return response.headers.get('x-tokenloupe-trace');
  };
  const [first, again, other] = await Promise.all([ask(user('a')), ask(user('a')), ask(user('b'))]);
  const later = await Promise.all(['x', 'y'].map((next) => ask(user('a'), assistant('re a'), user(next))));
  expect([again, ...later]).toEqual([first, first, first]);
  expect(other).not.toBe(first);
  expect(describeTrace(await trace(first))).toMatchObject({
    nodes: 8,
    turns: 4,
    forks: [{ cause: 'retry' }, { cause: 'history_edited' }],
  });
});

test('a reply that is sent back as text parts is continued, not forked', async () => {
  const { ask, trace } = await proxied(echoing);
  const parts = (...texts) => texts.map((text) => ({ type: 'text', text }));
  for (const later of [[], [assistant(parts('re ', 'a')), user('b')], [assistant(parts('re ', 'A')), user('b')]])
    await (await ask(CHAT, { messages: [user('a'), ...later] })).text();
  expect((await trace()).nodes.map(({ parent }) => parent)).toEqual([null, 0, 1, 2, 0, 4, 5]);
});

test('disk use grows with new content, with ids echoed and several agents in one session', async () => {
  const next = random();
  const words = () => Array.from({ length: 200 }, () => Math.floor(next() * 150_000));
  const answer = ({ body }) =>
    completion(
      { content: '1' },
      { token_ids: [1] },
      { prompt_token_ids: body.messages.flatMap(({ content }) => content.split(' ').map(Number)) },
    );
  const { ask, dataDir, trace } = await proxied({ [CHAT]: answer });
  const histories = [[], [], []];
  const sizes = [];
  for (let turn = 0; turn < 40; turn++) {
    for (const messages of histories) {
      messages.push(user(words().join(' ')));
      await (await ask(CHAT, { messages })).text();
      messages.push(assistant('1'));
    }
    sizes.push(recordedText(dataDir).length);
  }
  expect(sizes[39] - sizes[29]).toBeLessThan(1.1 * sizes[9]);
  const { calls, nodes } = await trace();
  expect([calls.at(-1).exchange.request.messages, nodes.length]).toEqual([histories[2].slice(0, -1), 240]);
});

test('a trace that has left memory is read back, and goes on where it was', async () => {
  const recorder = new Recorder(tempFolder(), undefined, 1);
  onTestFinished(() => recorder.close());
  const upstream = { name: 'gpu', url: (await testUpstream(echoing)).url, learned: {} };
  const { signal } = new AbortController();
  const ask = (traceId, body) =>
    callModel({ recorder }, { upstream, traceId, signal, request: readRequest(chat, CHAT, body) });
  const opening = user('A long opening message. '.repeat(20));
  await ask('test', { messages: [opening] });
  await ask('other', ASK);
  const readBack = vi.spyOn(RecordedTrace.prototype, 'read');
  onTestFinished(() => readBack.mockRestore());
  await ask('test', { messages: [opening, assistant(`re ${opening.content}`), user('b')] });
  expect(readBack).toHaveBeenCalledOnce();
  expect(describeTrace(loadTrace(await recorder.run.record('test'), 'test'))).toMatchObject({ nodes: 4, forks: [] });
});

describe('the process', () => {
  const holding = {
    [CHAT]: ({ body }, response) =>
      void startStream(response).write(
        body.stream ? replying({ content: 'Hi' }) + DONE : sse(chunk({ content: 'Hel' })),
      ),
  };

  test('after kill -9, every exchange whose client saw its end is there on restart', async () => {
    const [upstream, dataDir] = [await testUpstream(holding), tempFolder()];
    const args = ['--upstream', upstream.url, '--data-dir', dataDir];
    const app = await launchApp(args);
    const seen = [];
    await Promise.allSettled(
      Array.from({ length: 60 }, async (_, session) => {
        const response = await fetch(`${app.url}/proxy/default/s/${session}${CHAT}`, {
          method: 'POST',
          body: JSON.stringify({ ...ASK, stream: true }),
        });
        if ((await reading(response).until('[DONE]')).includes('[DONE]') && seen.push(String(session)) === 30)
          await app.stop('SIGKILL');
      }),
    );
    appendFileSync(
      `${dataDir}/recordings/${readdirSync(`${dataDir}/recordings`)[0]}`,
      '{"tokenloupe":1,"trace":"0","type":"exch',
    );
    const restarted = await launchApp(args);
    onTestFinished(() => restarted.stop());
    expect(seen.length).toBeGreaterThanOrEqual(30);
    for (const session of seen)
      expect(await fetchTrace(restarted.url, session)).toMatchObject({
        problems: [],
        nodes: [{}, { message: { content: 'Hi' } }],
      });
  });

  test('shutdown records the calls in flight', async () => {
    const [upstream, dataDir] = [await testUpstream(holding), tempFolder()];
    const app = await launchApp(['--upstream', upstream.url, '--data-dir', dataDir]);
    await reading(await fetch(`${app.url}/proxy/default${CHAT}`, { method: 'POST', body: JSON.stringify(ASK) })).until(
      'Hel',
    );
    await app.stop('SIGTERM');
    expect(runCli(['show', `${dataDir}/recordings`, '--json']).json()).toMatchObject([
      { reply: { text: 'Hel', finishReason: null } },
    ]);
  });

  test('when the file can grow no more, that is reported, forwarding goes on, and nothing is left torn', async () => {
    const [upstream, dataDir] = [await testUpstream(echoing), tempFolder()];
    // A file size limit makes writes fail partway, as a full disk does.
    const limited = ['sh', '-c', 'ulimit -f 16; exec "$0" "$@"', process.execPath, CLI];
    const app = await launchApp(['--upstream', upstream.url, '--data-dir', dataDir], {}, limited);
    onTestFinished(() => app.stop());
    const ask = async (content) =>
      (
        await (
          await fetch(`${app.url}/proxy/default/s/a${CHAT}`, {
            method: 'POST',
            body: JSON.stringify({ messages: [user(content)] }),
          })
        ).json()
      ).choices.length;
    expect([await ask('one'), await ask('x'.repeat(40_000))]).toEqual([1, 1]);
    expect((await (await fetch(`${app.url}/api/health`)).json()).recordingProblem).toContain(
      'Calls are still forwarded. 1 exchange not recorded.',
    );
    expect(await (await fetch(`${app.url}/metrics`)).text()).toContain('tokenloupe_recording_failures_total 1');
    await expect.poll(app.output).toContain('failed: the file has reached the size limit');
    await ask('two');
    const shown = runCli(['show', `${dataDir}/recordings`, '--json']);
    expect([shown.stderr, shown.json()[0].turns]).toEqual(['', 2]);
  });
});

test('recordings are listed, renamed and deleted, live or not', async () => {
  const { ask, server, dataDir, trace } = await proxied(echoing);
  const send = async () => (await ask(CHAT, ASK)).text();
  await send();
  const [{ name }] = await server.json('/api/recordings');
  expect((await server.send('PATCH', `/api/recordings/${name}`, { name: '../out' })).status).toBe(400);
  expect((await server.send('DELETE', '/api/recordings/..%2Fupstreams')).status).toBe(404);
  await server.send('PATCH', `/api/recordings/${name}`, { name: 'my eval' });
  await send();
  expect([readdirSync(`${dataDir}/recordings`), (await trace()).calls.length]).toEqual([['my eval.jsonl'], 2]);

  const other = await testServer({ dataDir });
  expect(await other.json('/api/recordings')).toMatchObject([{ name: 'my eval', live: false }]);
  await server.send('DELETE', '/api/recordings/my%20eval');
  await send();
  expect([
    (await server.json('/api/recordings')).map((each) => each.name === 'my eval'),
    (await trace()).calls.length,
  ]).toEqual([[false], 1]);
});

test('a recording in the trash can be brought back, and is erased when its time is up', async () => {
  const { ask, server, dataDir } = await proxied(echoing);
  await (await ask(CHAT, ASK)).text();
  const [{ name, run, bytes }] = await server.json('/api/recordings');
  const post = (action) => server.post(`/api/recordings/${name}/${action}`, {});
  expect(await (await post('trash')).json()).toEqual([]);
  expect(runCli(['show', `${dataDir}/recordings`, '--json']).stdout).toBe('');
  expect(await (await post('restore')).json()).toMatchObject([{ name, run, bytes, live: false }]);
  expect((await post('restore')).status).toBe(409);

  await post('trash');
  const folder = `${dataDir}/recordings`;
  renameSync(`${folder}/${readdirSync(folder)[0]}`, `${folder}/${name}.jsonl.deleted-1`);
  await testServer({ dataDir });
  await expect.poll(() => readdirSync(folder)).toEqual([]);
  expect((await post('restore')).status).toBe(404);
});

describe('reading', () => {
  test('a damaged line loses only itself and the calls that copy from it', async () => {
    const { ask, server, dataDir } = await proxied(echoing);
    for (const _ of [1, 2, 3]) await (await ask(CHAT, ASK)).text();
    await (await server.post(`/proxy/gpu/s/other${CHAT}`, ASK)).text();
    const lines = recordedText(dataDir).split('\n');
    const newer = lines[3].replace('"tokenloupe":1,"trace":"other"', '"tokenloupe":2,"trace":"newer"');
    const { rollouts, skipped } = await (
      await indexOf([...lines.with(1, lines[1].slice(0, 90)), newer, ''].join('\n'))
    ).info();
    expect(rollouts).toBe(2);
    expect(skipped.map(({ cause }) => cause)).toEqual([
      expect.stringContaining('line 2 is left out'),
      expect.stringContaining('builds on call 1'),
      expect.stringContaining('newer Tokenloupe'),
    ]);
  });

  // Written by format 1 from a real llama.cpp server. It must open like this in every later release.
  test('a stored recording of format 1 opens whole', () => {
    const result = runCli(['show', projectPath('src/testing/fixtures/recording-v1.jsonl'), '--json']);
    expect(result.stderr).toBe('');
    // The snapshot is of the keys that `show` had when the file was written.
    expect(result.json().map(({ step, task, group, metrics, ...first }) => first)).toMatchSnapshot();
  });
});
