import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, test } from 'vitest';
import { capture, chunk, modelCalls, sse } from '../../testing/captures';
import { freePort, sendJson, startStream } from '../../testing/fake-upstream';
import { ASK, CHAT, completion, DONE, MESSAGES, proxied, reading, recordedText, replying } from '../../testing/proxy';

const counted = (dialect, outcome, times = 1) =>
  `tokenloupe_requests_total{upstream="gpu",dialect="${dialect}",outcome="${outcome}"} ${times}\n`;

test('every captured exchange passes byte for byte, and is recorded with those bytes', async () => {
  let playing;
  const play = (_request, response) => void response.writeHead(playing.status).end(playing.body);
  const { upstream, server, trace } = await proxied({ [CHAT]: play, [MESSAGES]: play }, { messages: 'native' });
  for (playing of modelCalls()) {
    const body = ` ${JSON.stringify(playing.request ?? 'not an object', null, 1)}`;
    const response = await server.post(`/proxy/gpu${playing.route}`, body, {
      headers: { 'x-tokenloupe-session': playing.name },
    });
    expect([response.status, await response.text(), upstream.requests.at(-1).raw]).toEqual([
      playing.status,
      playing.body.toString(),
      body,
    ]);
    expect(Buffer.concat((await trace(playing.name)).calls[0].exchange.chunks).toString()).toBe(
      playing.body.toString(),
    );
  }
});

test.each(['before its head', 'mid-reply'])(
  'a client that leaves %s aborts the upstream, and counts as cancelled',
  async (when) => {
    const { upstream, ask, trace, metrics } = await proxied({
      [CHAT]: (_request, response) =>
        void (when === 'mid-reply' && startStream(response).write(sse(chunk({ content: 'Hel' })))),
    });
    const leaving = new AbortController();
    const asking = ask(CHAT, ASK, { signal: leaving.signal }).catch(() => undefined);
    if (when === 'mid-reply') await reading(await asking).until('Hel');
    await expect.poll(() => upstream.requests.length).toBe(1);
    leaving.abort();
    await upstream.requests[0].closed;
    await expect.poll(metrics).toContain(counted('chat', 'cancelled'));
    expect(await metrics()).not.toContain('outcome="error"');
    const { ok, calls, nodes } = await trace();
    expect([ok, calls[0].exchange.outcome, nodes.at(-1)?.message.content]).toEqual([
      true,
      'cancelled',
      when === 'mid-reply' ? 'Hel' : undefined,
    ]);
  },
);

test('after [DONE], split across chunks, the upstream is read to its end though the client has left', async () => {
  let stream;
  const { ask, metrics, trace } = await proxied({
    [CHAT]: async (_request, response) => {
      stream = startStream(response);
      stream.write(`${replying({ content: 'Hi' })}data: [DO`);
      await sleep(20);
      stream.write('NE]\n\n');
    },
  });
  const leaving = new AbortController();
  await reading(await ask(CHAT, ASK, { signal: leaving.signal })).until('[DONE]\n\n');
  expect((await trace()).calls[0].exchange.outcome).toBe('complete');
  leaving.abort();
  await sleep(150);
  expect(stream.destroyed).toBe(false);
  stream.end(sse({ late: true }));
  await expect.poll(metrics).toContain(counted('chat', 'ok'));
  await expect
    .poll(async () => (await trace()).calls[0].exchange.faults.map((fault) => fault.rule))
    .toContain('data-after-end');
});

test('a client that does not read holds the upstream back', async () => {
  const padding = `: ${'x'.repeat(2 ** 20)}\n\n`;
  let written = 0;
  const { ask, server } = await proxied({
    [CHAT]: async (_request, response) => {
      for (startStream(response); written < 100 && !response.destroyed; written++)
        await new Promise((resolve) => response.write(padding, resolve));
    },
  });
  const response = await ask(CHAT, ASK);
  // Each round trip gives the proxy a turn to pass more on, so twenty without a write mean that it has stopped.
  for (let idle = 0; idle < 20; idle++) {
    const before = written;
    await server.json('/api/health');
    if (written > before) idle = 0;
  }
  const heldAt = written;
  expect(heldAt).toBeGreaterThan(0);
  expect(heldAt).toBeLessThan(50);
  const body = response.body.getReader();
  while (written === heldAt) expect((await body.read()).done).toBe(false);
  await body.cancel();
});

test('an upstream that dies mid-reply breaks the client too, after what had arrived', async () => {
  const { ask, trace, metrics } = await proxied(
    {
      [CHAT]: (_request, response) =>
        void startStream(response).write(sse(chunk({ content: 'Hel' })), () => response.destroy()),
    },
    { retries: 3 },
  );
  await expect((await ask(CHAT, ASK)).text()).rejects.toThrow();
  expect(await trace()).toMatchObject({
    ok: false,
    calls: [{ exchange: { outcome: 'cut' } }],
    nodes: [{}, { message: { content: 'Hel' } }],
  });
  await expect.poll(metrics).toContain(counted('chat', 'error'));
});

