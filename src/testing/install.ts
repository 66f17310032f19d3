import { execFileSync } from 'node:child_process';
import { expect, onTestFinished } from 'vitest';
import { sharedPath } from './fixtures';
import { launchApp, tempFolder } from './processes';
import { testUpstream } from './servers';

// Without npm's and Vitest's own settings, which would change how the nested install and build behave.
const env = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^(npm_(package|lifecycle|config_local_prefix|command)|NODE_ENV|VITEST)/.test(name),
  ),
);
export const run = (cwd, command, ...args) =>
  execFileSync(command, args, { cwd, env, encoding: 'utf8', stdio: 'pipe' });

export async function expectToInstallAndServe(source) {
  const project = tempFolder({ 'package.json': '{"private":true}' });
  run(project, 'npm', 'install', '--no-audit', '--no-fund', '--prefer-offline', source);
  const upstream = await testUpstream();
  const app = await launchApp([sharedPath('samples/public/verifiers-v1'), '--upstream', upstream.url], {}, [
    `${project}/node_modules/.bin/tokenloupe`,
  ]);
  onTestFinished(() => app.stop());
  const get = (path) => fetch(app.url + path);
  await expect.poll(async () => (await (await get('/api/runs')).json())[0].rollouts).toBe(1);
  expect((await (await get('/proxy/default/v1/models')).json()).data[0].id).toBe('fake-qwen3');
  const script = /assets\/index[^"]+\.js/.exec(await (await get('/')).text())[0];
  expect([(await get(`/${script}`)).status, (await get('/vocabularies/qwen3.bin')).status]).toEqual([200, 200]);
}
