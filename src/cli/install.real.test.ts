import { test } from 'vitest';
import { projectPath } from '../testing/fixtures';
import { expectToInstallAndServe, run } from '../testing/install';
import { tempFolder } from '../testing/processes';

function packed() {
  const folder = tempFolder();
  return `${folder}/${run(projectPath(''), 'npm', 'pack', '--ignore-scripts', '--silent', '--pack-destination', folder).trim().split('\n').at(-1)}`;
}

test('installed from a tarball, it opens a real run and proxies', { timeout: 480_000 }, () =>
  expectToInstallAndServe(packed()),
);
