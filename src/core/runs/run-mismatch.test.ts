import { expect, test } from 'vitest';
import { memorySource } from '../../testing/fixtures';
import { jsonLines } from '../../testing/generate';
import { Checker } from './checker';
import { RunIndex } from './run-index';

const LOGPROBS = [-0.5, -3, -0.02, -1, -6, -0.3, -2, -0.1];

/** Rollout r5, of step 2, has the only difference: −8 on its second token. */
async function openRun(rollouts = 6, others = LOGPROBS) {
  const records = Array.from({ length: rollouts }, (_, each) => ({
    id: `r${each}`,
    step: each < 3 ? 1 : 2,
    token_ids: [1, 2, ...LOGPROBS.map((_, i) => 100 + i)],
    mask: [0, 0, ...LOGPROBS.map(() => 1)],
    logprobs: LOGPROBS,
    trainer_logprobs: each === 5 ? LOGPROBS.with(1, -11) : others,
  }));
  const checker = new Checker({}, { vocabularyOf: async () => undefined, defaultsOf: async () => undefined });
  const run = new RunIndex(
    'run',
    { name: 'run', traces: [memorySource(jsonLines(records))], configs: [] },
    { checker },
  );
  await run.measured();
  return run;
}

test('a run gives its figures by step, and its verdicts', async () => {
  const run = await openRun();
  expect(await run.mismatch('')).toMatchObject({
    rollouts: 6,
    steps: [
      { step: 1, tokens: 24, kl: 0, ratio: 1, clipped: 0 },
      { step: 2, kl: expect.closeTo(7 / 24, 3), ratio: expect.closeTo(23 / 24, 3), clipped: 1 / 24 },
    ],
    verdicts: [
      { cause: 'outliers', severity: 'warning', rollouts: 1, steps: [2], examples: ['r5'] },
      { cause: 'noise', rollouts: 5, steps: [1, 2] },
    ],
  });
  expect(await run.mismatch('step:1')).toMatchObject({ rollouts: 3, verdicts: [{ cause: 'noise' }] });
});

test('the step chart gives the same KL, also where some sampled tokens have no trainer logprob', async () => {
  const run = await openRun(6, LOGPROBS.with(6, null).with(7, null));
  const tab = await run.mismatch('');
  const chart = await run.steps('');
  expect(tab.overall).toMatchObject({ tokens: 38, kl: expect.closeTo(7 / 38, 4) });
  expect(chart.overall.mismatch).toBeCloseTo(tab.overall.kl, 12);
  expect(chart.steps.map(({ mismatch }) => mismatch)).toEqual(tab.steps.map(({ kl }) => expect.closeTo(kl, 12)));
});

test('the gap is traced to its position, probability and token', async () => {
  const { byPosition, byTurn, byProbability, byToken, worst } = await (await openRun()).mismatchTokens('');
  const having = (bins) => bins.filter(({ meanAbsDelta }) => meanAbsDelta);
  expect(having(byPosition)).toMatchObject([{ from: 1, to: 2, tokens: 6, meanDelta: -8 / 6 }]);
  expect(byTurn).toMatchObject([{ from: 1, to: 2, tokens: 48 }]);
  expect(having(byProbability)).toMatchObject([{ from: 0.01, to: 0.1 }]);
  expect(byToken[0]).toMatchObject({ tokenId: 101, tokens: 6 });
  expect(worst).toMatchObject([{ trace: 'r5', step: 2, offset: 1, tokenId: 101, sampler: -3, trainer: -11 }]);
});

test('a large run is sampled, and its worst token is still found', async () => {
  expect(await (await openRun(800)).mismatchTokens('')).toMatchObject({
    rollouts: 800,
    read: 400,
    worst: [{ trace: 'r5' }],
  });
});
