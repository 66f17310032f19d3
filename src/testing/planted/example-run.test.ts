import { expect, test } from 'vitest';
import { findingsInRun, rulesOf } from '../checks';
import { projectPath } from '../fixtures';
import { LOGPROB_AND_GROUP_FAULTS, simulatedGroup } from './logprobs-and-groups';
import { OUTPUT_FAULTS } from './output';
import { PREFIX_AND_MASK_FAULTS } from './prefix-and-masks';

const HEALTHY_STEPS = 2;
const SINGLE_FAULTS = [...PREFIX_AND_MASK_FAULTS, ...OUTPUT_FAULTS];

/** Two healthy steps, and then steps that each add a faulty group and a faulty rollout or two. */
const steps = Array.from({ length: HEALTHY_STEPS + LOGPROB_AND_GROUP_FAULTS.length }, (_, index) => {
  const faulty = index - HEALTHY_STEPS;
  const episodes = [
    ...simulatedGroup(20 + 2 * index, { rewards: [1, 0, 0] }),
    ...simulatedGroup(21 + 2 * index, { rewards: [1, 0, 1] }),
    ...(LOGPROB_AND_GROUP_FAULTS[faulty]?.episodes ?? []),
    ...SINGLE_FAULTS.filter((_fault, each) => each % LOGPROB_AND_GROUP_FAULTS.length === faulty).map(
      ({ episode }) => episode,
    ),
  ];
  return episodes.map((episode) => ({ ...episode, run: { type: 'train', work: { type: 'train', step: index + 1 } } }));
});

test('the bundled example is these episodes; `vitest -u` writes it again', async () => {
  const lines = steps.flat().map((episode) => `${JSON.stringify(episode)}\n`);
  await expect(lines.join('')).toMatchFileSnapshot(projectPath('public/examples/planted/traces.jsonl'));
});

test('every planted fault is found, and nothing else', () => {
  const planted = rulesOf([...SINGLE_FAULTS, ...LOGPROB_AND_GROUP_FAULTS]);
  expect(new Set(rulesOf(findingsInRun(steps.flat())))).toEqual(new Set(planted));
  expect(findingsInRun(steps.slice(0, HEALTHY_STEPS).flat())).toEqual([]);
});
