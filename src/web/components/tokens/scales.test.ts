import { expect, test } from 'vitest';
import { exampleTrace } from '../../../testing/fixtures';
import { MISSING, scalesFor } from './scales';

const example = exampleTrace('bpe_drift');

/** A trace of one node, with one prompt token and then `sampled` others. */
function traceOf(sampled, fields) {
  const mask = new Uint8Array(sampled + 1).fill(1, 1);
  const node = { ...example.nodes[0], tokenIds: new Int32Array(sampled + 1), mask, isContent: undefined };
  return { ...example, nodes: [{ ...node, values: {}, ...fields }] };
}

/** The legend's label for each token after the prompt's, which must have none. */
function labelsIn(trace, id) {
  const scale = scalesFor(trace, 0).find((each) => each.id === id);
  const [node] = trace.nodes;
  const bins = Array.from(node.tokenIds, (_id, offset) => scale.binAt({ node, nodeId: 0 }, offset));
  const [prompt, ...labels] = bins.map((bin) => (bin === MISSING ? 'missing' : scale.bins[bin]?.label));
  expect(prompt).toBeUndefined();
  return labels;
}

const column = (values) => Float64Array.of(Number.NaN, ...values);
const labelsOf = (id, name, values, more = {}) =>
  labelsIn(traceOf(values.length, { values: { [name]: column(values), ...more } }), id);

test('a logprob falls in the bin that the legend names, and a placeholder in none', () => {
  const logprobs = [0, -0.1, -0.11, -0.7, -2.31, -4.61, -50, -9999, Number.NaN];
  expect(labelsOf('logprob', 'logprobs', logprobs).join()).toBe(
    '≈ 0,≈ 0,≤ −0.11,≤ −0.69,≤ −2.3,≤ −4.6,≤ −4.6,missing,missing',
  );
});

test('only an advantage of exactly 0 is untinted, and the two signs mirror each other', () => {
  expect(labelsOf('advantage', 'advantages', [-0.75, -0.25, -1e-9, -0, 0, 1e-9, 0.25, 0.75]).join()).toBe(
    '≤ −0.75,≤ −0.25,< 0,0,0,> 0,≥ +0.25,≥ +0.75',
  );
});

test('mismatch is the trainer minus the sampler, and is missing where either is', () => {
  const logprobs = column([-2, -2, -2, -2, -2, Number.NaN]);
  expect(labelsOf('mismatch', 'trainerLogprobs', [-3, -2.05, -2.001, -1.5, Number.NaN, -2], { logprobs }).join()).toBe(
    '≤ −1,≤ −0.01,≈ 0,≥ +0.1,missing,missing',
  );
});

test('a sampling mask is counted by sampled token, and one of no ids was not kept', () => {
  const trace = traceOf(4, { samplingMask: { counts: Int32Array.of(1, 0, 15, 64) } });
  expect(labelsIn(trace, 'survivors')).toEqual(['1', 'missing', '≥ 4', '≥ 64']);
});

test('weight versions are ordered as numbers, and the oldest share a bin', () => {
  const weightVersions = [5, 6, 7, 8, 9, 10, 11].map((version, start) => ({
    version: `v${version}`,
    start,
    end: start + 1,
  }));
  expect(labelsIn(traceOf(7, { weightVersions }), 'version').join()).toBe('v6 and older,v6 and older,v7,v8,v9,v10,v11');
});

test('a trace is offered only the scales that it has data for', () => {
  const idsFor = (values) => scalesFor(traceOf(1, { values }), 0).map(({ id }) => id);
  expect(idsFor({})).toEqual(['mask']);
  expect(idsFor({ scoredLogprobs: column([-1]) })).toEqual(['mask', 'scored']);
  expect(idsFor({ logprobs: column([-1]), trainerLogprobs: column([-1]) })).toEqual([
    'logprob',
    'mask',
    'mismatch',
    'trainer',
  ]);
});
