import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { AWKWARD_BODY } from '../../../testing/generate';
import { testUpstream } from '../../../testing/servers';
import { parseCurl } from './parse-curl';
import { SNIPPETS } from './snippets';

const headers = [['content-type', 'application/json']];

test('any request survives being copied as curl and pasted back', () => {
  const property = fc.property(
    fc.string({
      unit: fc.oneof(fc.constantFrom(...'\'"\\$`\n;|@-<'), fc.string({ unit: 'binary', minLength: 1, maxLength: 1 })),
    }),
    (content) => {
      const body = { messages: [{ role: 'user', content }] };
      const command = SNIPPETS.curl({ url: 'http://gpu:8000/v1/messages', headers, body, needsKey: true });
      expect(parseCurl(command)).toEqual({
        baseUrl: 'http://gpu:8000',
        protocol: 'messages',
        body,
        droppedHeaders: ['authorization'],
      });
    },
  );
  fc.assert(property, { seed: 12, numRuns: 500 });
});

test.each([
  `curl -sN -X POST localhost:8000/v1/chat/completions -H "Content-Type: application/json" -d "{\\"n\\": 1}" | jq .`,
  `$ curl --url 'http://localhost:8000/v1/chat/completions' --data-raw $'{"n":\\n\\u0031}' --compressed`,
  `curl http://user:password@localhost:8000/chat/completions --json='{"n":1}'`,
  `curl http://localhost:8000/v1/chat/completions -d @- <<'EOF'\n{"n": 1}\nEOF`,
])('reads %s', (command) => {
  expect(parseCurl(command)).toMatchObject({ baseUrl: 'http://localhost:8000', protocol: 'chat', body: { n: 1 } });
});

test.each([
  ['wget x', 'does not start with curl'],
  ['curl http://a/v1/models', 'must end in'],
  ["curl http://a/v1/messages -d '{", 'never closed'],
  ['curl http://a/v1/messages -d @body.json', 'in the file body.json'],
  [`curl http://a/v1/messages -d '{"seed":12345678901234567890}'`, 'too large to send exactly'],
])('refuses %s', (command, message) => expect(() => parseCurl(command)).toThrow(message));

test('the TypeScript snippet sends exactly the body', async () => {
  const upstream = await testUpstream({ '/v1/chat/completions': () => 'data: ok\n\n' });
  const code = SNIPPETS.TypeScript({
    url: `${upstream.url}/v1/chat/completions`,
    headers,
    body: AWKWARD_BODY,
    needsKey: true,
  });
  const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '--eval', code], {
    env: { API_KEY: 'key' },
  });
  expect([stdout, upstream.requests[0].body, upstream.requests[0].headers.authorization]).toEqual([
    'data: ok\n\n',
    AWKWARD_BODY,
    'Bearer key',
  ]);
});
