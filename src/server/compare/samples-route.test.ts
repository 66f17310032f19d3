import { expect, test } from 'vitest';
import { applyUpdate, sampleEventSchema, WAITING } from '../../core/compare/sample-events';
import { chunk, sse } from '../../testing/captures';
import { startStream } from '../../testing/fake-upstream';
import { CHAT, completion, DONE, finishing, proxied, reading, recordedText, user } from '../../testing/proxy';
import { testServer, testUpstream } from '../../testing/servers';

const column = (upstream, fields) => ({
  upstream,
  question: { dialect: 'chat', request: { messages: [user('Hi')], ...fields } },
});
const eventsIn = (text) =>
  text
    .split('\n')
    .slice(0, -1)
    .map((line) => sampleEventSchema.parse(JSON.parse(line)));
const says = (id, token) =>
  sse(chunk({ content: token }, { logprobs: { content: [{ id, token, logprob: -id, top_logprobs: [] }] } }));

test('samples take successive seeds and no access token, and one failing column leaves the other', async () => {
  const upstream = await testUpstream({ [CHAT]: () => completion({ content: 'é' }) });
  const server = await testServer({
    host: '0.0.0.0',
    env: { TOKENLOUPE_TOKEN: 'a-test-token' },
    upstreams: { gpu: { url: upstream.url, samplingDefaults: { temperature: 0.4 } } },
  });
  const headers = { authorization: 'Bearer a-test-token' };
  const body = { samples: 9, columns: [column('gone'), column('gpu', { seed: 1 })] };
  const events = eventsIn(await (await server.post('/api/samples', body, { headers })).text());

  expect(events.filter(({ problem }) => problem)).toEqual([{ column: 0, problem: 'No upstream is named "gone".' }]);
  expect(events.filter(({ update }) => update?.rest.state === 'done')).toMatchObject(
    Array(9).fill({ column: 1, update: { rest: { text: 'é' } } }),
  );
  expect(
    upstream
      .sent()
      .map(({ body }) => [body.seed, body.temperature])
      .sort(),
  ).toEqual(Array.from({ length: 9 }, (_, sample) => [sample + 1, 0.4]));
  expect(JSON.stringify(upstream.requests)).not.toContain('a-test-token');
  expect(await (await fetch(`${server.url}/metrics`, { headers })).text()).toContain('outcome="ok"} 9');
});

test('a growing sample is sent a part at a time, and the parts make the whole', async () => {
  let stream;
  const { server } = await proxied({
    [CHAT]: (_request, response) => {
      stream = startStream(response);
      stream.write(says(1, 'one'));
    },
  });
  const lines = reading(await server.post('/api/samples', { samples: 1, columns: [column('gpu')] }));
  await lines.until('"text":"one"');
  stream.write(says(2, 'two'));
  await lines.until('"text":"two"');
  stream.end(sse(finishing()) + DONE);

  const [first, second, last] = eventsIn(await lines.until()).flatMap(({ update }) => update ?? []);
  expect([...second.rest.tokens.ids]).toEqual([2]);
  expect(last.rest).toMatchObject({ state: 'done', text: 'onetwo' });
  expect(applyUpdate(applyUpdate(WAITING, first), second)).toMatchObject({ text: 'onetwo', tokens: last.rest.tokens });
});

test.each([
  ['detection', 'fake', '/workers'],
  ['its report', 'sglang', '/server_info'],
])('leaving frees a server that hangs in %s, and nothing is sent to it after', async (_stage, ownedBy, path) => {
  const { server, upstream } = await proxied({ [path]: () => undefined }, {}, { ownedBy });
  const leaving = new AbortController();
  await server.post('/api/samples', { samples: 1, columns: [column('gpu')] }, { signal: leaving.signal });
  await expect.poll(() => upstream.sent(path)).toHaveLength(1);
  leaving.abort();
  await upstream.sent(path)[0].closed;
  await server.close();
  expect(upstream.sent()).toEqual([]);
});

test('samples in flight when the server closes are recorded as stopped', async () => {
  const { server, dataDir } = await proxied({
    [CHAT]: (_request, response) => void startStream(response).write(says(1, 'one')),
  });
  await reading(await server.post('/api/samples', { samples: 1, columns: [column('gpu')] })).until('"text":"one"');
  await server.close();
  expect(JSON.parse(recordedText(dataDir)).end.how).toBe('cancelled');
});
