import { expect, test } from 'vitest';
import { sharedPath } from '../testing/fixtures';
import { runCli } from '../testing/processes';

test("other people's runs raise no error, and the real verifiers run no warning", () => {
  expect(runCli(['check', sharedPath('samples/public')]).status).toBe(0);
  const { status, stdout } = runCli(['check', sharedPath('samples/public/verifiers-v1'), '--fail-on', 'warning']);
  expect([status, stdout]).toEqual([0, expect.stringContaining('1 rollout checked: 0 errors, 0 warnings')]);
});
