import { describe, test } from 'vitest';
import { probeBudget } from '../../core/probe';
import { MODEL_FILE, probeLlama } from '../../testing/llama-probe';
import { missedFields } from '../../testing/simulated-sampler';

describe('probing llama-server', { timeout: 300_000 }, () => {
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
});
