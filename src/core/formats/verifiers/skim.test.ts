import fc from 'fast-check';
import { expect, test } from 'vitest';
import { exampleLines } from '../../../testing/fixtures';
import { findBytes } from '../../support/bytes';
import { summarise } from '../../trace/summary';
import { importRecord } from '..';
import { verifiersEpisode } from './episode';

const withoutTokenFigures = ({ traces, emptyEpisode }) => ({
  traceless: emptyEpisode !== undefined,
  rows: (emptyEpisode ? [emptyEpisode] : traces).map((trace) => {
    const { tokens, sampled, meanLogprob, advantage, mismatch, problems, ...rest } = summarise(trace);
    return { ...rest, model: trace.model };
  }),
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

test('skimming gives the rows of a full parse, or declines', () => {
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
    const skimmed = verifiersEpisode.skim(bytes, 'id', findBytes);
    if (skimmed) expect(withoutTokenFigures(skimmed)).toEqual(withoutTokenFigures(importRecord(bytes, 'id')));
    accepted += Number(skimmed !== undefined);
  });
  fc.assert(property, { seed: 4, numRuns: 800 });
  expect(accepted).toBeGreaterThan(500);
});
