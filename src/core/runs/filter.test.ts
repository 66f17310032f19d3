import fc from 'fast-check';
import { expect, test } from 'vitest';
import { ShapeError } from '../support/shape-error';
import { summarise } from '../trace/summary';
import { emptyTrace } from '../trace/trace';
import { quoted, withTerm } from './filter';
import { TableView } from './queries';
import { RowState, RowTable } from './table';

const TASKS = ['x', 'x y', 'f(x)', "it's", 'a,b', 'none', '12:30', 'and', 'say "hi"', '<eos>'];
const rows = Array.from({ length: 60 }, (_, row) => ({
  ...summarise(emptyTrace(`t${row}`)),
  task: TASKS[row % TASKS.length],
  step: row % 7,
  reward: [0, 0.5, 1, null][row % 4],
  truncated: row % 3 === 0,
  outcome: row % 6 ? null : 'max_turns',
  metrics: { 'pass@1': (row % 5) / 4, 'pass rate': row % 2, 'judge:score': row % 3, 'acc(top1)': row % 2, '1st': row },
  rules: [[], ['mask-shifted'], ['mask-shifted', 'gibberish']][row % 3],
}));
const table = new RowTable();
for (const row of rows) {
  table.describe(table.add(row.id), row);
  table.setState(table.length - 1, RowState.checked);
}
const view = new TableView(table, () => ({ rulesOf: (row) => rows[row].rules }));
const kept = (filter) => Array.from(view.filter(filter), (row) => rows[row].id);
const where = (passes) => rows.filter(passes).map(({ id }) => id);

const TERMS = [
  ['pass@1>0.5', (row) => row.metrics['pass@1'] > 0.5],
  ['"pass rate" >= 1', (row) => row.metrics['pass rate'] >= 1],
  ["'metrics.pass rate'=0", (row) => row.metrics['pass rate'] === 0],
  ['judge:score>1', (row) => row.metrics['judge:score'] > 1],
  ['acc(top1)=1', (row) => row.metrics['acc(top1)'] === 1],
  ['1st<9', (row) => row.metrics['1st'] < 9],
  ['reward==1', (row) => row.reward === 1],
  ['reward != 1', (row) => row.reward !== 1],
  ['reward>−1e-3', (row) => row.reward !== null],
  ['reward:0,none', (row) => !row.reward],
  ['step:3,4', (row) => row.step === 3 || row.step === 4],
  ['step!=..1,5..', (row) => row.step > 1 && row.step < 5],
  ['truncated:Yes', (row) => row.truncated],
  ["task='x'", (row) => row.task === 'x'],
  ['task=“x y”', (row) => row.task === 'x y'],
  ['task=‘x’,"x y"', (row) => row.task === 'x' || row.task === 'x y'],
  ['task:F(x)', (row) => row.task === 'f(x)'],
  ["task=it's", (row) => row.task === "it's"],
  ['task:a,b', (row) => row.task === 'a,b'],
  ['task=<eos>', (row) => row.task === '<eos>'],
  ['12:30', (row) => row.task === '12:30'],
  ['turns', (row) => row.outcome !== null],
  ['finding=gibberish', (row) => row.rules.includes('gibberish')],
  ['finding:mask', (row) => row.rules.length > 0],
  ...TASKS.map((task) => [`task=${quoted(task)}`, (row) => row.task === task]),
];

test.each([
  ...TERMS,
  ['step:1 and reward=0', (row) => row.step === 1 && row.reward === 0],
  ['step:1&&reward=0||step:2', (row) => (row.step === 1 && row.reward === 0) || row.step === 2],
  ['step:2 OR step:1 reward=0', (row) => (row.step === 1 && row.reward === 0) || row.step === 2],
])('%s', (filter, passes) => {
  expect(where(passes).length % rows.length).toBeGreaterThan(0);
  expect(kept(filter)).toEqual(where(passes));
});

