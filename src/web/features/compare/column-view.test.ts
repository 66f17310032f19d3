import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { comparisonSchema, questionOf } from '../../../core/compare/comparison';
import { compareColumns } from '../../../core/defaults/effective';
import { setIn } from '../../../core/support/json';
import { projectPath } from '../../../testing/fixtures';
import { columnView, doubtsOf, probeKey } from './column-view';

const stored = comparisonSchema.parse(
  JSON.parse(readFileSync(projectPath('src/testing/fixtures/comparison-v1.json'), 'utf8')),
);
const [stock] = stored.setup.columns;
const drawnWith = stored.outcomes[stock.id].answer;
const relaunched = { ...setIn(drawnWith, ['effective', 'fields', 'temperature', 'value'], 1.3), time: 200 };
const view = ({ column = stock, comparison = stored, ...asking } = {}) =>
  columnView(comparison, { column, question: questionOf(stored.setup, column), ...asking }, 0);

test('a newer report replaces the one that came with the samples, and they say what they were drawn with', () => {
  expect(view({ answer: { ...drawnWith, time: 200 } }).outdated).toBeUndefined();
  expect(view({ answer: relaunched })).toMatchObject({
    effective: { fields: { temperature: { value: 1.3 } } },
    drawn: { effective: { fields: { temperature: { value: 0.6 } } } },
    outdated: 'Drawn with temperature 0.6, which the server no longer has.',
  });
});

test("a run's report replaces an older report and an older failure", () => {
  const comparison = setIn(stored, ['outcomes', stock.id, 'answer', 'time'], 300);
  expect(view({ comparison, answer: relaunched, problem: 'Down.', problemTime: 250 })).toMatchObject({
    effective: { fields: { temperature: { value: 0.6 } } },
    problem: undefined,
  });
});

test('the last values of a server that is down are dated, and agree with nothing', () => {
  const down = view({ problem: 'Down.', problemTime: 250 });
  expect(down).toMatchObject({ problem: 'Down.', effective: drawnWith.effective, outdated: undefined });
  expect(doubtsOf(down)).toEqual(['These are the values it had at an unknown time.']);
  expect(compareColumns([view(), down]).filter(({ verdict }) => verdict !== 'unsure')).toEqual([]);
});

test.each([
  ['another server', { upstream: 'hot' }, 'hot'],
  ['a prediction', { upstream: undefined }, 'vLLM'],
])("samples keep their server's name when the column changes to %s", (_kind, change, name) => {
  expect(view({ column: { ...stock, ...change } })).toMatchObject({
    name,
    effective: undefined,
    drawn: { name: 'stock', upstream: 'stock', answer: drawnWith },
    outdated: `Drawn by stock, before the column changed to ${name}.`,
  });
});

test('a probe that disagrees is flagged, with advice that depends on which is newer', () => {
  const unknown = { method: '' };
  const fields = { temperature: { low: 0.5, high: 0.7, method: '' }, top_p: unknown, top_k: unknown, min_p: unknown };
  const doubts = (time) => {
    const probes = { [stock.id]: { key: probeKey(stock), result: { fields }, time } };
    return doubtsOf(view({ comparison: { ...stored, probes }, answer: relaunched }));
  };
  expect(doubts(100)).toEqual([expect.stringMatching(/disagrees with the reported temperature.*probe again/)]);
  expect(doubts(300)).toEqual([expect.stringMatching(/disagrees with the reported temperature.*trust the probe/)]);
});
