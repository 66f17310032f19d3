import { describe, test } from 'vitest';
import { probeBudget, probeSampling } from '../../core/probe';
import { chat } from '../../core/protocols';
import { launchLlama } from '../../testing/processes';
import { missedFields } from '../../testing/simulated-sampler';

/** Each probe has a server to itself, so that its seeded replies are the same in every run. */
async function probeLlama(flags, engine) {
  const server = await launchLlama(flags);
  // The probe can reach the generating route and no other.
  const send = async (body) => {
    const response = await fetch(server.url + chat.path, { method: 'POST', body: JSON.stringify(body) });
    return { status: response.status, json: await response.json() };
  };
  try {
    const result = await probeSampling({ engine, protocol: chat.id, base: { model: 'tiny-qwen3' }, send }, {});
    if (process.env.PROBE_FIGURES) console.log(flags.join(' '), engine, JSON.stringify(result));
    return result;
  } finally {
    await server.stop();
  }
}

const MODEL_FILE = { temperature: 0.6, top_k: 20, top_p: 0.95, min_p: 0.05 };
const width = ({ low, high }) => high - low;

describe.concurrent('probing llama-server', { timeout: 300_000 }, () => {
  test('bounds the defaults from raw logprobs alone', async ({ expect }) => {
    const result = await probeLlama([], 'generic');
    expect(missedFields(result, MODEL_FILE)).toEqual([]);
    expect(result.logprobs).toBe('raw');
    expect(Math.abs(result.fields.temperature.value - MODEL_FILE.temperature)).toBeLessThanOrEqual(0.1);
    expect(result.fields.top_k.low).toBeGreaterThan(10);
    expect(result.fields.top_p.low).toBeGreaterThan(0.85);
    expect(result.fields.min_p.high).toBeLessThan(0.1);
    expect(result.spent.tokens).toBeLessThanOrEqual(probeBudget('generic', 'chat').tokens);
  });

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
