import { expect, test } from 'vitest';
import { read } from '../../../../testing/fixtures';
import { checkSteps, checkTrace } from '../../check';

const REWARDS = [1, 0, 0, 0, 1, 1, 1, 0, 0, 0, 0, 0];
const inRows = (position) => Math.floor(position / 4);
const inColumns = (position) => position % 3;

/** Each rollout's task is `taskOf` its position, and its baseline is the mean of those with the same `baselineOf`. */
function messagesFor(taskOf, baselineOf) {
  const checked = REWARDS.map((reward, position) => {
    const peers = REWARDS.filter((_, other) => baselineOf(other) === baselineOf(position));
    const advantage = reward - peers.reduce((total, each) => total + each) / peers.length;
    const row = {
      token_ids: [1, 2 + position],
      mask: [0, 1],
      reward,
      advantage,
      task: `t${taskOf(position)}`,
      step: 1,
    };
    return checkTrace(read(row).traces[0]);
  });
  const { findings } = checkSteps(checked);
  return findings.flatMap(({ rule, message }) => (rule === 'advantage-inconsistent' ? message : []));
}

test('groups taken by position are found, whichever way the batch was reshaped', () => {
  expect(messagesFor(inColumns, inRows)).toEqual([expect.stringContaining('by position (each 4 rollouts in a row)')]);
  expect(messagesFor(inRows, inColumns)).toEqual([expect.stringContaining('by position (rollouts 3 apart)')]);
});

test("each task's own mean passes, and so does one baseline for the whole batch", () => {
  expect([messagesFor(inRows, inRows), messagesFor(inColumns, inColumns), messagesFor(inRows, () => 0)].flat()).toEqual(
    [],
  );
});
