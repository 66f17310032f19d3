import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { indexOf, PLANTED_RUN, projectPath, qwen3 } from '../../testing/fixtures';
import { jsonLines } from '../../testing/generate';
import { RECORDS } from '../../testing/records';
import { reportOn } from '../checks/explain';
import { unpackTrace } from '../recordings/lazy-wire';
import { decodePlainData } from '../support/plain-data';
import { openTrace } from './open-trace';

const RUNS = {
  'one record of each format': () => jsonLines(Object.values(RECORDS)),
  'the planted faults': () => readFileSync(`${PLANTED_RUN}/traces.jsonl`),
  'a released recording': () => readFileSync(projectPath('src/testing/fixtures/recording-v1.jsonl')),
};

test.each(Object.keys(RUNS))('the page gets the trace and findings that its tokenizer gives: %s', async (name) => {
  const run = await indexOf(RUNS[name]());
  await run.lendTokenizer('key', undefined, qwen3().table);
  const ids = await run.matching('');
  expect(ids.length).toBeGreaterThan(1);
  for (const [key, vocabulary] of [[''], ['key', qwen3()]]) {
    for (const id of ids) {
      const { trace, tokenizer } = await openTrace(await run.record(id), id, {}, async () => ({ vocabulary }));
      const { packed } = decodePlainData((await run.trace(id, key)).buffer);
      // A copy, so that a Buffer equals the same bytes in a plain array.
      expect(unpackTrace(packed)).toEqual(structuredClone(trace));
      expect(await run.check(id, key)).toEqual(reportOn(trace, vocabulary, await run.context(id, tokenizer)));
    }
  }
});

test('a tokenizer that the run does not have is refused, and not replaced by another', async () => {
  const run = await indexOf(RUNS['the planted faults']());
  const [id] = await run.matching('');
  await run.lendTokenizer('for filters', 'model', qwen3().table);
  for (const key of ['a', 'b', 'c']) await run.lendTokenizer(key, undefined, qwen3().table);
  await expect(run.trace(id, 'a')).rejects.toThrow('no longer has the tokenizer');
  await expect(run.check(id, 'a')).rejects.toThrow('no longer has the tokenizer');
  expect(await run.trace(id, 'for filters')).toEqual(await run.trace(id, 'c'));
  expect(await run.trace('absent')).toBeNull();
});
