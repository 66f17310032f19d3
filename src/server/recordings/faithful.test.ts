import { request } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { brotliCompressSync, createGzip, deflateSync, gzipSync } from 'node:zlib';
import { describe, expect, test, vi } from 'vitest';
import { responseText } from '../../core/trace/exchange';
import { chunk, sse } from '../../testing/captures';
import { ASK, CHAT, completion, DONE, finishing, proxied, reading, recordedText, replying } from '../../testing/proxy';

vi.mock('../../core/recordings/line', async (original) => ({ ...(await original()), LONGEST_LINE: 200_000 }));

/** `fetch` would decode the body. */
async function askRaw(base) {
  const response = await new Promise((resolve, reject) =>
    request(base + CHAT, { method: 'POST' }, resolve)
      .on('error', reject)
      .end(JSON.stringify(ASK)),
  );
  return { encoding: response.headers['content-encoding'], bytes: await buffer(response) };
}

const encoded = (encoding, bytes, status = 200) => ({
  [CHAT]: (_request, response) =>
    void response.writeHead(status, { 'content-encoding': encoding, 'content-length': bytes.length }).end(bytes),
});

describe('a compressed reply', () => {
  const body = JSON.stringify(completion({ content: 'Héllo '.repeat(9000) }));

  test.each([
    ['gzip', gzipSync],
    ['deflate', deflateSync],
    ['br', brotliCompressSync],
  ])('in %s is relayed as it came, and recorded decoded', async (encoding, compress) => {
    const bytes = compress(body);
    const { base, trace } = await proxied(encoded(encoding, bytes));
    expect(await askRaw(base)).toEqual({ encoding, bytes });
    const [{ exchange }] = (await trace()).calls;
    expect([exchange.outcome, responseText(exchange)]).toEqual(['complete', body]);
  });

  test('is relayed and read frame by frame when it streams', async () => {
    const gzip = createGzip();
    const { ask, trace } = await proxied({
      [CHAT](_request, response) {
        gzip.pipe(response.writeHead(200, { 'content-type': 'text/event-stream', 'content-encoding': 'gzip' }));
        gzip.write(replying({ content: 'Hello' }));
        gzip.flush();
      },
    });
    const client = reading(await ask(CHAT, { ...ASK, stream: true }));
    await client.until('Hello');
    gzip.end(DONE);
    expect(await client.until()).toBe(replying({ content: 'Hello' }) + DONE);
    const { calls, nodes } = await trace();
    expect([calls[0].exchange.outcome, nodes[1].message.content]).toEqual(['complete', 'Hello']);
  });

  test('keeps its error, for the client and the recording', async () => {
    const bytes = gzipSync('{"error":{"message":"Too long"}}');
    const { base, trace } = await proxied(encoded('gzip', bytes, 400));
    expect(await askRaw(base)).toEqual({ encoding: 'gzip', bytes });
    expect((await trace()).errors[0].message).toBe('Too long');
  });

  test.each(['gzip', 'compress'])(
    'that says %s and cannot be decoded is relayed, and recorded with why',
    async (encoding) => {
      const bytes = Buffer.from('not compressed');
      const { base, trace } = await proxied(encoded(encoding, bytes));
      expect(await askRaw(base)).toEqual({ encoding, bytes });
      expect((await trace()).errors[0].message).toContain(`content-encoding is "${encoding}"`);
    },
  );
});

test.each([
  ['authorization', 'Bearer ', 'sk-a-long-private-key'],
  ['authorization', 'Bearer ', 'sk-1234'],
  ['api-key', '', 'a-long-private-key'],
])('a key in %s that comes back in any header is not stored: %s%s', async (name, scheme, key) => {
  const { ask, dataDir, trace } = await proxied({
    [CHAT]: (_request, response) =>
      void response
        .writeHead(200, { 'x-debug': `caller=${key}; ok` })
        .end(JSON.stringify(completion({ content: 'Hi' }))),
  });
  await (await ask(CHAT, ASK, { headers: { [name]: scheme + key } })).text();
  expect(recordedText(dataDir)).not.toContain(key);
  expect((await trace()).calls[0].exchange.responseHeaders).toContainEqual(['x-debug', 'caller=(hidden); ok']);
});

describe('a reply too long for a line', () => {
  const top_logprobs = Array(20).fill({ token: ']"', logprob: -9, bytes: [93, 34] });
  const entry = { token: 'a', logprob: -0.5, bytes: [97], top_logprobs };
  const stream = (tokens) =>
    sse(
      ...Array(tokens).fill(chunk({ content: 'a' }, { token_ids: [64], logprobs: { content: [entry] } })),
      finishing(),
    ) + DONE;
  const body = (tokens) =>
    JSON.stringify(
      completion(
        { content: 'a' },
        { token_ids: Array(tokens).fill(64), logprobs: { content: Array(tokens).fill(entry) } },
      ),
    );

  async function record(sent) {
    const { ask, server, trace, dataDir } = await proxied({ [CHAT]: (_request, response) => void response.end(sent) });
    expect((await (await ask(CHAT, ASK)).text()) === sent).toBe(true);
    expect(Buffer.byteLength(recordedText(dataDir))).toBeLessThan(200_000);
    const { calls, nodes } = await trace();
    const [note] = calls[0].exchange.proxy.notes;
    const { recordingProblem } = await (await fetch(`${server.url}/api/health`)).json();
    expect([recordingProblem, ...server.warnings]).toEqual(Array(2).fill(`Trace "test": ${note}`));
    return { note, reply: nodes[1], outcome: calls[0].exchange.outcome };
  }

  test.each([stream, body])('keeps every token and logprob, and says that the alternatives are gone', async (write) => {
    const { note, reply, outcome } = await record(write(300));
    expect(note).toContain('not their alternatives');
    expect([outcome, [...reply.tokenIds], [...reply.values.logprobs]]).toEqual([
      'complete',
      Array(300).fill(64),
      Array(300).fill(-0.5),
    ]);
  });

  test('keeps the frames that fit, if that is not enough', async () => {
    const { note, reply, outcome } = await record(stream(1000));
    expect(note).toContain(`The first ${reply.tokenIds.length} of its 1,002 frames`);
    expect(outcome).toBe('cut');
  });

  test('is recorded as failed if it is one body that still does not fit', async () => {
    expect(await record(body(4000))).toMatchObject({
      outcome: 'failed',
      note: expect.stringContaining('Only its start'),
    });
  });
});
