import { FIELDS, MODEL_FILE_FIELDS, NEUTRAL } from '../sampling/fields';
import { everywhere, type LayerRule, OPENAI_RANGES, on, type SamplingRules, valuesIn } from '../sampling/rules';
import { asArray, asString, canonicalJson, dig, isObject, tryParseJson } from '../support/json';
import { count } from '../support/words';
import { type CallRoute, type Engine, logprobFields } from './engine';
import { generateRoutes } from './token-routes/generate';
import type { EngineId } from './upstream';
import { launchOfVersion } from './vllm';

/** The gateway fills in what a worker reported when it joined. */
const fromWorker = (...backend: string[]): Pick<LayerRule, 'reads' | 'when'> => ({
  reads: everywhere(MODEL_FILE_FIELDS),
  when: { backend, applies_backend_defaults: [true] },
});

const MOST_ALTERNATIVES = 20;

/** What the gateway itself accepts, whoever samples behind it. */
const ACCEPTED = {
  ranges: { ...OPENAI_RANGES, top_k: { min: -1, not: 0 }, repetition_penalty: { above: 0, max: 2 } },
  ignoresWrongTypes: false,
  topKOff: -1,
  // That route takes an unsigned top_k, so one larger than any vocabulary stands for off.
  onRoute: { messages: { ranges: { temperature: { min: 0, max: 1 }, top_k: { min: 0 } }, topKOff: 2 ** 30 } },
} satisfies Partial<SamplingRules>;

/** The workers that sample for a model, or for any if none is listed under that name. */
async function listWorkers(call: CallRoute, model?: string) {
  const all = asArray(dig(await call('/workers'), 'workers')).filter((each) => dig(each, 'worker_type') !== 'prefill');
  const named = all.filter((each) => dig(each, 'model_id') === model);
  const listed = named.length ? named : all;
  const workers = listed.map((worker) => ({
    runtime: asString(dig(worker, 'runtime_type')),
    overHttp: dig(worker, 'connection_mode') === 'http',
    defaults: tryParseJson(asString(dig(worker, 'labels', 'default_sampling_params_json')) ?? ''),
  }));
  const alike = new Set(workers.map(canonicalJson)).size === 1;
  return { first: workers[0], size: workers.length, alike, version: dig(listed, 0, 'labels', 'version') };
}

/** The kind of server that it relays to: `generic` if that is not one known kind, and undefined in gRPC mode. */
export async function relayedKind(
  call: CallRoute,
  serverHeader: (path: string) => Promise<string | undefined>,
): Promise<EngineId | undefined> {
  const { first, alike } = await listWorkers(call);
  if (!first?.overHttp) return undefined;
  if (!alike) return 'generic';
  if (first.runtime === 'vllm' || first.runtime === 'sglang') return first.runtime;
  // SMG calls llama.cpp "generic", but relays this route with the worker's headers, even as a 404.
  return (await serverHeader('/get_server_info')) === 'llama.cpp' ? 'llama.cpp' : 'generic';
}

const relayNote = (size: number) =>
  `SMG relays to ${count(size, 'worker')} over HTTP, and does not show their defaults.` +
  (size > 1 ? ' If those differ, an unset value depends on which worker is picked.' : '');

/** A kind of server as it is met through SMG over HTTP: fields pass, but its own routes do not. */
export const behindSmg = (worker: Engine): Engine => ({
  ...worker,
  label: `${worker.label} behind SMG`,
  gateway: 'smg',
  sampling: {
    ...worker.sampling,
    ...ACCEPTED,
    // A field that the worker spells its own way passes unchecked.
    ranges: Object.fromEntries(Object.entries(ACCEPTED.ranges).filter(([field]) => !worker.spellings?.[field])),
  },
  tokenFields: (request, alternatives) => worker.tokenFields(request, Math.min(alternatives, MOST_ALTERNATIVES)),
  // Of the routes that take ids, only SGLang's is relayed.
  tokenRoutes: worker.id === 'sglang' ? smg.tokenRoutes : undefined,
  renderPrompt: undefined,
  recoverTokens: undefined,
  async reportSampling(call, model) {
    const { size, version } = await listWorkers(call, model);
    const launch = worker.id === 'vllm' ? launchOfVersion(version) : undefined;
    return size ? { route: '/workers', values: {}, launch, note: relayNote(size) } : undefined;
  },
});

export const smg: Engine<'smg'> = {
  id: 'smg',
  label: 'SMG',
  // Some releases relay a worker's model list, so that only the gateway's own routes give it away.
  recognises: async ({ ownedBy, call }) => ownedBy === 'self_hosted' || (await call('/workers')) !== undefined,
  tokenRoutes: generateRoutes('/v1/tokenize'),
  reasoningField: 'reasoning_content',
  tokenFields: (_request, alternatives) => logprobFields(Math.min(alternatives, MOST_ALTERNATIVES)),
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
    ...ACCEPTED,
  },

  async reportSampling(call, model) {
    const { first, size, alike } = await listWorkers(call, model);
    if (!first) return undefined;
    const unread = { route: '/workers', values: {} };
    if (!alike) {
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
        note: relayNote(size),
      };
    const backend = (['vllm', 'sglang', 'trtllm'] as const).find((name) => name === first.runtime);
    if (!isObject(first.defaults)) return { ...unread, launch: { backend, applies_backend_defaults: false } };
    const reported = valuesIn({ ...NEUTRAL, ...valuesIn(first.defaults) }, MODEL_FILE_FIELDS);
    return { ...unread, launch: { backend, applies_backend_defaults: true }, values: reported };
  },
};
