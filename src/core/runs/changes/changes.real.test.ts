import { expect, test } from 'vitest';
import { openPath } from '../../../server/runs/open-path';
import { sharedPath } from '../../../testing/fixtures';
import { random } from '../../../testing/generate';
import { tempFolder } from '../../../testing/processes';
import { at } from '../../support/lists';
import { shuffled } from '../../support/random';
import { rankChanges } from './rank';
import { groupsToRead, type Rollout, readRollout, scopeOf } from './sample';

const open = (path: string) => openPath({ id: 'run', path: sharedPath(`samples/${path}`) }, tempFolder(), false);

async function scan(path: string) {
  const run = await open(path);
  for (;;) {
    const answer = await run.changes({ filter: '' });
    if (answer.progress === 1) return { ...answer, index: run };
  }
}

async function groupsOf(path: string): Promise<Rollout[][]> {
  const { sides } = await scopeOf((await open(path)).scanned, { filter: '' });
  return Promise.all(
    groupsToRead(sides).map(async ({ run, group, ids }) => {
      const rollouts: Rollout[] = [];
      for await (const opened of run.open(ids))
        if ('trace' in opened) rollouts.push(readRollout(opened, run, 0, group));
      return rollouts;
    }),
  );
}

const groups = await groupsOf('grpo-run');

function rank(rollouts: Rollout[]) {
  const work = rankChanges({ rollouts, isCompared: false, scope: '', metrics: ['correct', 'style'] });
  for (let step = work.next(); ; step = work.next()) if (step.done) return step.value.changes.rows;
}

test.each(['grpo-run', 'grpo-run/rollouts.jsonl', 'grpo-run/completions'])(
  '%s: the word that the grader pays for comes first, and each rollout counts once',
  async (path) => {
    const { changes, reinforced, index, ...counts } = await scan(path);
    const phrases = changes.rows.filter(({ kind }) => kind === 'phrase');
    expect(counts).toMatchObject({ rollouts: 768, groups: 96 });
    expect(phrases[0]).toMatchObject({ feature: 'because', onset: 15 });
    expect(reinforced.rows.find(({ kind }) => kind === 'phrase')?.feature).toBe('because');
    for (const { filter, onset, after } of phrases)
      expect((await index.matching(`${filter} step>=${onset}`)).length / (32 * (25 - Number(onset)))).toBe(after);
  },
);

test('the word is first from the text alone', async () => {
  const bare = { numbers: {}, reward: Number.NaN, advantage: Number.NaN };
  const rows = rank(groups.flat().map((rollout) => ({ ...rollout, ...bare })));
  expect(rows[0]).toMatchObject({ feature: 'because', onset: 15 });
});

test.each(['indeed', 'and', '**', '<b>'])(
  '%s is first when it is planted in real replies from step 8',
  async (word) => {
    const next = random(1);
    const rollouts = groups.flat().filter(({ step }) => step <= 12);
    const rows = rank(
      rollouts.map((rollout) => {
        const words = at(rollout.texts, 0).split(' ');
        if (next() < Math.min(0.95, (rollout.step - 7) / 2)) words.splice(Math.floor(next() * words.length), 0, word);
        return { ...rollout, texts: [words.join(' ')] };
      }),
    );
    const row = rows.find(({ kind }) => kind === 'phrase');
    expect(row?.feature).toBe(word);
    expect(Math.abs(Number(row?.onset) - 8)).toBeLessThanOrEqual(1);
  },
);

test('with groups dealt to random steps, at least 95 of 100 shuffles report nothing', async () => {
  const shuffle = shuffled();
  const quiet = Array.from({ length: 100 }).filter(() => {
    const steps = shuffle(groups.map((group) => at(group, 0).step));
    const dealt = groups.flatMap((group, each) =>
      // Without rewards, no time goes on what is reinforced.
      group.map((rollout) => ({ ...rollout, step: at(steps, each), reward: Number.NaN, advantage: Number.NaN })),
    );
    return !rank(dealt).length;
  });
  expect(quiet.length).toBeGreaterThanOrEqual(95);
}, 300_000);