describe('retries', () => {
  const failing = (...statuses) => ({
    [CHAT]: (_request, response) =>
      statuses.length ? sendJson(response, { error: 'busy' }, statuses.shift()) : completion({ content: 'Hi' }),
  });

  test('are off unless configured', async () => {
    const { ask, upstream } = await proxied(failing(503));
    expect([(await ask(CHAT, ASK)).status, upstream.requests.length]).toEqual([503, 1]);
  });

  test('record each attempt, and count one request', async () => {
    const { ask, trace, metrics } = await proxied(failing(429, 502, 503), { retries: 3, retryDelayMs: 1 });
    expect((await (await ask(CHAT, ASK)).json()).choices).toHaveLength(1);
    expect((await trace()).calls.map(({ exchange }) => [exchange.proxy.attempt, exchange.status])).toEqual([
      [1, 429],
      [2, 502],
      [3, 503],
      [4, 200],
    ]);
    await expect.poll(metrics).toContain(counted('chat', 'ok'));
    expect(await metrics()).toContain('tokenloupe_retries_total{upstream="gpu",dialect="chat"} 3');
  });

  test('are bounded, and do not cover other errors', async () => {
    const { ask, upstream } = await proxied(failing(500, 503, 503, 503), { retries: 1, retryDelayMs: 1 });
    expect([(await ask(CHAT, ASK)).status, upstream.requests.length]).toEqual([500, 1]);
    expect([(await ask(CHAT, ASK)).status, upstream.requests.length]).toEqual([503, 3]);
  });

  test('cover connection failures', async () => {
    const { ask, trace } = await proxied(`http://127.0.0.1:${await freePort()}`, { retries: 2, retryDelayMs: 1 });
    expect((await ask(CHAT, ASK)).status).toBe(502);
    expect((await trace()).calls.map(({ error }) => error.message)).toEqual(
      Array(3).fill(expect.stringContaining('refused')),
    );
  });
});

test('metrics count streamed Messages once, native or bridged, with their tokens', async () => {
  const native = await proxied({ [MESSAGES]: () => capture('llama/messages-stream').body.toString() });
  const bridged = await proxied({ [CHAT]: () => replying({ content: 'Hi' }) + DONE });
  for (const { ask, metrics } of [native, bridged]) {
    await (await ask(MESSAGES, { ...ASK, stream: true })).text();
    await expect
      .poll(async () => (await metrics()).match(/^tokenloupe_requests_total.*\n/gm))
      .toEqual([counted('messages', 'ok')]);
  }
  const labels = '{upstream="gpu",dialect="messages"}';
  for (const line of [
    `prompt_tokens_total${labels} 7`,
    `completion_tokens_total${labels} 3`,
    `request_duration_seconds_count${labels} 1`,
    `first_token_seconds_count${labels} 1`,
    `in_flight${labels} 0`,
  ]) {
    expect(await bridged.metrics()).toContain(line);
  }
});

test("no key reaches a recording, not even one that the upstream quotes or the URL's query holds", async () => {
  const quoting = ({ headers }, response) => sendJson(response, { error: `Bad key ${headers.authorization}` }, 401);
  const { ask, dataDir } = await proxied({ [CHAT]: quoting });
  await (
    await ask(`${CHAT}?key=secret-in-query`, ASK, {
      headers: { authorization: 'Bearer secret-of-client', 'api-key': 'secret-of-azure', cookie: 'a=secret' },
    })
  ).text();
  expect(recordedText(dataDir)).toContain('Bad key Bearer (hidden)');
  expect(recordedText(dataDir)).not.toContain('secret');
});

test('long streams that end together are each recorded with their own bytes, without the key that they quote', async () => {
  const key = 'sk-a-long-private-key';
  const frames = (name) => Array.from({ length: 4000 }, (_, i) => chunk({ content: `${name} é😀 ${i} ${key} "` }));
  const bodyOf = (name) =>
    sse(chunk({ role: 'assistant' }, { prompt_token_ids: [1, 2] }), ...frames(name)) + replying({}) + DONE;
  const names = ['a', 'b', 'c', 'd', 'e', 'f'];
  const streams = [];
  const { server, trace, dataDir } = await proxied({
    [CHAT]: ({ raw }, response) => {
      startStream(response).write(bodyOf(JSON.parse(raw).user).slice(0, -DONE.length));
      if (streams.push(response) === names.length) for (const stream of streams) stream.end(DONE);
    },
  });
  const ask = async (name) => {
    const headers = { 'x-tokenloupe-session': name, authorization: `Bearer ${key}` };
    return (await server.post(`/proxy/gpu${CHAT}`, { ...ASK, user: name }, { headers })).text();
  };
  const received = await Promise.all(names.map(ask));
  expect(recordedText(dataDir).includes(key)).toBe(false);
  for (const [position, name] of names.entries()) {
    const recorded = Buffer.concat((await trace(name)).calls[0].exchange.chunks).toString();
    expect([received[position] === bodyOf(name), recorded === bodyOf(name).replaceAll(key, '(hidden)')]).toEqual([
      true,
      true,
    ]);
  }
});
