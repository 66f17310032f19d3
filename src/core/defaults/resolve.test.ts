import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { engineOf } from '../engines';
import { candidateResults } from '../sampling/candidates';
import { runSampler } from '../sampling/sampler';
import { compareEffective, withProbe } from './effective';
import { offeredEstimates, pinValues } from './pin';
import { predict } from './prediction';
import { resolveSampling } from './resolve';

const QWEN = { temperature: 0.6, top_p: 0.95, top_k: 20 };
const on = (server, inputs = {}) => predict({ server, model_generation_config: QWEN, ...inputs }).effective;
const live = (id, more) => resolveSampling({ engine: engineOf(id), route: 'chat', request: {}, launch: {}, ...more });

describe('layers', () => {
  test('a value lists what it beat, and why a layer did not count', () => {
    const server_config = { override_generation_config: { temperature: 0.2 }, generation_config: 'vllm' };
    expect(on('vllm', { server_config, request: { temperature: 0 } }).fields.temperature).toMatchObject({
      value: 0,
      evidence: 'sent',
      beaten: [
        { source: 'server_override', value: 0.2 },
        { source: 'model_config', value: 0.6, ignored: 'not read while generation_config is vllm' },
        { source: 'builtin', value: 1 },
      ],
    });
  });

  test.each([
    ['vllm', { server_config: { override_generation_config: { top_k: null } } }, 'top_k', 0, 'builtin'],
    ['vllm', { request: { max_tokens: 5, max_completion_tokens: 9 } }, 'max_tokens', 9, 'request'],
    [
      'vllm',
      {
        server_config: { generation_config: 'path', path_generation_config: { max_new_tokens: 64 } },
        request: { max_tokens: 99 },
      },
      'max_tokens',
      64,
      'server_config_path',
    ],
    [
      'vllm',
      { server_config: { max_model_len: 100 }, model_generation_config: { max_new_tokens: 2048 }, prompt_tokens: 90 },
      'max_tokens',
      10,
      'context_limit',
    ],
    ['vllm', { endpoint: 'messages', request: { min_p: 0.3 } }, 'min_p', 0, 'builtin'],
    [
      'sglang',
      { endpoint: 'generate', server_config: { preferred_sampling_params: { temperature: 0.3 } } },
      'temperature',
      0.3,
      'server_preferred',
    ],
    ['sglang', { endpoint: 'generate' }, 'max_tokens', 128, 'builtin'],
    [
      'smg_grpc',
      { server_config: { backend: 'sglang', preferred_sampling_params: { min_p: 0.1 } } },
      'min_p',
      0.1,
      'server_preferred',
    ],
    ['llamacpp', { request: { temperature: 'hot' } }, 'temperature', 0.6, 'model_config'],
    ['llamacpp', { request: { repeat_penalty: 1.3 } }, 'repetition_penalty', 1.3, 'request'],
    [
      'llamacpp',
      { server_config: { flags: { max_tokens: 8 } }, request: { max_tokens: 50 } },
      'max_tokens',
      50,
      'request',
    ],
    ['areal', { request: { top_p: 0 } }, 'top_p', 1, 'builtin'],
    ['areal', { request: { top_k: 5 } }, 'top_k', 0, 'builtin'],
    ['areal', {}, 'max_tokens', 512, 'builtin'],
  ])('%s with %j', (server, inputs, field, value, source) => {
    expect(on(server, inputs).fields[field]).toMatchObject({ value, source });
  });

  test.each([
    ['vllm', { top_p: 0 }, 'On vLLM, top_p must be above 0 and at most 1, but is 0.'],
    ['vllm', { temperature: 'hot' }, 'temperature must be a number, not a string.'],
    ['trtllm', { top_k: -1 }, 'On TensorRT-LLM, top_k must be at least 0, but is -1. Send 0 to turn it off.'],
    ['sglang', { top_k: -2 }, 'On SGLang, top_k must be at least -1, but is -2. Send -1 to turn it off.'],
    ['trtllm', { min_p: null }, 'TensorRT-LLM refuses null for min_p; leave the field out instead.'],
  ])('%s refuses %j', (server, request, reason) => {
    expect(on(server, { request }).rejected).toEqual({ field: Object.keys(request)[0], reason });
  });
});

