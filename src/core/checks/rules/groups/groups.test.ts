import { describe, expect, test } from 'vitest';
import { findingsInRun, rulesOf } from '../../../../testing/checks';
import { fail, replyOf, simulatedGroup } from '../../../../testing/planted/logprobs-and-groups';

function withAdvantages(episodes, advantages) {
  for (const [member, episode] of episodes.entries()) replyOf(episode).advantages?.fill(advantages[member]);
  return episodes;
}
const healthy = () => [...simulatedGroup(20), ...simulatedGroup(21)];

describe('zero-advantage', () => {
  const tied = (task, reward = 0) => simulatedGroup(task, { rewards: [reward, reward] });

  test('points at the group', () => {
    expect(findingsInRun([...healthy(), ...tied(1)])).toMatchObject([
      {
        rule: 'zero-advantage',
        severity: 'info',
        trace: 'stock-1-0',
        also: ['stock-1-1'],
        message: expect.stringContaining('1 of 3 groups'),
      },
    ]);
  });

  test('is a warning for most of a step', () => {
    const findings = findingsInRun([...healthy(), ...[0, 0, 0, 0, 1, 1].flatMap((reward, task) => tied(task, reward))]);
    expect(findings.map(({ severity }) => severity)).toEqual(Array(6).fill('warning'));
    expect(findings[0].message).toContain('4 all-fail, 2 all-pass');
  });

  test('passes evaluations, unscored rollouts and a learned baseline', () => {
    const [evaluated, unscored] = [tied(1), tied(2)];
    for (const episode of evaluated) episode.run.work.type = 'eval';
    for (const episode of unscored) episode.traces[0].rewards.correct = null;
    expect(findingsInRun([...evaluated, ...unscored, ...withAdvantages(tied(3), [-0.2, -0.3])])).toEqual([]);
  });
});

describe('group-duplicates', () => {
  const seeded = () => simulatedGroup(1, { rewards: [1, 1, 0], seeds: [42, 42, 43] });

  test('finds members that share a seed', () => {
    expect(findingsInRun(seeded())).toMatchObject([
      {
        rule: 'group-duplicates',
        severity: 'error',
        trace: 'stock-1-0',
        also: ['stock-1-1'],
        message: expect.stringContaining('seed 42'),
      },
    ]);
  });

  test.each([
    ['greedy decoding', (trace) => Object.assign(trace.calls[0].sampling, { temperature: 0 })],
    ['top-k 1', (trace) => Object.assign(trace.calls[0].sampling, { top_k: 1 })],
    ['a likely reply', ({ nodes }) => [nodes[1].logprobs.fill(-0.01), nodes[1].trainer_logprobs.fill(-0.01)]],
  ])('passes %s', (_name, change) => {
    const episodes = seeded();
    for (const { traces } of episodes) change(traces[0]);
    expect(findingsInRun(episodes)).toEqual([]);
  });

  test('only warns without logprobs', () => {
    const episodes = seeded();
    for (const episode of episodes) replyOf(episode).logprobs = [];
    expect(findingsInRun(episodes).filter(({ rule }) => rule === 'group-duplicates')).toMatchObject([
      { severity: 'warning' },
    ]);
  });
});

describe('advantage-inconsistent', () => {
  test.each([
    [[0.75, -0.25, 0.75, -0.25], 'sum to +1.00'],
    [[-0.5, 0.5, 0.5, -0.5], 'higher reward has a lower advantage'],
  ])('finds %j among healthy groups', (advantages, words) => {
    expect(findingsInRun([...healthy(), ...withAdvantages(simulatedGroup(1), advantages)])).toMatchObject([
      { rule: 'advantage-inconsistent', trace: 'stock-1-0', message: expect.stringContaining(words) },
    ]);
  });

  test('finds a failed rollout in the baseline, and passes one that was left out', () => {
    const episodes = simulatedGroup(1);
    fail(episodes[3]);
    const findings = findingsInRun(episodes);
    expect(rulesOf(findings)).toEqual(['advantage-inconsistent']);
    expect(findings[0].message).toContain('Stored advantages: 0.50, −0.50, 0.50. Reward minus mean: 0.33, −0.67, 0.33');
    expect(findingsInRun(withAdvantages(episodes, [0.3333, -0.6667, 0.3333]))).toEqual([]);
  });

  test('passes scaled advantages, an incomplete group and another estimator', () => {
    const scaled = withAdvantages(simulatedGroup(1), [0.866, -0.866, 0.866, -0.866]);
    expect(findingsInRun([...healthy(), ...scaled, ...simulatedGroup(2).slice(1)])).toEqual([]);
    expect(findingsInRun(withAdvantages(simulatedGroup(1), [0.7, 0.1, 0.4, -0.2]))).toEqual([]);
  });
});
