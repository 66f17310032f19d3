import { appendFileSync } from 'node:fs';
import { asyncBufferFromFile, parquetReadObjects } from 'hyparquet';
import { describe, expect, onTestFinished, test } from 'vitest';
import { chat } from '../../core/protocols';
import { indexOf } from '../../testing/fixtures';
import { launchApp, runCli, tempFolder } from '../../testing/processes';
import { ASK, CHAT, completion, proxied, recordedText } from '../../testing/proxy';
import { testServer, testUpstream } from '../../testing/servers';
import { callModel } from '../calls/call-model';
import { readRequest } from '../calls/plan';
import { Recorder } from './recorder';

const answering = { [CHAT]: () => completion({ content: 'Hello' }) };
const FLAT = { column: 'order', descending: false, grouped: false, filter: '' };

const send = async (url, method, body) => (await fetch(url, { method, body: JSON.stringify(body) })).json();
const patch = ({ url }, session, body) => send(`${url}/api/sessions/${session}`, 'PATCH', body);
const call = ({ url }, session) => send(`${url}/proxy/gpu/s/${session}${CHAT}`, 'POST', ASK);

async function liveRows(server) {
  const [run] = (await server.json('/api/runs')).filter(({ recording }) => recording?.live);
  return (await server.json(`/api/runs/${run.id}/rows?${new URLSearchParams({ ...FLAT, limit: 99 })}`)).rows;
}

const savedRows = async (dataDir) => (await (await indexOf(recordedText(dataDir))).rows(FLAT, 0, 99)).rows;

test('labels given before, during and after the calls merge, in the live table as in the file', async () => {
  let release;
  const released = new Promise((resolve) => {
    release = resolve;
  });
  const { server, upstream, dataDir, trace } = await proxied({
    [CHAT]: async () => {
      await released;
      return completion({ content: 'Hello' });
    },
  });
  expect(await patch(server, 'a', { task: 12, step: 3, metrics: { level: 2, wrong: 1 } })).toMatchObject({
    hasCalls: false,
  });
  const calling = call(server, 'a');
  await expect.poll(() => upstream.sent().length, { timeout: 20_000 }).toBe(1);
  expect(await patch(server, 'a', { reward: 0.5, metrics: { passed: true, wrong: null } })).toMatchObject({
    hasCalls: true,
  });
  expect(await trace('a')).toMatchObject({ stopCondition: 'streaming', rewards: { reward: { score: 0.5 } } });
  release();
  await calling;
  expect(await liveRows(server)).toMatchObject([{ reward: 0.5, turns: 1, outcome: 'complete' }]);

  const labels = { reward: 0, task: '12', step: 3, metrics: { level: 2, passed: 1 } };
  const [{ name }] = await server.json('/api/recordings');
  expect(await patch(server, 'a', { reward: 0 })).toEqual({ ...labels, recording: name, hasCalls: true });
  await call(server, 'b');
  await patch(server, 'b', { reward: 1, group: 'g' });
  await patch(server, 'b', { reward: null });
  await patch(server, 'crashed', { reward: 0, task: 12, step: 3 });
  for (const rows of [await liveRows(server), await savedRows(dataDir)])
    expect(rows).toMatchObject([
      { id: 'a', ...labels, group: '3/12', turns: 1, problems: 0, zeroAdvantage: true },
      { id: 'b', reward: null, task: 'Hi', group: 'g', turns: 1 },
      { id: 'crashed', reward: 0, group: '3/12', turns: 0, outcome: 'no reply' },
    ]);
});

test('a session that has left memory keeps its calls and its labels', async () => {
  const recorder = new Recorder(tempFolder(), undefined, 1);
  onTestFinished(() => recorder.close());
  const upstream = { name: 'gpu', url: (await testUpstream(answering)).url, learned: {} };
  const { signal } = new AbortController();
  const ask = (traceId) =>
    callModel({ recorder }, { upstream, traceId, signal, request: readRequest(chat, CHAT, ASK) });
  const firstRow = async () => (await recorder.run.rows(FLAT, 0, 1)).rows[0];
  await recorder.saveLabels('a', { step: 1 });
  for (const traceId of ['a', 'b']) await ask(traceId);
  await recorder.saveLabels('a', { reward: 1 });
  expect(await firstRow()).toMatchObject({ id: 'a', step: 1, reward: 1, turns: 1 });
  await ask('a');
  expect(await firstRow()).toMatchObject({ id: 'a', step: 1, reward: 1, problems: 0 });
});

test('PUT and DELETE change the settings alone, and PATCH the labels alone', async () => {
  const { server } = await proxied(answering);
  const url = `${server.url}/api/sessions/a`;
  const settings = { chatTemplateKwargs: { enable_thinking: false } };
  await patch(server, 'a', { step: 1 });
  await send(url, 'PUT', settings);
  await patch(server, 'a', { reward: 1 });
  expect(await send(url, 'GET')).toEqual({ ...settings, step: 1, reward: 1 });
  await send(url, 'DELETE');
  expect(await send(url, 'GET')).toEqual({ step: 1, reward: 1 });
});