describe('a live server', () => {
  test('without its model file, what the file could decide is unknown and the rest is predicted', () => {
    const { temperature, presence_penalty } = live('vllm').fields;
    expect([temperature.value, temperature.evidence, presence_penalty.evidence]).toEqual([
      undefined,
      'unknown',
      'predicted',
    ]);
  });

  test('a reported value names a layer only as far as the evidence goes', () => {
    const report = { route: '/props', values: { temperature: 0.2, top_k: 40 } };
    expect(live('llama.cpp', { report }).fields).toMatchObject({
      temperature: { source: 'server', evidence: 'reported' },
      top_k: { source: 'builtin', sourceIsGuess: true },
    });
    expect(live('llama.cpp', { report, modelFile: QWEN }).fields).toMatchObject({
      temperature: { source: 'server_flag' },
      top_k: { source: 'server_flag' },
    });
  });

  test('a probe fills what is unknown, refutes a prediction, and leaves a sent value alone', () => {
    const fields = {
      temperature: { low: 0.9, high: 1.1, value: 1, method: 'a' },
      top_p: { low: 0.9, method: 'b' },
      top_k: { low: 1, high: 1, value: 1, method: 'c' },
      min_p: { method: 'd' },
    };
    expect(withProbe(live('vllm', { modelFile: QWEN, request: { top_k: 7 } }), { fields }).fields).toMatchObject({
      temperature: {
        value: 1,
        evidence: 'inferred',
        beaten: [{ value: 0.6, ignored: expect.any(String) }, { value: 1 }],
      },
      top_p: { value: 0.95, evidence: 'predicted' },
      top_k: { value: 7, evidence: 'sent' },
    });
    expect(withProbe(live('generic'), { fields }).fields).toMatchObject({
      top_p: { value: undefined, low: 0.9, evidence: 'inferred' },
      min_p: { value: undefined, evidence: 'unknown' },
    });
  });
});

test('differences come first, and the two spellings of "off" are none', () => {
  const empty = { model_generation_config: {} };
  const rows = compareEffective([
    on('vllm', empty),
    on('sglang', { ...empty, request: { min_p: 0.1, chat_template_kwargs: { a: 1 } } }),
  ]);
  expect(rows.slice(0, 3).map(({ name, verdict }) => [name, verdict])).toEqual([
    ['min_p', 'differs'],
    ['a', 'differs'],
    ['temperature', 'same'],
  ]);
});

test('nothing agrees with a server that gave no answer', () => {
  const sent = on('vllm', { request: { chat_template_kwargs: { a: 1 } } });
  const verdicts = (...columns) => new Set(compareEffective(columns).map(({ verdict }) => verdict));
  expect(verdicts(sent, sent)).toEqual(new Set(['same']));
  expect(verdicts(sent, sent, undefined)).toEqual(new Set(['unsure']));
  expect(verdicts(undefined, undefined)).toEqual(new Set(['unsure']));
});

const PROBE = {
  fields: {
    temperature: { low: 1.2, high: 1.4, value: 1.31, method: 'a' },
    top_p: { low: 0.8, high: 0.84, method: 'b' },
    top_k: { low: 100, method: 'c' },
    min_p: { method: 'd' },
  },
};

test('a reported value that the probe rules out is in dispute, and agrees with nothing', () => {
  const reported = live('llama.cpp', { report: { route: '/props', values: { temperature: 0.6, top_p: 0.82 } } });
  const probed = withProbe(reported, PROBE);
  expect(probed.fields.temperature).toMatchObject({ value: 0.6, disputedBy: { low: 1.2, high: 1.4 } });
  expect(probed.fields.top_p.disputedBy).toBeUndefined();
  expect(compareEffective([reported, probed]).find(({ name }) => name === 'temperature').verdict).toBe('unsure');
  expect(offeredEstimates(probed)[0]).toMatchObject({ field: 'temperature', value: 1.31, recommended: false });
});

