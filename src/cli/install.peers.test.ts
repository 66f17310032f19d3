import { cpSync, existsSync } from 'node:fs';
import { test } from 'vitest';
import { projectPath } from '../testing/fixtures';
import { expectToInstallAndServe, run } from '../testing/install';
import { tempFolder } from '../testing/processes';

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

// npm installs every package again and builds, which is too slow for CI.
test('installed from a git URL, it opens a real run and proxies', { timeout: 480_000 }, () =>
  expectToInstallAndServe(cloned()),
);
