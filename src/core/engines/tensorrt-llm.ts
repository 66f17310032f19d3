import { FIELDS, MODEL_FILE_FIELDS, NEUTRAL } from '../sampling/fields';
import { everywhere, on } from '../sampling/rules';
import { type Engine, logprobFields } from './engine';
import { tensorRtLlmRoutes } from './token-routes/completions';

export const tensorRtLlm: Engine<'tensorrt-llm'> = {
  id: 'tensorrt-llm',
  label: 'TensorRT-LLM',
  recognises: ({ ownedBy }) => ownedBy === 'tensorrt_llm',
  tokenRoutes: tensorRtLlmRoutes,
  reasoningField: 'reasoning_content',
  // Any field it does not know is a 400.
  tokenFields: (_request, alternatives) => logprobFields(alternatives),
  exactMode:
    'Sends one non-streamed call, for every logprob. Its Chat route has no ids, and no route renders a prompt.',

  sampling: {
    routes: ['chat', 'messages', 'completions'],
    layers: [
      {
        source: 'model_config',
        from: 'model',
        reads: everywhere(MODEL_FILE_FIELDS),
        when: { generation_config: ['auto'] },
      },
      { source: 'builtin', from: NEUTRAL, reads: everywhere(FIELDS) },
    ],
    switches: { generation_config: ['trtllm', 'auto'] },
    ranges: { temperature: { min: 0 }, top_p: { min: 0, max: 1 }, top_k: { min: 0 }, min_p: { min: 0, max: 1 } },
    refusesNull: on(['chat', 'completions'], ['top_k', 'min_p', 'repetition_penalty']),
    topKOff: 0,
    order: ['temperature', 'min_p', 'top_k', 'top_p'],
  },
};
