import { FIELDS, NEUTRAL, THE_FIVE } from '../sampling/fields';
import { everywhere, type LayerRule, OPENAI_RANGES, on, valuesIn } from '../sampling/rules';
import { dig, isObject } from '../support/json';
import { type Engine, logprobFields } from './engine';
import { vllmRoutes } from './token-routes/completions';
import { renderWithTokenize } from './tokenize-route';

const FROM_CONFIG: LayerRule['reads'] = { ...everywhere([...THE_FIVE, 'max_tokens']), generate: ['max_tokens'] };

export const vllm: Engine<'vllm'> = {
  id: 'vllm',
  label: 'vLLM',
  recognises: ({ ownedBy }) => ownedBy === 'vllm',
  tokenRoutes: vllmRoutes,
  reasoningField: 'reasoning',
  mayServeTrainingMetadata: true,
  tokenFields: (_request, alternatives) => ({ ...logprobFields(alternatives), return_token_ids: true }),
  exactMode:
    'Sends one non-streamed call, which has every id and logprob, including those its parsers swallow in a stream.',
  renderPrompt: renderWithTokenize,

  sampling: {
    layers: [
      { source: 'builtin', from: { max_tokens: 16 }, reads: on(['completions'], ['max_tokens']) },
      {
        source: 'server_override',
        from: 'override_generation_config',
        reads: FROM_CONFIG,
        nullErases: true,
        capsLength: true,
      },
      {
        source: 'server_config_path',
        from: 'path_generation_config',
        reads: FROM_CONFIG,
        when: { generation_config: ['path'] },
        capsLength: true,
      },
      { source: 'model_config', from: 'model', reads: FROM_CONFIG, when: { generation_config: ['auto'] } },
      { source: 'builtin', from: NEUTRAL, reads: everywhere(FIELDS) },
    ],
    switches: { generation_config: ['auto', 'vllm', 'path'] },
    ranges: { ...OPENAI_RANGES, top_k: { min: -1 } },
    refusesLengthPastContext: true,
    topKOff: 0,
    order: ['temperature', 'min_p', 'top_k', 'top_p'],
  },

  async reportSampling(call, _model, request) {
    const resolved = request && dig(await call('/v1/chat/completions/render', request), 'sampling_params');
    if (!isObject(resolved)) return undefined;
    // The answer leaves out whatever equals the default of vLLM's own class.
    const values = { ...NEUTRAL, max_tokens: 16, ...valuesIn(resolved) };
    return { route: '/v1/chat/completions/render', values, forRequest: true };
  },
};
