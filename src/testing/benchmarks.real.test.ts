import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { projectPath } from './fixtures';

test('every benchmark runs to its end at a tiny size', { timeout: 400_000 }, async () => {
  const { stdout } = await promisify(execFile)(process.execPath, ['--import', 'tsx', 'bench/main.ts'], {
    cwd: projectPath('.'),
    env: { ...process.env, BENCH_SIZE: 'tiny' },
  });
  expect(stdout).toMatch(/\nRan \d+ benchmarks\.\n$/);
});
