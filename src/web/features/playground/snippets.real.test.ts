import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { AWKWARD_BODY } from '../../../testing/generate';
import { testUpstream } from '../../../testing/servers';
import { SNIPPETS } from './snippets';

test.each([
  ['curl', 'sh'],
  ['Python', 'python3'],
])('the %s snippet sends exactly the body', async (language, program) => {
  const upstream = await testUpstream({ '/v1/messages': () => 'data: ok\n\n' });
  const code = SNIPPETS[language]({
    url: `${upstream.url}/v1/messages`,
    headers: [['content-type', 'application/json']],
    body: AWKWARD_BODY,
    keyHeaders: ['authorization'],
  });
  const { stdout } = await promisify(execFile)(program, ['-c', code], {
    env: { PATH: process.env.PATH, HOME: process.env.HOME, API_KEY: 'key' },
  });
  expect([stdout, upstream.requests[0].body, upstream.requests[0].headers.authorization]).toEqual([
    'data: ok\n\n',
    AWKWARD_BODY,
    'Bearer key',
  ]);
});
