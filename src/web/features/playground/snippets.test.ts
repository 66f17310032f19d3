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
      const command = SNIPPETS.curl({
        url: 'http://gpu:8000/v1/messages',
        headers,
        body,
        keyHeaders: ['authorization'],
      });
      expect(parseCurl(command)).toEqual({
        baseUrl: 'http://gpu:8000',
        protocol: 'messages',
        body,
        headers: [],
        keyHeader: 'authorization',
        droppedHeaders: [],
        unsetVariables: [],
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
  `# it's the bug\r\ncurl -sd '{"n":1}' \\\r\n  localhost:8000/v1/chat/completions # again`,
  `KEY=x curl -sSXPOST -Nd'{"n":1}' -m 5 localhost:8000/v1/chat/completions 2>&1 > out.txt`,
  `export BASE="http://localhost:8000/v1"; N=1\ncurl $BASE/chat/completions -d "{\\"n\\": \${N}}"`,
  `echo '{"n":1}' | curl --url=localhost:8000/v1/chat/completions --json @-`,
  `cat <<EOF | time curl localhost:8000/v1/chat/completions -d @-\n{"n": 1}\nEOF`,
  `curl localhost:8000/v1/chat/completions -d @- <<< '{"n":1}'`,
  '```sh\ncurl.exe localhost:8000/v1/chat/completions `\n -d \'{"n":1}\'\n```',
])('reads %s', (command) => {
  expect(parseCurl(command)).toMatchObject({ baseUrl: 'http://localhost:8000', protocol: 'chat', body: { n: 1 } });
});

test('a pasted command keeps its plain headers and the name of its key header, so that its copy runs', async () => {
  const upstream = await testUpstream({ '/v1/messages': () => 'ok' });
  const pasted = parseCurl(
    `curl ${upstream.url}/v1/messages -H 'X-Api-Key: sk-1' -H 'anthropic-version: 2023-06-01' -H 'Anthropic-Beta: a,b' ` +
      `-H 'Cookie: c=1' -H "x-user: $USER" -d "{\\"model\\": \\"$MODEL\\"}"`,
  );
  expect(pasted).toMatchObject({
    headers: [['anthropic-beta', 'a,b']],
    keyHeader: 'x-api-key',
    key: 'sk-1',
    droppedHeaders: ['cookie', 'x-user'],
    unsetVariables: ['$MODEL'],
  });
  const copy = SNIPPETS.TypeScript({ ...pasted, url: `${upstream.url}/v1/messages`, keyHeaders: [pasted.keyHeader] });
  await promisify(execFile)(process.execPath, ['--input-type=module', '--eval', copy], { env: { API_KEY: 'key' } });
  expect(upstream.requests[0].headers).toMatchObject({ 'x-api-key': 'key', 'anthropic-beta': 'a,b' });
});

test.each([
  ['curl a/v1/messages -d {}; curl b/v1/messages -d {}', 'several curl commands'],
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
    keyHeaders: ['authorization'],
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
