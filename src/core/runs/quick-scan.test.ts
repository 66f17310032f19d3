import fc from 'fast-check';
import { expect, test } from 'vitest';
import { exampleLines } from '../../testing/fixtures';
import { importRecord } from '../formats';
import { quickScan, scannedFrom } from './quick-scan';

const latin1 = (bytes) => Buffer.from(bytes).toString('latin1');
const same = (trace) => trace;
const withoutTokenFigures = ({ rows, traceless }) => ({
  traceless,
  rows: rows.map(({ summary: { tokens, sampled, meanLogprob, advantage, mismatch, problems, ...rest }, trace }) => ({
    ...rest,
    model: trace.model,
  })),
});

const awkward = fc.string({
  unit: fc.constantFrom(
    '"token_ids":[1,',
    '"mask": [true',
    '},"sampled":true',
    '"message":{',
    ']',
    '[',
    '\\',
    '"',
    'é',
    '鱻',
    '🦩',
    '\u2028',
    'NaN',
    'x'.repeat(29),
  ),
  maxLength: 5,
});
const awkwardValue = fc.oneof(awkward, fc.constantFrom([1, [2]], [1, ']'], [], [[1], [2]], { mask: [1, 2] }));
const asPython = (json) =>
  json
    .replace(/"(?:[^"\\]|\\.)*"|[:,]/g, (token) => (token.length === 1 ? `${token} ` : token))
    .replace(/[^\0-\x7f]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);

test('the quick scan gives the rows of a full parse, or declines', () => {
  let accepted = 0;
  const change = fc.record({
    line: fc.constantFrom(...exampleLines()),
    text: awkward,
    name: fc.option(awkward),
    metric: awkward,
    data: awkwardValue,
    parent: fc.constantFrom(undefined, 0, 1, 99, -1, 0.5),
    bare: fc.boolean(),
    python: fc.boolean(),
    error: fc.boolean(),
  });
  const property = fc.property(change, ({ line, text, name, metric, data, parent, bare, python, error }) => {
    const episode = JSON.parse(line);
    episode.task.data = { name, prompt: text, logprobs: data, [text]: data, message: name ? undefined : { data } };
    for (const trace of episode.traces) {
      trace.metrics = { [metric]: 1 };
      trace.nodes[0].message.content = text;
      Object.assign(trace.nodes.at(-1), parent === undefined ? {} : { parent });
      if (error) trace.calls.push({ error: { type: text }, finish_reason: 'length' });
    }
    const json = JSON.stringify((bare && episode.traces[0]) || episode);
    const bytes = Buffer.from(python ? asPython(json) : json);
    const full = withoutTokenFigures(scannedFrom(importRecord(bytes, 'id'), same));
    for (const platform of [{}, { latin1 }]) {
      const quick = quickScan(bytes, 'id', same, platform);
      if (quick) expect(withoutTokenFigures(quick)).toEqual(full);
      accepted += Number(quick !== undefined);
    }
  });
  fc.assert(property, { seed: 4, numRuns: 400 });
  expect(accepted).toBeGreaterThan(500);
});

test('it claims no token figure that it did not read', () => {
  expect(quickScan(Buffer.from(exampleLines()[0]), 'id', same, {})).toMatchObject({
    measured: false,
    rows: [{ summary: { tokens: null, sampled: null, meanLogprob: null } }],
  });
});
