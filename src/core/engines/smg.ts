import { FIELDS, NEUTRAL, THE_FIVE } from '../sampling/fields';
import { everywhere, type LayerRule, OPENAI_RANGES, on, valuesIn } from '../sampling/rules';
import { asArray, asString, canonicalJson, dig, isObject, tryParseJson } from '../support/json';
import { type Engine, logprobFields } from './engine';
import { generateRoutes } from './token-routes/generate';

/** The gateway fills in what a worker reported when it joined. */
const fromWorker = (...backend: string[]): Pick<LayerRule, 'reads' | 'when'> => ({
  reads: everywhere(THE_FIVE),
  when: { backend, applies_backend_defaults: [true] },
});

export const smg: Engine = {
  id: 'smg',
  label: 'SMG',
  // In HTTP mode it relays a worker's model list, so only its own routes give it away.
  recognises: async ({ ownedBy, call }) => ownedBy === 'self_hosted' || (await call('/workers')) !== undefined,
  tokenRoutes: generateRoutes('/v1/tokenize'),
  reasoningField: 'reasoning_content',
  tokenFields: (_request, alternatives) => logprobFields(Math.min(alternatives, 20)),
  exactMode:
    'Sends one non-streamed call, for every logprob. Its own Chat route has no ids; ' +
    "in HTTP mode, set the kind of server to its workers' to get them.",

  // These are the rules of gRPC mode. In HTTP mode the worker's own apply.
  sampling: {
    layers: [
      { ...fromWorker('vllm'), source: 'server_override', from: 'override_generation_config', nullErases: true },
      { ...fromWorker('sglang'), source: 'server_preferred', from: 'preferred_sampling_params' },
      { ...fromWorker('vllm', 'sglang'), source: 'model_config', from: 'model' },
      {
        source: 'builtin',
        from: { max_tokens: 2048 },
        reads: on(['chat'], ['max_tokens']),
        when: { backend: ['trtllm'] },
      },
      {
        source: 'builtin',
        from: { max_tokens: 16 },
        reads: on(['completions'], ['max_tokens']),
        when: { backend: ['trtllm'] },
      },
      { source: 'builtin', from: { ...NEUTRAL, top_k: -1 }, reads: everywhere(FIELDS) },
    ],
    switches: { backend: ['vllm', 'sglang', 'trtllm'], applies_backend_defaults: [true, false] },
    ranges: { ...OPENAI_RANGES, top_k: { min: -1, not: 0 } },
    topKOff: -1,
    // That route takes an unsigned number, so this stands in: it is larger than any vocabulary.
    topKOffInMessages: 2 ** 30,
  },

  async reportSampling(call, model) {
    const all = asArray(dig(await call('/workers'), 'workers')).filter(
      (each) => dig(each, 'worker_type') !== 'prefill',
    );
    const named = all.filter((each) => dig(each, 'model_id') === model);
    const workers = (named.length ? named : all).map((worker) => ({
      runtime: asString(dig(worker, 'runtime_type')),
      overHttp: dig(worker, 'connection_mode') === 'http',
      defaults: tryParseJson(asString(dig(worker, 'labels', 'default_sampling_params_json')) ?? ''),
    }));
    const [first] = workers;
    if (!first) return undefined;
    const unread = { route: '/workers', values: {} };
    if (new Set(workers.map(canonicalJson)).size > 1) {
      return {
        ...unread,
        follows: 'generic',
        note: 'Its workers differ, so the values depend on which one is picked.',
      };
    }
    if (first.overHttp)
      return {
        ...unread,
        follows: first.runtime === 'vllm' || first.runtime === 'sglang' ? first.runtime : 'generic',
        note: 'It relays to its workers over HTTP, so their own defaults apply.',
      };
    const backend = (['vllm', 'sglang', 'trtllm'] as const).find((name) => name === first.runtime);
    if (!isObject(first.defaults)) return { ...unread, launch: { backend, applies_backend_defaults: false } };
    const reported = valuesIn({ ...NEUTRAL, ...valuesIn(first.defaults) }, THE_FIVE);
    return { ...unread, launch: { backend }, values: reported };
  },
};
