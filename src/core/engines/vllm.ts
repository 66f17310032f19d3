import { type Engine, logprobFields } from './engine';
import { renderWithTokenize } from './tokenize-route';

export const vllm: Engine = {
  id: 'vllm',
  label: 'vLLM',
  recognises: ({ ownedBy }) => ownedBy === 'vllm',
  reasoningField: 'reasoning',
  mayServeTrainingMetadata: true,
  tokenFields: (_request, alternatives) => ({ ...logprobFields(alternatives), return_token_ids: true }),
  exactMode:
    'Sends one non-streamed call, which has every id and logprob, including those its parsers swallow in a stream.',
  renderPrompt: renderWithTokenize,
};
