import { type Engine, logprobFields } from './engine';
import { renderWithTokenize } from './tokenize-route';

export const sglang: Engine = {
  id: 'sglang',
  label: 'SGLang',
  recognises: ({ ownedBy }) => ownedBy === 'sglang' || ownedBy === 'nvidia',
  renderPrompt: renderWithTokenize,
  reasoningField: 'reasoning_content',
  // `return_token_ids` is a 400 on a stream. The `sglext` flags work on both, and releases without them ignore them.
  tokenFields: (request, alternatives) => ({
    ...logprobFields(alternatives),
    ...(request.stream
      ? { return_input_ids_in_sglext: true, return_output_ids_in_sglext: true }
      : { return_token_ids: true }),
  }),
  exactMode: 'Sends one non-streamed call with return_token_ids, which has every id and logprob.',
};