test('a bad PATCH says what is wrong, and stores nothing', async () => {
  const { server } = await proxied(answering);
  for (const [body, message] of [
    ['{"reward": "1"}', 'reward: expected a finite number'],
    ['{"reward": NaN}', 'numbers must be finite'],
    ['{"reward": 1, "metrics": {"a": [1]}}', 'metrics.a: expected a finite number'],
    ['{"step": 1.5}', 'step: expected an integer'],
    ['{"task": ""}', 'task: expected a name or a number'],
    ['{"rewards": 1}', 'unknown key "rewards"'],
    ['{}', 'one or more of reward, metrics, task, group and step'],
    ['reward=1', 'not valid JSON'],
  ]) {
    const response = await server.send('PATCH', '/api/sessions/a', body);
    expect([response.status, (await response.json()).error.message]).toEqual([400, expect.stringContaining(message)]);
  }
  expect(await server.json('/api/recordings')).toEqual([]);
});

test('a PATCH that cannot be stored fails', async () => {
  const server = await testServer({ dataDir: tempFolder({ recordings: 'not a folder' }) });
  expect((await server.send('PATCH', '/api/sessions/a', { reward: 1 })).status).toBe(500);
  expect(await server.json('/api/sessions/a')).toEqual({});
});

test('labels survive kill -9, and reach show and every export', async () => {
  const reply = completion(
    { content: 'Hello' },
    { token_ids: [3], logprobs: { content: [{ token: 'Hello', logprob: -1 }] } },
    { prompt_token_ids: [1, 2], usage: undefined },
  );
  const upstream = await testUpstream({ [CHAT]: () => reply });
  const dataDir = tempFolder();
  const app = await launchApp(['--upstream', `gpu=${upstream.url}`, '--data-dir', dataDir]);
  onTestFinished(() => app.stop());
  const labels = { reward: 0.5, task: 'sum', group: 'g', step: 3, metrics: { tests: 4 } };
  await call(app, 'a');
  await patch(app, 'a', labels);
  await app.stop('SIGKILL');

  const recordings = `${dataDir}/recordings`;
  const exported = (format, ...more) => runCli(['export', recordings, '--format', format, ...more]);
  expect(runCli(['show', recordings, '--json']).json()).toMatchObject([labels]);
  expect(runCli(['show', recordings]).stdout).toContain(
    'a  sum  reward 0.50, 1 turn, 2 nodes\n  step 3, group g, tests 4\n',
  );
  expect(exported('samples').json()).toMatchObject([{ ...labels, token_ids: [1, 2, 3] }]);
  expect(exported('csv').stdout).toMatch(/"metrics\.tests",.*\r\n"a",,"gpu","sum","g",3,,"fake",0\.5,.*,0,4,.*\r\n$/);
  expect((await (await indexOf(exported('verifiers').stdout)).rows(FLAT, 0, 9)).rows).toMatchObject([labels]);
  exported('parquet', '--out', `${dataDir}/tokens.parquet`);
  const [token] = await parquetReadObjects({ file: await asyncBufferFromFile(`${dataDir}/tokens.parquet`) });
  expect(token).toMatchObject({ reward: 0.5, task: 'sum', group_id: 'g', step: 3, metrics: '{"tests":4}' });
});

describe('after a relaunch', () => {
  async function relaunched() {
    const { server: first, upstream, dataDir } = await proxied(answering);
    for (const session of ['waiting', 'scored']) await call(first, session);
    const { recording } = await patch(first, 'scored', { reward: 1 });
    await first.close();
    const path = `${dataDir}/recordings/${recording}.jsonl`;
    const server = await testServer({ dataDir, upstreams: { gpu: { url: upstream.url } } });
    const rewards = () =>
      Object.fromEntries(
        runCli(['show', path, '--json'])
          .json()
          .map(({ id, reward }) => [id, reward]),
      );
    return { server, recording, path, rewards };
  }

  test('a late reward goes to the recording whose calls wait for it, even one that ends in half a line', async () => {
    const { server, recording, path, rewards } = await relaunched();
    appendFileSync(path, '{"tokenloupe":1,"trace":"waiting","type":"exch');
    expect(await patch(server, 'waiting', { reward: 0.5 })).toEqual({ reward: 0.5, recording, hasCalls: true });
    expect(await patch(server, 'waiting', { step: 2 })).toMatchObject({ reward: 0.5, step: 2, recording });
    expect(rewards()).toEqual({ waiting: 0.5, scored: 1 });
    expect(await server.json('/api/recordings')).toHaveLength(1);
  });

  test('a script that is run again leaves the earlier rollouts as they were', async () => {
    const { server, recording, rewards } = await relaunched();
    await patch(server, 'waiting', { task: 'sum' });
    await call(server, 'waiting');
    await patch(server, 'waiting', { reward: 0 });
    expect(await patch(server, 'scored', { reward: 0 })).toMatchObject({
      hasCalls: false,
      note: expect.stringContaining(`?recording=${recording}`),
    });
    expect(rewards()).toEqual({ waiting: null, scored: 1 });
  });

  test('a reward is corrected by naming its recording', async () => {
    const { server, recording, rewards } = await relaunched();
    await patch(server, `scored?recording=${recording}`, { reward: 0 });
    expect(rewards()).toEqual({ waiting: null, scored: 0 });
    for (const target of [`unknown?recording=${recording}`, 'scored?recording=unknown'])
      expect((await server.send('PATCH', `/api/sessions/${target}`, { reward: 1 })).status).toBe(404);
  });
});
