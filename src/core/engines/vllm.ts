import { protocolOf } from '../protocols';
import { pathOf } from '../protocols/protocol';
import { FIELDS, NEUTRAL } from '../sampling/fields';
import type { Launch } from '../sampling/launch';
import { everywhere, type LayerRule, OPENAI_RANGES, on, valuesIn } from '../sampling/rules';
import { asArray, asNumber, asString, dig, isObject, type JsonObject } from '../support/json';
import type { Report } from './engine';
import { type Engine, logprobFields } from './engine';
import { vllmRoutes } from './token-routes/completions';
import { renderWithTokenize } from './tokenize-route';

const FROM_CONFIG: Pick<LayerRule, 'reads' | 'whenField'> = {
  reads: { ...everywhere(FIELDS), generate: ['max_tokens'] },
  whenField: { presence_penalty: { since_0_32: [true] }, frequency_penalty: { since_0_32: [true] } },
};

/** 0.32 is the earliest release seen to read penalty defaults, and to cut a length to the room left. */
export function launchOfVersion(version: unknown): Launch {
  const [, major, minor] = /^(\d+)\.(\d+)/.exec(asString(version) ?? '') ?? [];
  return major ? { since_0_32: Number(major) > 0 || Number(minor) >= 32 } : {};
}

function imposedBy(temperature: number, asked: number | undefined): Report['imposed'] {
  const greedy = 'vLLM switches this filter off at temperature 0.';
  if (temperature === 0) return { top_k: greedy, top_p: greedy, min_p: greedy };
  return asked && asked < temperature ? { temperature: `vLLM raises a temperature under ${temperature} to it.` } : {};
}

/** Chat hands `reasoning_effort` to the template, but `/tokenize` has no such field. */
function withEffortInKwargs(request: JsonObject): JsonObject {
  const { reasoning_effort, chat_template_kwargs: own } = request;
  if (reasoning_effort == null) return request;
  const kwargs = { enable_thinking: reasoning_effort !== 'none', ...(isObject(own) && own), reasoning_effort };
  return { ...request, chat_template_kwargs: kwargs };
}

export const vllm: Engine<'vllm'> = {
  id: 'vllm',
  label: 'vLLM',
  recognises: ({ ownedBy }) => ownedBy === 'vllm',
  tokenRoutes: vllmRoutes,
  reasoningField: 'reasoning',
  mayServeTrainingMetadata: true,
  tokenFields: (_request, alternatives) => ({ ...logprobFields(alternatives), return_token_ids: true }),
  exactMode:
    'Sends one non-streamed call, which has every id and logprob, including those that the parsers of older releases swallow in a stream.',
  renderPrompt: (call, request) => renderWithTokenize(call, withEffortInKwargs(request)),

  sampling: {
    layers: [
      { source: 'builtin', from: { max_tokens: 16 }, reads: on(['completions'], ['max_tokens']) },
      {
        source: 'server_override',
        from: 'override_generation_config',
        ...FROM_CONFIG,
        nullErases: true,
        capsLength: true,
      },
      {
        source: 'server_config_path',
        from: 'path_generation_config',
        ...FROM_CONFIG,
        when: { generation_config: ['path'] },
        capsLength: true,
      },
      { source: 'model_config', from: 'model', ...FROM_CONFIG, when: { generation_config: ['auto'] } },
      { source: 'builtin', from: NEUTRAL, reads: everywhere(FIELDS) },
    ],
    switches: { generation_config: ['auto', 'vllm', 'path'], since_0_32: [false, true] },
    ranges: { ...OPENAI_RANGES, top_k: { min: -1 } },
    refusesLengthPastContext: {},
    refusesLengthPastRoom: { since_0_32: [false] },
    topKOff: 0,
    order: ['temperature', 'min_p', 'top_k', 'top_p'],
  },

  async reportSampling(call, _model, id, request) {
    const protocol = protocolOf(id);
    const route = `${pathOf(protocol)}/render`;
    // The other fields are worth knowing even where a missing length would be refused.
    const lacksLength = protocol.needsLength && request.max_tokens == null;
    const [rendered, version] = await Promise.all([
      call(route, lacksLength ? { ...request, max_tokens: 1 } : request),
      call('/version'),
    ]);
    const launch = launchOfVersion(dig(version, 'version'));
    const resolved = dig(rendered, 'sampling_params');
    if (!isObject(resolved)) return { route: '/version', values: {}, launch };
    // The answer leaves out whatever equals the default of vLLM's own class.
    const values = { ...NEUTRAL, max_tokens: 16, ...valuesIn(resolved) };
    return {
      route,
      values: lacksLength ? { ...values, max_tokens: undefined } : values,
      forRequest: true,
      imposed: imposedBy(values.temperature, asNumber(request.temperature)),
      promptTokens: asArray(dig(rendered, 'token_ids')).length || undefined,
      launch,
    };
  },
};
