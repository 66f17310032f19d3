import { expect, test } from 'vitest';
import { exampleLines } from '../../testing/fixtures';
import { RECORDS } from '../../testing/records';
import { summarise, summariseOutline } from '../trace/summary';
import { IMPORTERS } from './importers';
import { importJson } from './json-record';

const grid = [1, 0.1, 2 ** 40, null];
const call = { id: 'c', type: 'function', function: { name: 'plot', arguments: { grid } } };
const LINES = Object.entries({
  ...RECORDS,
  ...Object.fromEntries(exampleLines().map((line, position) => [`example ${position}`, JSON.parse(line)])),
  'arrays that are not tokens': {
    ...RECORDS.minimal,
    messages: [
      { role: 'assistant', content: '', tool_calls: [call] },
      { role: 'assistant', content: 'Two' },
    ],
    tools: [{ name: 'plot', parameters: { enum: grid } }],
    sampling: { stop_token_ids: [1, 2, 3] },
    info: { grid, rows: [grid, [], [[1]]] },
  },
  'a mask of the wrong length': { ...RECORDS.minimal, mask: [0, 0, 1, 1, 0] },
  'no mask': { token_ids: [1, 2, 3, 4] },
}).map(([name, record]) => [name, Buffer.from(JSON.stringify(record))]);

const parsed = (line) => importJson(line, 'line-1', IMPORTERS, { shortestLifted: Infinity });
const lifted = (line, outline) => importJson(line, 'line-1', IMPORTERS, { shortestLifted: 2, outline });

test.each(LINES)('columns give the traces of a full parse: %s', (_name, line) => {
  expect(structuredClone(lifted(line, false))).toEqual(structuredClone(parsed(line)));
});

test.each(LINES)('what an outline says of a row is what a full parse says: %s', (_name, line) => {
  const { traces, isOutline } = lifted(line, true);
  const unread = ['tokens', 'sampled', 'meanLogprob', 'mismatch', 'advantage', 'forks'];
  const rows = traces.map((trace) => {
    const { problems: _problems, ...row } = (isOutline ? summariseOutline : summarise)(trace);
    return Object.fromEntries(Object.entries(row).filter(([name, cell]) => cell !== null || !unread.includes(name)));
  });
  expect(parsed(line).traces.map(summarise)).toMatchObject(rows);
});

test.each(['minimal', 'slime', 'nemo-rl', 'nemo-gym', 'verifiers-v0', 'atif', 'prime-rl-token-export', 'example 0'])(
  'an outline leaves the tokens of %s unread',
  (format) => expect(lifted(Object.fromEntries(LINES)[format], true).isOutline).toBe(true),
);