test.each([
  ['reward:abc', '"reward:abc" needs a number after :, not "abc"'],
  ['truncated:ture', '"truncated:ture" needs true or false, not "ture"'],
  ['step:20..10', '"step:20..10" has a range that runs backwards: write 10..20'],
  ['reward=>0.5', '"reward=>0.5" has no operator "=>"'],
  ['reward:>0.5', 'has no operator ":>"'],
  ['reward<>1', 'has no operator "<>"'],
  ['reward > = 1', '"reward > ="'],
  ['reward<0,5', '"reward<0,5" needs a number without commas'],
  ['tokens:1,000', '"tokens:1,000" needs a number without commas'],
  ['step:3, 4', '"step:3," needs a value on each side'],
  ['step:1..2..3', 'not "2..3"'],
  ['step:1-3', 'not "1-3"'],
  ['step:1 .. 3', '".." is not a term'],
  ['0<reward<1', 'There is no column "0"'],
  ['pass@2>0', 'There is no column "pass@2"'],
  ['lable:good', 'There is no column "lable"'],
  ['text>3', '"text>3" cannot use >'],
  ['text~wait', 'needs a pattern between slashes'],
  ['text~/wait', 'has no closing slash'],
  ['text~/wait/x', 'needs a space before x'],
  ['task~/x/', 'cannot use ~'],
  ['task>3', '"task>3" cannot use >'],
  ['truncated>0', '"truncated>0" cannot use >'],
  ['task:x*', '"task:x*" matches nothing'],
  ['task=~x', '"task=~x" matches nothing'],
  ['finding:mask-shiftd', 'not "mask-shiftd"'],
  ['not truncated', '"truncated" is a column, and needs an operator and a value, as in truncated:true'],
  ['reward 0.5', '"reward" is a column'],
  ['x & step:1', '"&" is not a term'],
  ['task: step:1', '"task:" needs a value'],
  ['task="x', '“"x” has no closing quote'],
  ['task="x"y', '“task="x"y” needs a space'],
  ['(x or y', '"(x or y" has no closing bracket'],
  ['x or', '"or" needs a term after it'],
  ['x and or y', '"or" needs a term before it'],
  ['x )', '")" needs a term before it'],
  ['()', '"(" needs a term after it'],
  ['('.repeat(9999), 'nested too deeply'],
])('mistake %# is refused', (filter, message) => {
  expect(() => kept(`step>=0 ${filter}`)).toThrow(message);
});

const { filter: anyFilter } = fc.letrec((tie) => {
  const joined = (words, holds) =>
    fc
      .tuple(tie('filter'), fc.constantFrom(...words), tie('filter'))
      .map(([[left, isLeft], word, [right, isRight]]) => [
        `(${left}${word}${right})`,
        (row) => holds(isLeft(row), isRight(row)),
      ]);
  return {
    filter: fc.oneof(
      { maxDepth: 4 },
      fc.constantFrom(...TERMS),
      joined([' ', ' and ', ' AND ', '&&', ' && '], (left, right) => left && right),
      joined([' or ', '||', '  Or '], (left, right) => left || right),
      fc
        .tuple(fc.constantFrom('-', 'not ', '!'), tie('filter'))
        .map(([word, [text, holds]]) => [word + text, (row) => !holds(row)]),
    ),
  };
});

test('any combination of terms keeps the rows that it describes, also after a term is added', () => {
  const property = fc.property(anyFilter, anyFilter, ([left, isLeft], [right, isRight]) => {
    const either = `${left} or ${right}`;
    expect(kept(either)).toEqual(where((row) => isLeft(row) || isRight(row)));
    expect(kept(withTerm(either, 'id', 'id:t1'))).toEqual(
      where((row) => (isLeft(row) || isRight(row)) && row.id.startsWith('t1')),
    );
  });
  fc.assert(property, { seed: 14, numRuns: 500 });
});

test('any text is either read, or refused by quoting a part of it', () => {
  const pieces = fc.constantFrom(...'step task ok or not x 1 .. none && ( ) " \' “ , : = < ! - \\'.split(' '), ' ');
  const property = fc.property(fc.array(pieces, { maxLength: 9 }), (parts) => {
    const filter = parts.join('');
    expect(withTerm(filter, 'id', 'id:t1')).toMatch(/id:t1$/);
    try {
      kept(filter);
    } catch (error) {
      expect(error).toBeInstanceOf(ShapeError);
      const [, part] = /^“(.*)” /.exec(error.message) ?? /"(.*?)"[ .]/.exec(error.message);
      expect(filter.replace(/["'“\\]/g, '')).toContain(part.replace(/["'“\\]/g, ''));
    }
  });
  fc.assert(property, { seed: 14, numRuns: 5000 });
});

test('a term replaces only the parts that are about its column alone', () => {
  expect(withTerm('(step:1 or step:2) and -step:3 (step:4 or x)', 'step', 'step:9')).toBe('(step:4 or x) step:9');
  expect(withTerm('step:1 or step:2', 'step', undefined)).toBe('');
});
