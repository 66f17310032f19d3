import { expect, test } from 'vitest';
import { measureOf, plotsIn, plotsParam } from './plots';

test('any filter survives the URL parameter, once', () => {
  const texts = ['step:3,4', 'text~/a|b;c/', 'metrics.pass rate'];
  expect(plotsIn(plotsParam([...texts, 'step:3,4']))).toEqual(texts);
  expect(plotsIn(undefined)).toEqual([]);
});

test('a metric that the run lacks is not drawn as a share of 0', () => {
  const problem = (text, isMean) => measureOf(text, { text, isMean }).problem;
  expect(problem('metrics.format', false)).toBe('This run has no such metric');
  expect(problem('metrics.format', true)).toBeUndefined();
  expect(problem('metrics.format>0', false)).toBeUndefined();
});

test('a share says what it leaves out, and a small mean keeps its digits', () => {
  expect(measureOf('text:a', { text: 'text:a', isMean: false, undecided: 3 }).caveat).toBe(
    'cannot tell for 3 rollouts',
  );
  expect(measureOf('lr', { text: 'lr', isMean: true }).write(2e-6)).toBe('2.00e-6');
});
