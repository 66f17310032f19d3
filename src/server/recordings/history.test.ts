import { appendFileSync, readdirSync } from 'node:fs';
import { expect, test } from 'vitest';
import { draftOf, historyCallsIn } from '../../core/recordings/history';
import { chunk, sse } from '../../testing/captures';
import { startStream } from '../../testing/fake-upstream';
import { ASK, CHAT, completion, proxied, reading, recordedText, user } from '../../testing/proxy';
import { testServer } from '../../testing/servers';

const CONVERSATION = 'playground-one';
const capture = { mode: 'tokens', alternatives: 5, trainingMetadata: false, seed: 1 };
const draftAsking = (text) => ({ upstream: 'gpu', dialect: 'chat', body: { messages: [user(text)] }, capture });
const echoing = { [CHAT]: ({ body }) => completion({ content: `Re: ${body.messages[0].content}` }) };

function send(server, id, text, init) {
  const request = JSON.stringify({ ...ASK, messages: [user(text)] });
  const headers = { 'x-tokenloupe-session': CONVERSATION, 'x-tokenloupe-playground': '1' };
  return server.post(
    `/proxy/gpu${CHAT}`,
    { playground: { id, draft: draftAsking(text) }, request },
    { headers, ...init },
  );
}

const ask = async (...args) => (await send(...args)).text();
const listed = async (server) => (await server.json('/api/history')).map(({ id }) => id);
const callsIn = async (server) =>
  historyCallsIn(await (await fetch(`${server.url}/api/history/calls?conversation=${CONVERSATION}&since=0`)).text());

test('a deleted call can be brought back, for as long as its recording is there', async () => {
  const { server } = await proxied(echoing);
  for (const id of ['a', 'b', 'c']) await ask(server, id, id);
  for (const id of ['a', 'b']) await server.send('DELETE', `/api/history/${id}`);
  await Promise.all([server.post('/api/history/a/restore', {}), server.send('DELETE', '/api/history/c')]);
  expect(await listed(server)).toEqual(['a']);
  const [{ name }] = await server.json('/api/recordings');
  await server.send('DELETE', `/api/recordings/${name}`);
  expect((await server.post('/api/history/b/restore', {})).status).toBe(404);
});

test('a conversation goes on across launches, without the calls that were deleted', async () => {
  const long = 'A question that is long enough for later calls to copy it from the first. '.repeat(9);
  const first = await proxied(echoing);
  await ask(first.server, 'a', long);
  await ask(first.server, 'b', `${long}!`);
  await (await first.ask(CHAT, ASK)).text();
  expect(first.upstream.sent()[0].body).toEqual({ ...ASK, messages: [user(long)] });
  expect(await listed(first.server)).toEqual(['a', 'b']);
  await first.server.send('DELETE', '/api/history/a');

  const server = await testServer({ dataDir: first.dataDir, upstreams: { gpu: { url: first.upstream.url } } });
  await ask(server, 'c', 'Later.');
  expect(await server.json('/api/history')).toMatchObject([
    { id: 'b' },
    {
      id: 'c',
      conversation: CONVERSATION,
      upstream: 'gpu',
      outcome: 'complete',
      asked: 'Later.',
      answered: 'Re: Later.',
    },
  ]);
  expect((await callsIn(server)).map(draftOf)).toEqual([draftAsking(`${long}!`), draftAsking('Later.')]);

  // The replay's source is the graph that the page shows: two prompts, each with its reply.
  const job = { upstream: 'gpu', run: 'playground', traces: [{ id: CONVERSATION }], concurrency: 1 };
  const replayed = await server.post('/api/replay', {
    ...job,
    options: { mode: 'resend', send: 'messages', nodes: [3] },
  });
  expect(await replayed.text()).toContain('"same":true');
  expect(first.upstream.sent().at(-1).body.messages).toEqual([user('Later.')]);
  expect(await listed(server)).toEqual(['b', 'c']);
});

test('a call is listed while in flight, and kept when its page goes away', async () => {
  const { server } = await proxied({
    [CHAT]: (_request, response) => void startStream(response).write(sse(chunk({ content: 'Partly' }))),
  });
  const leaving = new AbortController();
  await reading(await send(server, 'a', 'Hi', { signal: leaving.signal })).until('Partly');
  expect(await server.json('/api/history')).toMatchObject([{ outcome: 'pending' }]);
  expect(await callsIn(server)).toEqual([]);
  leaving.abort();
  await expect.poll(() => server.json('/api/history')).toMatchObject([{ outcome: 'cancelled', answered: 'Partly' }]);
});

test('history follows its recording through damage, a rename and a delete', async () => {
  const { server, dataDir } = await proxied(echoing);
  await ask(server, 'a', 'Hi');
  const [file] = readdirSync(`${dataDir}/recordings`);
  appendFileSync(`${dataDir}/recordings/${file}`, `${recordedText(dataDir).slice(0, 200)}\n`);
  expect(await listed(server)).toEqual(['a']);
  await server.send('PATCH', `/api/recordings/${file.replace('.jsonl', '')}`, { name: 'kept' });
  expect(await callsIn(server)).toHaveLength(1);
  await server.send('DELETE', '/api/recordings/kept');
  expect(await listed(server)).toEqual([]);
});

test('a wrapped request without a valid draft is refused', async () => {
  const { server, upstream } = await proxied(echoing);
  const headers = { 'x-tokenloupe-playground': '1' };
  const response = await server.post(`/proxy/gpu${CHAT}`, { playground: { id: 'a' }, request: '{}' }, { headers });
  expect(response.status).toBe(400);
  expect(await response.text()).toContain('playground.draft: expected an object');
  expect(upstream.sent()).toEqual([]);
});
