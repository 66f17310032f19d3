import { expect, test } from 'vitest';
import { missedFields, ORDERS, simulatedSampler, variedDefaults } from '../../testing/simulated-sampler';
import { probeBudget, probeSampling } from '.';
import { largest, median } from './estimate';

async function probeMany(runs, server) {
  const results = [];
  for (let seed = 1; seed <= runs; seed++) {
    const defaults = variedDefaults(seed);
    const order = Object.values(ORDERS)[Math.floor(seed / 3) % 3];
    const { send } = simulatedSampler({ seed, defaults, order, ...server });
    const result = await probeSampling({ engine: 'generic', protocol: 'chat', base: {}, send }, {});
    results.push({ ...result, defaults, covered: !missedFields(result, defaults, ['top_k', 'top_p', 'min_p']).length });
  }
  return results;
}

const isBracketed = ({ low, high }) => low !== undefined && high !== undefined;
const share = (items, holds) => items.filter(holds).length / items.length;

test.each([
  ['raw', 0.1],
  ['processed', 0.02],
])(
  '%s logprobs: all four intervals hold in 90 of 100 runs, and temperature is within %s',
  { timeout: 240_000 },
  async (logprobs, most) => {
    const results = await probeMany(100, { logprobs });
    const errors = results.map(({ fields, defaults }) => Math.abs(fields.temperature.value - defaults.temperature));
    const bracketed = (field, isOn) =>
      share(
        results.filter(({ defaults }) => isOn(defaults[field])),
        ({ fields }) => isBracketed(fields[field]),
      );
    const figures = {
      coverage: share(results, ({ covered }) => covered),
      medianError: median(errors),
      worstError: largest(errors),
      // An interval with no ends would hold every time.
      top_k: bracketed('top_k', (value) => value > 0 && value < 20),
      top_p: bracketed('top_p', (value) => value < 1),
      min_p: bracketed('min_p', (value) => value > 0),
      requests: median(results.map(({ spent }) => spent.requests)),
      tokens: median(results.map(({ spent }) => spent.tokens)),
    };
    if (process.env.PROBE_FIGURES) console.log(logprobs, figures);

    expect(new Set(results.map((result) => result.logprobs))).toEqual(new Set([logprobs]));
    expect(figures.coverage).toBeGreaterThanOrEqual(0.9);
    expect(figures.worstError).toBeLessThanOrEqual(most);
    expect(Math.min(figures.top_k, figures.min_p)).toBeGreaterThanOrEqual(0.9);
    // Samples alone cannot show a top_p that falls beyond the 20 alternatives listed.
    expect(figures.top_p).toBeGreaterThanOrEqual(logprobs === 'raw' ? 0.6 : 0.9);
    const budget = probeBudget('generic', 'chat');
    expect(largest(results.map(({ spent }) => spent.requests))).toBeLessThanOrEqual(budget.requests);
    expect(largest(results.map(({ spent }) => spent.tokens))).toBeLessThanOrEqual(budget.tokens);
  },
);
