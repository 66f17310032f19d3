import { describe, test } from 'vitest';
import { MODEL_FILE, probeLlama } from '../../testing/llama-probe';
import { missedFields } from '../../testing/simulated-sampler';

const width = ({ low, high }) => high - low;

describe.concurrent('probing llama-server', { timeout: 300_000 }, () => {
  test.for([
    ["the model file's values", [], MODEL_FILE],
    [
      'flags, under a repetition penalty',
      '--temp 1.3 --top-k 40 --top-p 0.8 --min-p 0.15 --repeat-penalty 1.3'.split(' '),
      { temperature: 1.3, top_k: 40, top_p: 0.8, min_p: 0.15 },
    ],
  ])('brackets %s closely', async ([_name, flags, truth], { expect }) => {
    const result = await probeLlama(flags, 'llama.cpp');
    expect(missedFields(result, truth)).toEqual([]);
    expect(result).toMatchObject({ logprobs: 'raw', greedy: false, fields: { top_k: { value: truth.top_k } } });
    expect(Math.abs(result.fields.temperature.value - truth.temperature)).toBeLessThanOrEqual(0.02);
    expect(width(result.fields.top_p)).toBeLessThan(0.05);
    expect(width(result.fields.min_p)).toBeLessThan(0.05);
  });

  test('gives only bounds for filters that are off', async ({ expect }) => {
    const result = await probeLlama('--temp 0.9 --top-k 0 --top-p 1 --min-p 0'.split(' '), 'llama.cpp');
    expect(missedFields(result, { temperature: 0.9, top_k: 0, top_p: 1, min_p: 0 })).toEqual([]);
    expect(Math.abs(result.fields.temperature.value - 0.9)).toBeLessThanOrEqual(0.02);
    expect(result.fields.top_k).toEqual({ low: 100, method: expect.any(String) });
    expect(result.fields.top_p.high).toBeUndefined();
    expect(result.fields.min_p.low).toBeUndefined();
  });
});
