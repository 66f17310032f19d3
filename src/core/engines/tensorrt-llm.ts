import { type Engine, logprobFields } from './engine';

export const tensorRtLlm: Engine = {
  id: 'tensorrt-llm',
  label: 'TensorRT-LLM',
  recognises: ({ ownedBy }) => ownedBy === 'tensorrt_llm',
  reasoningField: 'reasoning_content',
  // Any field it does not know is a 400.
  tokenFields: (_request, alternatives) => logprobFields(alternatives),
  exactMode:
    'Sends one non-streamed call, for every logprob. Its Chat route has no ids, and no route renders a prompt.',
};
