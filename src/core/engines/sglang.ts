import * as z from 'zod/mini';
import { FIELDS, MODEL_FILE_FIELDS, NEUTRAL } from '../sampling/fields';
import { launchSchema } from '../sampling/launch';
import { everywhere, OPENAI_RANGES, on } from '../sampling/rules';
import { asString, dig, tryParseJson } from '../support/json';
import { type Engine, logprobFields } from './engine';
import { generateRoutes } from './token-routes/generate';
import { renderWithTokenize } from './tokenize-route';

const NUMBERS_ONLY = FIELDS.filter((field) => field !== 'max_tokens');

export const sglang: Engine<'sglang'> = {
  id: 'sglang',
  label: 'SGLang',
  recognises: ({ ownedBy }) => ownedBy === 'sglang' || ownedBy === 'nvidia',
  renderPrompt: renderWithTokenize,
  tokenRoutes: generateRoutes('/tokenize'),
  reasoningField: 'reasoning_content',
  // `return_token_ids` is a 400 on a stream. The `sglext` flags work on both, and releases without them ignore them.
  tokenFields: (request, alternatives) => ({
    ...logprobFields(alternatives),
    ...(request.stream
      ? { return_input_ids_in_sglext: true, return_output_ids_in_sglext: true }
      : { return_token_ids: true }),
  }),
  exactMode: 'Sends one non-streamed call with return_token_ids, which has every id and logprob.',

  sampling: {
    layers: [
      { source: 'server_preferred', from: 'preferred_sampling_params', reads: on(['generate'], FIELDS) },
      {
        source: 'model_config',
        from: 'model',
        reads: on(['chat', 'messages'], MODEL_FILE_FIELDS),
        when: { sampling_defaults: ['model'] },
      },
      { source: 'builtin', from: { max_tokens: 16 }, reads: on(['completions'], ['max_tokens']) },
      { source: 'builtin', from: { max_tokens: 128 }, reads: on(['generate'], ['max_tokens']) },
      { source: 'builtin', from: { ...NEUTRAL, top_k: -1 }, reads: everywhere(FIELDS) },
    ],
    switches: { sampling_defaults: ['model', 'openai'] },
    ranges: {
      ...OPENAI_RANGES,
      temperature: { min: 0 },
      top_k: { min: -1, not: 0 },
      repetition_penalty: { above: 0, max: 2 },
    },
    refusesNull: on(['completions'], NUMBERS_ONLY),
    topKOff: -1,
    scalesLogprobs: true,
    // It cuts by top_k and top_p together, both over the whole distribution, which this order reproduces.
    order: ['temperature', 'top_p', 'top_k', 'min_p'],
  },

  async reportSampling(call) {
    const info = (await call('/server_info')) ?? (await call('/get_server_info'));
    if (info === undefined) return undefined;
    const preferred = dig(info, 'preferred_sampling_params');
    const launch = z.safeParse(launchSchema, {
      sampling_defaults: dig(info, 'sampling_defaults'),
      preferred_sampling_params: typeof preferred === 'string' ? tryParseJson(preferred) : preferred,
      max_model_len: dig(info, 'context_length'),
    }).data;
    return { route: '/server_info', values: {}, launch, model: asString(dig(info, 'model_path')) };
  },
};
