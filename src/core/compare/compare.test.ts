import fc from 'fast-check';
import { expect, test } from 'vitest';
import * as z from 'zod/mini';
import { capture, modelCalls, receive } from '../../testing/captures';
import { predict } from '../defaults/prediction';
import { tokensCodec } from '../trace/tokens-json';
import { comparisonMarkdown } from './markdown';
import { prefixTree } from './prefix-tree';
import { alignOutputs, measure, sampleOf } from './samples';
import { diffSequences } from './token-diff';

const sequences = fc.array(fc.nat(2), { maxLength: 12 });
const run = (ids, words) => ({ ids: Int32Array.from(ids), pieces: words?.map((word) => Buffer.from(word)) });

test('hunks cover both sides in order, and equal ones are equal', () => {
  fc.assert(
    fc.property(sequences, sequences, (left, right) => {
      const hunks = diffSequences(left, right);
      expect(hunks.flatMap((hunk) => left.slice(...hunk.left))).toEqual(left);
      expect(hunks.flatMap((hunk) => right.slice(...hunk.right))).toEqual(right);
      for (const hunk of hunks.filter(({ same }) => same))
        expect(left.slice(...hunk.left)).toEqual(right.slice(...hunk.right));
    }),
    { seed: 1 },
  );
});

test('sequences with nothing in common are one replaced stretch between their ends', () => {
  const side = (from) => [1, ...Array.from({ length: 3000 }, (_, step) => from + step), 2];
  expect(diffSequences(side(10), side(5000)).map(({ same, left }) => [same, left])).toEqual([
    [true, [0, 1]],
    [false, [1, 3001]],
    [true, [3001, 3002]],
  ]);
});

test('each path of the prefix tree spells one sample', () => {
  fc.assert(
    fc.property(fc.array(sequences, { minLength: 1, maxLength: 8 }), (all) => {
      const spelled = [];
      const walk = (node, before) => {
        const path = [...before, ...all[node.members[0]].slice(node.start, node.end)];
        for (const member of node.ending) spelled[member] = path;
        for (const child of node.children) walk(child, path);
      };
      walk(prefixTree(all), []);
      expect(spelled).toEqual(all);
    }),
    { seed: 1 },
  );
});

const sharedLength = (runs) => alignOutputs(runs.map((tokens) => ({ text: '', tokens }))).difference.offset;

test('outputs align by id, and by text across vocabularies', () => {
  expect(sharedLength([run([1, 2], ['a', '\ufffd']), run([1, 3], ['a', '\ufffd'])])).toBe(1);
  expect(sharedLength([run([1, 2, 3], ['a', 'b', 'c']), run([7, 8, 9], ['a', 'b', 'x'])])).toBe(2);
});

test('the tokens of every capture survive saving', () => {
  const runs = modelCalls().flatMap(
    (each) => sampleOf(receive(typeof each === 'string' ? capture(each) : each)).tokens ?? [],
  );
  expect(runs.length).toBeGreaterThan(20);
  for (const tokens of runs) {
    const back = z.decode(tokensCodec, JSON.parse(JSON.stringify(z.encode(tokensCodec, tokens))));
    expect([back.ids, back.logprobs, back.missing?.count]).toEqual([
      tokens.ids,
      tokens.logprobs,
      tokens.missing?.count,
    ]);
    expect(back.pieces?.map((piece) => piece && [...piece])).toEqual(
      tokens.pieces?.map((piece) => piece && [...piece]),
    );
  }
});

test('only finished samples are measured, and a missing logprob is not zero', () => {
  const tokens = { ids: Int32Array.of(1, 2, 3), logprobs: Float64Array.of(-1, Number.NaN, -9999) };
  const samples = [
    { state: 'done', text: 'a', tokens, length: 3 },
    { state: 'done', text: 'a', tokens, length: 3 },
    { state: 'stopped', text: 'b', length: 1 },
  ];
  expect(measure(samples)).toMatchObject({ finished: 2, lengths: [3, 3], meanLogprobs: [-1, -1], distinct: 1 });
});

test('outside text stays text in Markdown', () => {
  const { effective } = predict({ server: 'vllm' });
  const markdown = comparisonMarkdown('![x](y)', [
    { title: 'a|b', effective, samples: [{ state: 'done', text: '```\n# no' }] },
  ]);
  expect(markdown).toContain('### \\!\\[x\\](y)');
  expect(markdown).toContain('|  | a\\|b |');
  expect(markdown).toContain('````text\n```\n# no\n````');
});

test('Markdown does not pass a row as agreed while a server is down', () => {
  const markdown = comparisonMarkdown('t', [
    { title: 'A', effective: predict({ server: 'vllm' }).effective, samples: [], remarks: ['Asked today.'] },
    { title: 'B', problem: 'Refused.', samples: [] },
  ]);
  expect(markdown).toContain('| temperature (cannot tell) | 1 (built-in, predicted) | — |');
  expect(markdown).toContain('**A**: Asked today.');
});
