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
  renderPrompt: (call, request) => renderWithTokenize(call, request, ['reasoning_effort', 'tool_choice']),
  tokenRoutes: generateRoutes('/tokenize'),
  reasoningField: 'reasoning_content',
  // `return_token_ids` is a 400 on a stream. The `sglext` flags work on both, and releases without them ignore them.
  // 0.5.15 has only the last two flags, and 0.5.12 has none.
  tokenFields: (request, alternatives) => ({
    ...logprobFields(alternatives),
    ...(request.stream
      ? { return_input_ids_in_sglext: true, return_output_ids_in_sglext: true }
      : { return_token_ids: true, return_prompt_token_ids: true, return_meta_info: true }),
  }),
  exactMode:
    'Sends one non-streamed call, which has every id and logprob. Releases as old as 0.5.12 give no ids on this route.',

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
    switches: { sampling_defaults: ['model', 'openai'], allow_auto_truncate: [false, true] },
    refusesLengthPastContext: { allow_auto_truncate: [false] },
    refusesLengthPastRoom: {},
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

  async reportSampling(call, _model, _protocol, request) {
    const info = (await call('/server_info')) ?? (await call('/get_server_info'));
    if (info === undefined) return undefined;
    const preferred = dig(info, 'preferred_sampling_params');
    const launch = z.safeParse(launchSchema, {
      sampling_defaults: dig(info, 'sampling_defaults'),
      preferred_sampling_params: typeof preferred === 'string' ? tryParseJson(preferred) : preferred,
      allow_auto_truncate: dig(info, 'allow_auto_truncate'),
      max_model_len: dig(info, 'context_length'),
    }).data;
    const cutsInTurn = dig(info, 'sampling_backend') === 'flashinfer' && Number(request.min_p) > 0;
    // From 1.0, a seed acts without that flag.
    const ignoresSeed =
      request.seed != null &&
      dig(info, 'enable_deterministic_inference') === false &&
      !/^[1-9]/.test(String(dig(info, 'version')));
    return {
      route: '/server_info',
      values: {},
      launch,
      model: asString(dig(info, 'model_path')),
      order: cutsInTurn ? ['temperature', 'top_k', 'top_p', 'min_p'] : undefined,
      note: ignoresSeed
        ? 'SGLang ignores the seed, as it was launched without --enable-deterministic-inference.'
        : undefined,
    };
  },
};
