import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { EXAMPLE_RUN, projectPath } from '../testing/fixtures';
import { CLI, isolatedEnv, runCli, tempFolder } from '../testing/processes';

test('`logger` prints the file that is shipped', () => {
  expect(runCli(['logger']).stdout).toBe(readFileSync(projectPath('python/tokenloupe_logger.py'), 'utf8'));
});

// A size limit cuts a write short without an error, as a disk does when it fills.
test.skipIf(process.platform !== 'linux').each([
  ['"$@" > /dev/full', ['export', EXAMPLE_RUN], 'the disk is full'],
  ['ulimit -f 1; "$@" > out', ['logger'], 'the file has reached the size limit'],
])('output that does not fit fails with the cause: %s', (script, args, cause) => {
  const options = { cwd: tempFolder(), env: isolatedEnv(), encoding: 'utf8' };
  const { status, stderr } = spawnSync('sh', ['-c', script, 'sh', process.execPath, CLI, ...args], options);
  expect([status, stderr.trim().split('\n').at(-1)]).toEqual([2, `The output is incomplete: ${cause}.`]);
  expect(stderr).not.toContain('Exported');
});
