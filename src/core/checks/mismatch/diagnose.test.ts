import { expect, test } from 'vitest';
import { random } from '../../../testing/generate';
import { simulateTurn } from '../../../testing/planted/simulated-policy';
import { diagnose } from './diagnose';

const SEEDS = 30;
const UNRECORDED = { temperature: undefined, topP: undefined, truncates: false };

const verdictsOf = (policy, length, recorded = {}) =>
  Array.from(
    { length: SEEDS },
    (_, seed) => diagnose([{ ...simulateTurn(random(7919 * seed), length, policy), ...recorded }]).verdict,
  );

test.each(
  [
    ['within noise', {}],
    ['within noise', { temperature: 0.7 }],
    ['shift', { shift: 1, temperature: 0.7, topP: 0.9 }],
    ['shift', { shift: -1, drift: 0.4 }],
    ['temperature', { temperature: 0.7, raw: 'sampler' }],
    ['temperature', { temperature: 1.2, raw: 'sampler' }],
    ['temperature', { temperature: 0.7, raw: 'trainer' }],
    ['temperature', { temperature: 0.7, raw: 'sampler' }, UNRECORDED],
    ['truncation', { topP: 0.95 }],
    ['truncation', { topP: 0.8, temperature: 0.7 }],
    ['truncation', { topP: 0.9 }, UNRECORDED],
    ['stale', { drift: 0.4 }],
    ['stale', { drift: 0.4, temperature: 0.7 }],
  ].map(([verdict, policy, recorded]) => ({ verdict, policy, recorded })),
)('says $verdict for $policy', ({ verdict, policy, recorded }) => {
  const others = verdictsOf(policy, 400, recorded).filter((each) => each !== verdict);
  expect(others.filter((each) => each !== 'cannot tell')).toEqual([]);
  expect(others.length).toBeLessThanOrEqual(3);
});

test('cannot tell from a handful of tokens', () => {
  expect(new Set(verdictsOf({ drift: 0.4 }, 8))).toEqual(new Set(['cannot tell']));
});

test('does not blame stale weights where there was no lag', () => {
  const { verdict, causes } = diagnose([simulateTurn(random(), 400, { drift: 0.4 })], 0);
  expect([verdict, causes.stale.status]).toEqual(['cannot tell', 'ruled out']);
});

test('finds a shift in turns too short to show it alone, and in one turn among sound ones', () => {
  const next = random();
  const short = Array.from({ length: 10 }, () => simulateTurn(next, 16, { shift: 1 }));
  expect(diagnose(short).shift?.by).toBe(1);
  const shifted = simulateTurn(next, 100, { shift: -1 });
  expect(diagnose([simulateTurn(next, 400), shifted]).shift).toMatchObject({ by: -1, turns: [shifted] });
});
