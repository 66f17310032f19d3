import { FIELDS, MODEL_FILE_FIELDS, NEUTRAL } from '../sampling/fields';
import { samplingFileSchema } from '../sampling/launch';
import { everywhere, OPENAI_RANGES, valuesIn } from '../sampling/rules';
import { dig, isObject } from '../support/json';
import { type Engine, logprobFields } from './engine';
import { vllmRoutes } from './token-routes/completions';
import { renderWithTokenize } from './tokenize-route';

export const LOCAL_ORDER = ['temperature', 'min_p', 'top_k', 'top_p'] as const;

/** The model that `--local` runs. It answers as vLLM does, with prime-rl's training metadata. */
export const local: Engine<'local'> = {
  id: 'local',
  label: 'Local model',
  recognises: ({ ownedBy }) => ownedBy === 'tokenloupe',
  tokenRoutes: vllmRoutes,
  reasoningField: 'reasoning_content',
  mayServeTrainingMetadata: true,
  tokenFields: (_request, alternatives) => ({ ...logprobFields(alternatives), return_token_ids: true }),
  exactMode: 'Sends one non-streamed call. Its streams have every id and logprob too.',
  renderPrompt: renderWithTokenize,

  sampling: {
    routes: ['chat', 'completions'],
    layers: [
      { source: 'model_config', from: 'model', reads: everywhere([...MODEL_FILE_FIELDS, 'max_tokens']) },
      { source: 'builtin', from: NEUTRAL, reads: everywhere(FIELDS) },
    ],
    ranges: { ...OPENAI_RANGES, top_k: { min: -1 } },
    topKOff: 0,
    order: LOCAL_ORDER,
    processedLogprobFields: { logprobs_mode: 'processed_logprobs' },
  },

  async reportSampling(call) {
    const reply = await call('/defaults');
    if (!isObject(reply) || !isObject(reply.values)) return undefined;
    const modelFile = samplingFileSchema.safeParse(dig(reply, 'generation_config')).data;
    return { route: '/defaults', values: valuesIn(reply.values), modelFile };
  },
};
