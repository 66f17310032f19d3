import { expect, test } from 'vitest';
import { pairTasks } from './task-pairs';

const stats = (task, env, reward) => ({ task, env, reward, rollouts: 1, sampled: null, trace: '' });

test('tasks pair within an environment, or across when one run names none', () => {
  const own = [stats('1', null, 1), stats('1', 'math', 1), stats('2', 'math', 1), stats('3', 'math', null)];
  const other = [stats('1', 'math', 0.25), stats('1', 'code', 0.5), stats('2', 'code', 0), stats('3', null, 1)];
  expect(pairTasks(own, other).map((pair) => [pair.task, pair.env, pair.other?.reward, pair.difference])).toEqual([
    ['1', 'code', 0.5, 0.5],
    ['1', 'math', 0.25, 0.75],
    ['2', 'math', undefined, null],
    ['3', 'math', 1, null],
    ['2', 'code', 0, null],
  ]);
});
