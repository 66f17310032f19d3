import { expect, test } from 'vitest';
import { Sequence } from '../../../core/trace/sequence';
import { exampleTrace } from '../../../testing/fixtures';
import { LOGPROB, MISMATCH, scalesFor } from '../tokens/scales';
import { columnsOf, extentOf, tokenOf } from './columns';

const example = exampleTrace('bpe_drift');

/** One node, whose first `prompt` tokens were not sampled. */
function sequenceOf(values, prompt = 0, more = {}) {
  const { length } = values.logprobs;
  const mask = new Uint8Array(length).fill(1, prompt);
  const node = { ...example.nodes[0], tokenIds: new Int32Array(length), mask, values, ...more };
  return Sequence.ofBranch({ ...example, nodes: [node] }, 0);
}
const plot = (sequence, scale, most) => columnsOf(sequence, scale, { start: 0, end: sequence.length }, most);

test('one spike either way and one missing value survive among 128k tokens', () => {
  const logprobs = new Float32Array(128_000).fill(-4);
  const trainerLogprobs = logprobs.slice();
  trainerLogprobs[70_001] = -10;
  trainerLogprobs[70_002] = -2;
  trainerLogprobs[127_999] = Number.NEGATIVE_INFINITY;
  const columns = plot(sequenceOf({ logprobs, trainerLogprobs }), MISMATCH, 333.5);
  expect(columns).toHaveLength(333);
  expect(columns.map(({ start }) => start).concat(128_000)).toEqual([0, ...columns.map(({ end }) => end)]);
  const spiked = columns.filter(({ values }) => values.low.value || values.high.value);
  expect(spiked).toMatchObject([{ values: { low: { value: -6 }, high: { position: 70_002, value: 2 } } }]);
  expect(spiked.map(tokenOf)).toEqual([70_001]);
  expect(columns.flatMap(({ missingAt }) => missingAt ?? [])).toEqual([127_999]);
  expect(extentOf(columns, 0.01)).toEqual([-6, 2]);
});

test('a prompt, a missing value and a zero are three things', () => {
  const logprobs = Float32Array.of(Number.NaN, Number.NaN, -9999, 0);
  const columns = plot(sequenceOf({ logprobs }, 1), LOGPROB, 100);
  expect(columns.map(({ values, missingAt }) => [values?.mean, missingAt])).toEqual([
    [undefined, undefined],
    [undefined, 1],
    [undefined, 2],
    [0, undefined],
  ]);
});

test('neither rounding nor an infinite value sets the axis', () => {
  const values = { logprobs: Float32Array.of(-1, -1), trainerLogprobs: Float32Array.of(-1.00001, Infinity) };
  expect(extentOf(plot(sequenceOf(values), MISMATCH, 100), 0.01)).toEqual([-0.01, 0.01]);
});

test('weight versions rise in order, also where they share a colour', () => {
  const versions = ['7', '8', '9', '10', '11', '12', '13', '14'];
  const weightVersions = versions.map((version, start) => ({ version, start, end: start + 1 }));
  const sequence = sequenceOf({ logprobs: new Float32Array(8) }, 0, { weightVersions });
  const scale = scalesFor(sequence.trace, 0).find(({ id }) => id === 'version');
  expect(plot(sequence, scale, 100).map(({ values }) => values.mean)).toEqual([1, 2, 3, 4, 5, 6, 7, 8]);
  expect(scale.names).toEqual(versions);
  expect(versions.map((_, offset) => scale.binAt(sequence.spans[0], offset))).toEqual([5, 5, 5, 4, 3, 2, 1, 0]);
});
