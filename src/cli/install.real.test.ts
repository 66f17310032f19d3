import { execFileSync } from 'node:child_process';
import { cpSync, existsSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { projectPath, sharedPath } from '../testing/fixtures';
import { launchApp, tempFolder } from '../testing/processes';
import { testUpstream } from '../testing/servers';

// Without npm's and Vitest's own settings, which would change how the nested install and build behave.
const env = Object.fromEntries(
  Object.entries(process.env).filter(
    ([name]) => !/^(npm_(package|lifecycle|config_local_prefix|command)|NODE_ENV|VITEST)/.test(name),
  ),
);
const run = (cwd, command, ...args) => execFileSync(command, args, { cwd, env, encoding: 'utf8', stdio: 'pipe' });

function packed() {
  const folder = tempFolder();
  return `${folder}/${run(projectPath(''), 'npm', 'pack', '--ignore-scripts', '--silent', '--pack-destination', folder).trim().split('\n').at(-1)}`;
}

/** A repository of the working tree as it is now, committed or not. */
function cloned() {
  const folder = tempFolder();
  const files = run(projectPath(''), 'git', 'ls-files', '--cached', '--others', '--exclude-standard')
    .trim()
    .split('\n');
  for (const file of files.filter((each) => existsSync(projectPath(each))))
    cpSync(projectPath(file), `${folder}/${file}`);
  run(folder, 'git', 'init', '--quiet');
  run(folder, 'git', 'add', '--all');
  run(
    folder,
    'git',
    '-c',
    'user.name=test',
    '-c',
    'user.email=test@example.invalid',
    'commit',
    '--quiet',
    '--message',
    'test',
  );
  return `git+file://${folder}`;
}

test.each([
  ['a tarball', packed],
  ['a git URL', cloned],
])('installed from %s, it opens a real run and proxies', { timeout: 480_000 }, async (_source, source) => {
  const project = tempFolder({ 'package.json': '{"private":true}' });
  run(project, 'npm', 'install', '--no-audit', '--no-fund', '--prefer-offline', source());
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
});