describe('pinning', () => {
  test("it offers a probe's estimates, and writes only those that are chosen", () => {
    const probed = withProbe(live('generic'), PROBE);
    const offers = offeredEstimates(probed);
    expect(Object.fromEntries(offers.map(({ field, value, recommended }) => [field, [value, recommended]]))).toEqual({
      temperature: [1.31, true],
      top_p: [0.82, true],
      top_k: [0, false],
    });
    expect(pinValues(probed, on('sglang'), offers).fields).toEqual({ temperature: 1.31, top_p: 0.82, top_k: -1 });
    expect(pinValues(probed, on('sglang'), []).fields).toEqual({});
  });

  test('it warns of a sampler that the target does not run', () => {
    const skipped = { fields: ['top_k'], by: 'server_flag', reason: '' };
    const target = live('llama.cpp', { report: { route: '/props', values: {}, skipped } });
    expect(pinValues(on('vllm'), target).warnings).toContain(
      "This server's samplers leave out top_k, so 20 cannot be set.",
    );
  });

  const pin = (source, server) => pinValues(source, on(server));

  test.each(['vllm', 'sglang', 'trtllm', 'llamacpp', 'smg_grpc'])(
    '%s takes every pinned request and then has the same values',
    (server) => {
      for (const source of [
        on('trtllm'),
        on('sglang', { server_config: { sampling_defaults: 'openai' } }),
        on('llamacpp', { request: { repeat_penalty: 1.2 } }),
      ]) {
        const pinned = on(server, { request: pin(source, server).fields });
        expect(pinned.rejected).toBeUndefined();
        expect(compareEffective([source, pinned]).filter(({ verdict }) => verdict !== 'same')).toEqual([]);
      }
    },
  );

  test('it warns of order only where the values make it matter, and of dropped fields', () => {
    expect(pin(on('vllm'), 'llamacpp').warnings).toEqual([expect.stringContaining('applies top_p before temperature')]);
    expect(pin(on('vllm'), 'sglang').warnings).toEqual([expect.stringContaining('applies top_p before top_k')]);
    expect(pin(on('trtllm'), 'llamacpp').warnings).toEqual([]);
    expect(pin(on('vllm'), 'areal').warnings).toContain('AReaL drops top_k, so 20 cannot be set.');
  });
});

describe('the sampler', () => {
  const logs = (...chances) => chances.map(Math.log);
  const settings = (change) => ({ temperature: 1, top_k: 0, top_p: 1, min_p: 0, ...change });
  const orderOf = (id) => engineOf(id).sampling.order;
  const keptBy = (change) =>
    ['vllm', 'sglang', 'llama.cpp'].map(
      (id) => runSampler(logs(0.5, 0.3, 0.15, 0.05), settings(change), orderOf(id)).kept,
    );

  test('equal numbers keep different tokens', () => {
    expect(keptBy({ top_k: 2, top_p: 0.6 })).toEqual([1, 2, 1]);
    expect(keptBy({ temperature: 0.5, min_p: 0.2 })).toEqual([2, 2, 3]);
    expect(keptBy({ temperature: 0 })).toEqual([1, 1, 1]);
  });

  test('a tail acts as its tokens would, if they were listed', () => {
    const changes = fc.record({
      temperature: fc.constantFrom(0.3, 1, 2),
      top_k: fc.nat(12),
      top_p: fc.constantFrom(0.31, 0.83, 0.97, 1),
      min_p: fc.constantFrom(0, 0.013, 0.3),
    });
    fc.assert(
      fc.property(changes, fc.constantFrom('vllm', 'sglang', 'llama.cpp'), (change, id) => {
        const folded = runSampler(logs(0.5, 0.3), change, orderOf(id), { logprob: Math.log(0.025), count: 8 });
        const listed = runSampler(logs(0.5, 0.3, ...Array(8).fill(0.025)), change, orderOf(id));
        expect(folded.cuts).toEqual(listed.cuts);
        expect(folded.probabilities[1]).toBeCloseTo(listed.probabilities[1], 10);
      }),
      { seed: 1 },
    );
  });

  test('a result that hangs on the unseen tail is not stated', () => {
    const verdicts = (id) =>
      candidateResults(logs(0.5, 0.2), settings({ temperature: 2, top_p: 0.3 }), orderOf(id)).map(
        ({ verdict }) => verdict,
      );
    expect(verdicts('vllm')).toEqual(['kept', 'unsure', 'unsure']);
    expect(verdicts('llama.cpp')).toEqual(['kept', 'cut', 'cut']);
  });
});
