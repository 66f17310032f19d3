import { expect, test } from 'vitest';
import { sharedPath } from '../testing/fixtures';
import { runCli } from '../testing/processes';

test("other people's runs raise no error, and the real verifiers run no warning", () => {
  expect(runCli(['check', sharedPath('samples/public')]).status).toBe(0);
  const { status, stdout } = runCli(['check', sharedPath('samples/public/verifiers-v1'), '--fail-on', 'warning']);
  expect([status, stdout]).toEqual([0, expect.stringContaining('1 rollout checked: 0 errors, 0 warnings')]);
});

function findingsIn(sample) {
  const { status, json } = runCli(['check', sharedPath(`samples/${sample}`), '--json']);
  expect(status).toBe(0);
  return json();
}
const kindsIn = (sample) => [...new Set(findingsIn(sample).map(({ severity, rule }) => `${severity} ${rule}`))].sort();

test.each([
  ['third-party/provider-streams', ['info stream-unterminated', 'info wire-fault']],
  ['third-party/chat-logs', []],
  ['third-party/nemo-gym', ['info zero-advantage']],
  ['wire/list-content-reply.jsonl', []],
  ['wire/logged-stream-assembled.jsonl', []],
  // Its mock server's logprobs fall to a mean of -23.5.
  ['public/atif', ['info part-elsewhere', 'info prefix-break', 'warning gibberish']],
])('%s raises only %j', (sample, kinds) => expect(kindsIn(sample)).toEqual(kinds));

test('a collapse into short loops is found, from its first step', () => {
  const { stdout } = runCli(['check', sharedPath('samples/grpo-collapse')]);
  expect(stdout).toMatch(/^warning: .*\[repetition-loop\]\n.*from step 14$/m);
});

test('the first 12 steps of a real GRPO run warn only of their truncation', () => {
  const early = findingsIn('grpo-run/rollouts.jsonl').filter(({ step, severity }) => step <= 12 && severity !== 'info');
  expect([...new Set(early.map(({ rule }) => rule))]).toEqual(['truncation-hidden']);
});
